extends "case.gd"

const DefaultRoutes := preload("res://addons/worldnode/core/default_routes.gd")
const Gate := preload("res://addons/worldnode/core/gate.gd")
const Table := preload("res://addons/worldnode/core/table.gd")


func test_the_default_table_is_the_nodes() -> void:
	var ana: State = await game("ana")
	var theirs: Table = Table.new((await ana.request("room.routes")).data)
	var ours: Table = Table.new(DefaultRoutes.TABLE)
	equal([ours.rows.size(), ours.default_role, ours.unrouted], [theirs.rows.size(), theirs.default_role, theirs.unrouted], "settings")
	for row: Dictionary in theirs.rows:
		equal(ours.row_of(row["prefix"]), row, row["prefix"])


func test_the_local_gate_agrees_with_the_node_for_every_role() -> void:
	var ana: State = await host_game("ana")
	ana.route_table({"a:*": State.Channel.BOTH, "b": [State.Channel.REALTIME, "mod"], "c:*": {"channel": "durable", "author": ["c:"]}, "d:*": {"channel": "realtime", "personal": true}})
	succeeds(await ana.install_routes(), "installing")
	var bo: State = await guest("bo", ana)
	var keys: Array[String] = ["a:1", "b", "bb", "c:", "unrouted", "world:terrain:edit:", "world:terrain:edit:" + bo.member_id]
	for row: Dictionary in (await bo.request("room.routes")).data["rows"]:
		keys.append_array([row.get("prefix", "") + bo.member_id + ":1", row.get("prefix", "") + ana.member_id])
	for id: String in [Gate.FIRST_ID, Gate.LAST_ID, Gate.FIRST_ID.left(-1) + "v", Gate.LAST_ID.left(-1) + "D", ana.member_id.left(-1), ana.member_id.left(-1) + "0", "ana"]:
		keys.append("player:pos:%s:x" % id)
	await _agrees(bo, keys, "a peer that does not simulate")
	check(not bo.can_write("d:" + ana.member_id) and bo.can_write("d:ana"), "a personal row")
	await ana.request("node.set_willing", {"willing": false})
	for role: String in ["peer", "read-only", "mod", "admin"]:
		if role != "peer":
			succeeds(await ana.members.set_role(bo.member_id, role), "giving a role")
		await until(role, func() -> bool: return bo.members.role_of(bo.member_id) == role and bo.authority.is_simulator == (role != "read-only") and bo.authority.is_room_simulator == (role != "read-only"))
		await _agrees(bo, keys, role)
	check(bo.peer_has_role(ana.member_id, "owner") and ana.peer_has_role(bo.member_id, "mod"), "roles held")
	check(not ana.peer_has_role(bo.member_id, "owner") and not ana.peer_has_role("stranger", "read-only") and not ana.peer_has_role(bo.member_id, "king"), "roles not held")
	equal(["world:settings:x", "a:1", "b", "bb"].map(bo.get_required_role), ["admin", "peer", "mod", "read-only"], "required roles")


func test_a_maps_simulator_may_move_the_players_in_it() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var key: String = "player:state:" + ana.member_id
	await bo.enter_map("cave")
	await until("bo to simulate", func() -> bool: return bo.authority.is_simulator)
	await ana.enter_map("cave")
	await until("ana to arrive", func() -> bool: return ana.authority.member == bo.member_id)
	ana.set_state("world:bots:pos:lamp", 1)
	await until("bo to see her", bo.has_state.bind("world:bots:pos:lamp"))
	check(not bo.authority.is_room_simulator and bo.set_state(key, "stunned"), "the write")
	await until("its arrival", func() -> bool: return ana.get_state(key) == "stunned")


func test_refused_writes_change_nothing_or_are_rolled_back() -> void:
	var ana: State = await host_game("ana")
	ana.set_state("world:settings:gravity", 9.8)
	var bo: State = await guest("bo", ana)
	var heard: Array = record(bo)
	check(not bo.set_state("world:settings:gravity", 0.0) and not bo.erase_state("world:objects:%s:1" % ana.member_id), "refused here")
	heard_only(heard, [["rejected", "world:settings:gravity", "forbidden"], ["rejected", "world:objects:%s:1" % ana.member_id, "forbidden"]], "local refusals")
	check("admin" not in bo.last_rejection.message and "mod" in bo.last_rejection.message, "the sentence")

	await bo.load_room_state("Home")
	await bo.load_room_state("Castle")
	bo._session.policy.gate.role = "owner" # as if a demotion were still on its way
	heard.clear()
	bo.set_state("world:settings:gravity", 0.0)
	equal(bo.get_state("world:settings:gravity"), 0.0, "before the answer")
	await bo.flush()
	heard_only(heard, [["world:settings:gravity", 0.0, 1], ["world:settings:gravity", 9.8, 1], ["rejected", "world:settings:gravity", "forbidden"]], "the rollback")


func test_bad_keys_batches_and_routes_are_refused() -> void:
	var ana: State = await game("ana")
	var heard: Array = record(ana)
	ana.set_state("", 1)
	ana.set_state("é".repeat(257), 1)
	ana.set_batch({"state:a": 1, "player:pos:a": 2})
	ana.set_batch({"state:a": 1, "state:b": self})
	ana.set_batch({}, range(4097).map(func(i: int) -> String: return "state:%d" % i))
	equal(heard.map(func(told: Array) -> Variant: return told[2]), ["invalid", "too_large", "invalid", "invalid", "too_large"], "refusals")
	check(ana.keys_with_prefix("").is_empty(), "part of a batch is there")
	heard.clear()
	ana.notify("set", {"key": "world:objects:", "value": 1})
	await until("a refusal with no id", func() -> bool: return heard == [["rejected", "world:objects:", "invalid"]])

	for words: String in ["the roles are", "it needs a GameState.Channel", "colour cannot be", "default_write_role is", "the room's routes stand"]:
		expect_log(words)
	ana.route_table({"a:*": [State.Channel.DURABLE, "king"], "b:*": "fast", "c:*": {"colour": 1}})
	ana.default_write_role = "read-only"
	succeeds(await ana.request("room.set_routes", {"routes": "unrouted = 'reject'"}), "a strict table")
	await until("the table", func() -> bool: return not ana.can_write("state:a"))
	ana.route("d:*", State.Channel.DURABLE, "read-only")
	equal([(await ana.install_routes()).reason, ana.can_write("d:1")], ["invalid", false], "a table that the node refuses")


func test_routes_are_installed_or_their_disagreement_is_reported() -> void:
	var ana: State = await starting("ana")
	ana.route("quest:*", State.Channel.DURABLE)
	ana.route("world:objects:hot:*", State.Channel.REALTIME)
	ana.route("world:settings:motd", State.Channel.DURABLE, "Mod")
	ana.route("player:state:*", State.Channel.DURABLE)
	ana.route("world:bots:pos:*", State.Channel.BOTH)
	ana.default_write_role = "mod"
	expect_log("the route \"a*b\" is left out")
	ana.route("a*b", State.Channel.DURABLE)
	var heard: Array = record(ana)
	ana.set_state("quest:1", "done")
	await ana.flush()
	heard_only(heard, [["quest:1", "done", State.Channel.DURABLE]], "a write straight after its route")
	equal((await ana.request("get", {"key": "quest:1"})).data["channel"], "durable", "in Home")
	equal([ana.get_required_role("quest:1"), ana.default_write_role], ["mod", "mod"], "the default role")
	succeeds(await ana.rooms.create("Castle"), "creating")
	equal((await favour("cli", ["ana", "routes", "explain", "world:objects:hot:1"]))["map_scoped"], true, "an inherited scope")

	var bo: State = await guest("bo", ana)
	var reports: Array = []
	bo.routes_disagree.connect(reports.append)
	bo.route("quest:*", State.Channel.DURABLE)
	succeeds(await bo.install_routes(), "a route that agrees")
	expect_log("the room's routes stand")
	bo.route("quest:*", State.Channel.REALTIME)
	equal((await bo.install_routes()).reason, "forbidden", "a route that does not")
	check(reports.size() == 1 and "quest:*" in reports[0][0], "reports: %s" % [reports])
	check(not bo.can_write("quest:1"), "the room's table stands")
	ana.route("quest:*", State.Channel.DURABLE, "peer")
	await until("the new table", bo.can_write.bind("quest:1"))


func _agrees(state: State, keys: Array[String], role: String) -> void:
	var answers: Dictionary = {}
	var ask: Callable = func(key: String) -> void: answers[key] = (await state.request("can_write", {"key": key})).data.get("allowed", false)
	for key: String in keys:
		ask.call(key)
	await state.flush()
	for key: String in keys:
		equal(state.can_write(key), answers[key], "%s as %s" % [key, role])
