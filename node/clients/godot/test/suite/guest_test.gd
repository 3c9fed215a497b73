extends "case.gd"
## Playing on a real host, with no node.

const StandIn := preload("stand_in.gd")

var _address: String


func test_a_guest_joins_by_an_invite_and_plays() -> void:
	_address = await favour("guest_host")
	var ana: State = await starting("ana")
	succeeds(await ana.rooms.join(await _invite()), "joining with a node")
	var bo: State = _visitor("bo")
	var asked: Array = []
	bo.start()
	bo.invite_needed.connect(func() -> void: asked.append(true))
	await until("the signal", func() -> bool: return asked == [true])
	equal([bo.is_guest(), (await bo.flush()).reason], [true, "no_room"], "before an invite")
	equal((await bo.rooms.join("wn1aaaa")).reason, "invalid", "a damaged invite")

	bo.rooms.join(await _invite(["--role", "mod"]))
	bo.set_state("state:door", "open") # it waits for the room
	await until("the write", ana.has_state.bind("state:door"))
	succeeds(await bo.flush(), "joining")
	equal([ana.get_writer("state:door"), bo.current_room_id, bo.rooms.current_name], [bo.member_id, ana.current_room_id, "Castle"], "the guest")
	succeeds(await bo.members.set_own_name("Bo"), "naming")
	succeeds(await bo.load_room_state("Castle"), "entering its own room")
	equal((await bo.rooms.create("Mine")).reason, "forbidden", "making a room")
	var big: WorldResult = await bo.request("set", {"key": "state:big", "value": "x".repeat(1 << 21)})
	equal([big.reason, bo.is_online()], ["too_large", true], "more than a host reads")

	var link: WorldLink = succeeds(await bo.files.put_blob(PackedByteArray([1, 2, 3])), "storing a blob")["link"]
	bo.set_state("world:assets:tiles", link)
	await until("the link", ana.has_state.bind("world:assets:tiles"))
	for game: State in [ana, bo]:
		equal(succeeds(await game.files.get_blob(link), "fetching the blob")["bytes"], PackedByteArray([1, 2, 3]), "its bytes")
	succeeds(await bo.files.put_chunk(Vector3i.ZERO, {"heightfield": {"columns": 2, "rows": 2, "heights": [3, 3, 3, 3]}}, ""), "writing a chunk")
	check(succeeds(await bo.files.get_chunk(Vector3i.ZERO), "reading it").get("version", "") != "", "its version")
	var ray: Dictionary = succeeds(await bo.collision.raycast(Vector3(1, 9, 1), Vector3(1, -9, 1)), "a ray")
	equal(ray["point"], Vector3(1, 3, 1), "the ground")
	var chunks: WorldChunks = WorldChunks.new()
	chunks.state = bo
	chunks.focus = Node3D.new()
	add_child(chunks.focus)
	add_child(chunks)
	await until("the streamed chunk", func() -> bool: return chunks.is_ready_at(Vector3.ONE) and chunks.get_child_count() > 0)


func test_a_guest_comes_back_as_the_same_member_in_the_same_map() -> void:
	_address = await favour("guest_host")
	var invite: String = await _invite(["--uses", "1"])
	var bo: State = _visitor("bo")
	succeeds(await bo.rooms.join(invite), "joining")
	var member: String = bo.member_id
	bo.enter_map("cave")
	bo.set_state("world:sky:torch", 1)
	bo.set_state("player:pos:" + member, Vector2.ONE)
	await bo.flush()

	await favour("on_guest_host", ["stop"])
	await until("the loss", func() -> bool: return not bo.is_online())
	bo.set_state("world:sky:rope", 2)
	await favour("on_guest_host", ["start"])
	succeeds(await bo.flush(), "the host's restart")
	equal([bo.member_id, bo.current_map_id, (await bo.request("get", {"key": "player:pos:" + member})).data.get("value")], [member, "cave", Vector2.ONE], "after it")
	await bo.stop()

	for joins: bool in [false, true]:
		var again: State = _visitor("bo")
		again.start()
		succeeds(await again.rooms.join(invite) if joins else await again.flush(), "the game's restart")
		equal([again.member_id, again.current_map_id, again.keys_with_prefix("world:sky:").size()], [member, "cave", 2], "after it")
		await again.stop()
	equal((await _visitor("cy").rooms.join(invite)).reason, "invite_spent", "another player with that invite")

	bo.settings.timeout_seconds = 1.5
	bo.start()
	await bo.flush()
	var heard: Array = []
	bo.disconnected.connect(func() -> void: heard.append("lost"))
	bo.loaded.connect(func() -> void: heard.append("back"))
	await favour("on_guest_host", ["freeze"])
	await until("a new line in place of a dead one", func() -> bool: return "lost" in heard and heard.back() == "back")


func test_a_guest_goes_between_a_hosts_rooms() -> void:
	_address = await favour("guest_host")
	await favour("on_guest_host", ["cli", "room", "create", "Arena"])
	var bo: State = _visitor("bo")
	succeeds(await bo.rooms.join(await _invite()), "joining")
	var member: String = bo.member_id
	bo.set_state("state:where", "castle")
	equal([(await bo.rooms.join("wn1aaaa")).reason, bo.is_online()], ["invalid", true], "a damaged invite")

	var heard: Array = record(bo)
	bo.rooms.join((await favour("on_guest_host", ["cli", "invite", "--room", "Arena"]))["invite"])
	bo.set_state("state:next", "arena")
	succeeds(await bo.flush(), "going on")
	equal([bo.rooms.current_name, bo.keys_with_prefix("state:")], ["Arena", Array(["state:next"], TYPE_STRING, &"", null)], "the second room")
	check(["room", bo.current_room_id] in heard, "the game was warned")
	succeeds(await bo.rooms.join("Come down 1 more time: " + (await _invite()).to_upper()), "going back")
	equal([bo.member_id, bo.get_state("state:where"), bo.has_state("state:next")], [member, "castle", false], "the first room")


func test_a_guest_that_is_turned_away_is_told_and_stays_away() -> void:
	_address = await favour("guest_host")
	var told: Array = []
	var games: Array[State] = [_visitor("bo"), _visitor("cy")]
	for game: State in games:
		game.failed.connect(func(reason: String, _message: String) -> void: told.append(reason))
		succeeds(await game.rooms.join(await _invite()), "joining")
	expect_log("banned")
	await favour("on_guest_host", ["cli", "member", "ban", games[0].member_id, "--room", "Castle"])
	await until("the ban", func() -> bool: return told == ["banned"])
	equal((await games[0].rooms.join(await _invite())).reason, "banned", "a new invite")

	expect_log("invite")
	await favour("on_guest_host", ["stop"])
	await favour("on_guest_host", ["start", (await favour("machine"))["folder"]])
	await until("a host that has lost its folder", func() -> bool: return told == ["banned", "not_found"])
	var dials: float = await favour("dials")
	await get_tree().create_timer(1.0).timeout
	equal(await favour("dials"), dials, "connections")
	succeeds(await games[1].rooms.join(await _invite()), "a new invite")


func test_a_host_makes_a_guest_only_where_no_node_can_start_unless_asked() -> void:
	var state: State = unstarted()
	check(not state.is_guest(), "with no host")
	state.settings.host = "wss://play.example/v1"
	equal(state.is_guest(), not OS.has_feature("pc"), "on this platform")
	state._session.dialer.system = StandIn.new()
	check(not state.is_guest(), "on a desktop")
	state.settings.read(["--worldnode-host=ws://127.0.0.1:1/v1", "--worldnode-always-guest=true"])
	check(state.is_guest(), "on a desktop that is asked to")


## godot.test.js runs this and the next, and starts Godot again between them.
func before_a_reload() -> void:
	_address = await favour("guest_host")
	var bo: State = _visitor("bo")
	succeeds(await bo.rooms.join(await _invite()), "joining")
	bo.enter_map("the last map")
	bo.set_state("world:sky:painter", bo.member_id)
	succeeds(await bo.flush(), "moving")


func after_a_reload() -> void:
	_address = await favour("guest_address")
	var bo: State = _visitor("bo")
	bo.start()
	succeeds(await bo.flush(), "returning")
	equal([bo.current_map_id, bo.get_state("world:sky:painter")], ["the last map", bo.member_id], "the map and the member")


## Returns a game that has not started. Those of one name share their credentials.
func _visitor(who: String) -> State:
	var state: State = unstarted()
	state.settings.host = _address
	state.settings.always_guest = OS.has_feature("pc")
	state.settings.data_folder = "user://" + who
	return state


func _invite(flags: Array = []) -> String:
	return await favour("on_guest_host", ["invite"] + flags)
