extends "case.gd"


func test_an_invite_has_a_reach_and_a_join_has_stages() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await starting("bo")
	var stages: Array = []
	bo.rooms.join_progress.connect(func(stage: String, _text: String) -> void: stages.append(stage))
	var invite: Dictionary = succeeds(await ana.rooms.invite(), "inviting")
	equal([invite["reach"], "--internet" in invite["advice"]], ["local", true], "the reach")
	succeeds(await bo.rooms.join(invite["invite"]), "joining")
	equal(stages, ["calling", "asking", "fetching"], "the stages")


func test_members_claims_and_messages() -> void:
	var ana: State = await host_game("ana")
	var events: Array = []
	ana.members.joined.connect(events.append)
	var bo: State = await guest("bo", ana)
	await until("bo's name", func() -> bool: return ana.members.name_of(bo.member_id) == "bo")
	equal(events, [bo.member_id], "who joined")
	check(ana.authority.is_simulator and not bo.authority.is_simulator, "the simulator")

	succeeds(await ana.authority.claim("sword"), "claiming")
	equal((await bo.authority.claim("sword")).reason, "taken", "a second claim")
	await until("the holder", func() -> bool: return bo.authority.holder_of("sword") == ana.member_id)
	succeeds(await ana.authority.release("sword"), "releasing")
	await until("the release", func() -> bool: return bo.authority.holder_of("sword") == "")
	await bo.authority.claim("world:objects:lever")
	await until("the lever", func() -> bool: return bo.authority.holder_of("world:objects:lever") == bo.member_id)
	await bo.enter_map("cave")
	equal(bo.authority.holder_of("world:objects:lever"), "", "another map's claim")
	await bo.enter_map("default")
	check(succeeds(await bo.authority.clock(), "the clock")["time_ms"] > 1e12, "the time")

	var got: Array = []
	bo.messages.received.connect(func(what: String, value: Variant, from: String) -> void: got.assign([what, value, from]))
	ana.messages.requested.connect(func(_what: String, value: Variant, _from: String, reply: Callable) -> void: reply.call(value * 2))
	equal((await ana.messages.send("room", "wave", &"hi")).data["delivered"], 1, "delivered")
	await until("the message", func() -> bool: return got == ["wave", &"hi", ana.member_id])
	equal((await bo.messages.request("simulator", "double", Vector2i(1, 2))).data["value"], Vector2i(2, 4), "a reply")
	equal((await bo.messages.send("room", "bad", self)).reason, "invalid", "an object in a message")

	for i: int in 400:
		bo.set_state("state:%s:%d" % ["graffiti".repeat(20), i], i)
	await until("the graffiti", func() -> bool: return ana.keys_with_prefix("state:").size() == 400)
	equal(succeeds(await ana.members.undo(bo.member_id, 3600), "undo")["changes"].size(), 400, "a listing of several pages")
	var invite: Dictionary = succeeds(await ana.rooms.invite("peer", 60, 1), "inviting")
	succeeds(await ana.rooms.revoke(invite["id"]), "revoking")
	equal((await ana.rooms.invites()).data["invites"].size(), 2, "invites")
	equal((await bo.rooms.join("not an invite")).reason, "invalid", "a bad invite")
	succeeds(await bo.members.set_own_name("Bo"), "renaming")
	equal(bo.members.name_of(bo.member_id), "Bo", "the new name")
	succeeds(await ana.members.ban(bo.member_id), "banning")
	check(not ana.peer_has_role(bo.member_id, "read-only"), "a banned member's role")
	succeeds(await ana.members.unban(bo.member_id), "unbanning")


func test_an_invite_lasts_a_week_unless_told_otherwise() -> void:
	var ana: State = await host_game("ana")
	var ids: Array = [(await ana.rooms.invite()).data["id"], (await ana.rooms.invite("peer", 3600)).data["id"], (await ana.rooms.invite("peer", 0)).data["id"]]
	var hours: Dictionary = {}
	for row: Dictionary in (await ana.rooms.invites()).data["invites"]:
		var times: Array = [row.get("expires", row["made"]), row["made"]].map(func(text: String) -> int: return Time.get_unix_time_from_datetime_string(text.left(19)))
		hours[row["id"]] = roundi((times[0] - times[1]) / 3600.0)
	equal(ids.map(func(id: String) -> int: return hours[id]), [7 * 24, 1, 0], "lifetimes, with 0 for none")


func test_a_chunk_is_written_only_if_it_is_as_expected() -> void:
	var ana: State = await game("ana")
	var ground: Callable = func(height: int) -> Dictionary: return {"heightfield": {"columns": 2, "rows": 2, "heights": [height, height, height, height]}}
	succeeds(await ana.files.put_chunk(Vector3i.ZERO, ground.call(1), ""), "the first")
	equal((await ana.files.put_chunk(Vector3i.ZERO, ground.call(2), "")).reason, "conflict", "another first")
	var read: String = succeeds(await ana.files.get_chunk(Vector3i.ZERO), "reading")["version"]
	var written: String = succeeds(await ana.files.put_chunk(Vector3i.ZERO, ground.call(3), read), "an edit")["version"]
	equal((await ana.files.put_chunk(Vector3i.ZERO, ground.call(4), read)).reason, "conflict", "a stale edit")
	equal((await ana.files.erase_chunk(Vector3i.ZERO, read)).reason, "conflict", "a stale erase")
	equal((await ana.collision.raycast(Vector3(5, 9, 5), Vector3(5, 0, 5))).data["point"].y, 3.0, "the ground")
	succeeds(await ana.files.erase_chunk(Vector3i.ZERO, written), "an erase")


func test_a_slide_climbs_no_more_than_its_step() -> void:
	var ana: State = await game("ana")
	var block: Dictionary = {"min": [8, 1, 0], "dim": [8, 1, 16], "palette": [{"id": 1, "solid": true}], "fill": 1}
	await ana.files.put_chunk(Vector3i.ZERO, {"heightfield": {"columns": 2, "rows": 2, "heights": [1, 1, 1, 1]}, "layers": [block]})
	var reached: Array = []
	for step: float in [-1.0, 1.1]:
		var slid: Dictionary = succeeds(await ana.collision.slide(Vector3(6, 1.91, 5), Vector3(10, 1.85, 5), 0.3, 1.8, step), "a slide")
		reached.append(slid["position"].x > 9)
	equal(reached, [false, true], "onto a ledge of 1 m, by default and with a step of 1.1 m")


func test_the_simulator_moves_on() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	ana.set_state("world:bots:registry:wolf", {"hp": 3})
	await until("the wolf", bo.has_state.bind("world:bots:registry:wolf"))
	check(not bo.can_write("world:bots:registry:wolf"), "a peer may write bots")
	var told: Array = []
	bo.authority.simulating_changed.connect(func(now: bool) -> void: told.append([now, bo.can_write("world:bots:registry:wolf")]))
	await ana.stop()
	equal((await ana.flush()).reason, "not_ready", "a call after stop")
	await until("the handover", func() -> bool: return told == [[true, true]])


func test_a_room_that_a_tool_leaves_is_gone_from_the_game() -> void:
	var ana: State = await host_game("ana")
	ana.set_state("state:a", 1)
	equal((await ana.rooms.status()).data["name"], "Castle", "the room")
	var heard: Array = record(ana)
	await favour("cli", ["ana", "room", "leave", "Castle"])
	await until("leaving", func() -> bool: return ana.current_room_id == "")
	ana.set_state("state:b", 2)
	equal((await ana.files.put_blob([1])).reason, "no_room", "a blob in no room")
	heard_only(heard, [["room", ""], ["state:a", null, 1], ["state:b", 2, 1], ["state:b", null, 1], ["rejected", "state:b", "no_room"]], "signals")


func test_saves_and_blobs() -> void:
	var ana: State = await host_game("ana")
	var bytes: PackedByteArray = Crypto.new().generate_random_bytes(1000)
	var link: WorldLink = succeeds(await ana.files.put_blob(bytes), "storing a blob")["link"]
	ana.set_state("world:assets:sign", link)
	ana.set_state("state:gold", 5)
	var path: String = succeeds(await ana.saves.create("quick"), "saving")["path"]
	ana.set_state("state:gold", 0)
	ana.set_state("state:curse", true)
	var heard: Array = record(ana)
	succeeds(await ana.saves.restore("quick"), "loading")
	heard.sort()
	heard_only(heard, [["state:curse", null, 1], ["state:gold", 5, 1]], "what a load changes")
	succeeds(await ana.saves.restore_file(path, true), "loading as new")
	equal([heard[0], ana.get_state("state:gold")], [["room", ana.current_room_id], 5], "the new room")
	equal((await ana.files.get_blob(ana.get_state("world:assets:sign"))).data["bytes"], bytes, "the blob")
	equal((await ana.files.get_blob(ana.get_state("world:assets:none"))).reason, "invalid", "no link")
	equal((await ana.files.get_chunk(Vector3i.ONE)).reason, "not_found", "an unwritten chunk")
	equal((await ana.saves.restore("absent")).reason, "not_found", "a missing save")
	await ana.load_room_state("Castle")
	succeeds(await ana.saves.delete("quick"), "deleting")
	equal((await ana.saves.list()).data["saves"], [], "saves")
