extends "case.gd"
## What a game that was written for another GameState autoload expects.

const DURABLE: int = State.Channel.DURABLE
const REALTIME: int = State.Channel.REALTIME


func test_a_reset_warns_of_the_room_and_then_of_the_map() -> void:
	var ana: State = await game("ana")
	ana.set_state("world:sky:time", "dusk")
	var heard: Array = record(ana)
	ana.map_changing.connect(func(_map: String) -> void: heard.append(ana.get_state("world:sky:time")))
	ana.room_changing.connect(ana.reset_loaded.unbind(1))
	ana.reset_for_room_switch()
	heard_only(heard, [["room", ""], ["map", "default"], "dusk"], "signals")
	check(ana.keys_with_prefix("").is_empty() and not ana.room_state_loaded, "after the reset")
	await ana.load_room_state()
	heard_only(heard, [["world:sky:time", "dusk", DURABLE]], "the next load")
	check(ana.authority.is_simulator, "it simulates again")


func test_entering_the_current_map_tells_every_key_again() -> void:
	var ana: State = await game("ana")
	ana.set_state("world:sky:time", "dusk")
	ana.set_state("world:settings:current_map", "default")
	await ana.flush()
	var heard: Array = record(ana)
	ana.state_changed.connect(func(key: String, value: Variant, _channel: int) -> void:
		if key == "world:settings:current_map":
			ana.enter_map(value))
	ana.enter_map("default")
	heard_only(heard, [["map", "default"]], "at once")
	equal(ana.get_state("world:sky:time"), "dusk", "a key meanwhile")
	await ana.flush()
	await ana.flush()
	heard_only(heard, [["world:sky:time", "dusk", DURABLE], ["world:settings:current_map", "default", DURABLE]], "once each, though a listener enters the map again")
	check(ana.authority.is_simulator, "it simulates again")


func test_every_member_hears_of_a_change_of_channel() -> void:
	var ana: State = await host_game("ana")
	ana.route("ball:*", State.Channel.BOTH)
	var bo: State = await guest("bo", ana)
	var ours: Array = record(ana)
	var theirs: Array = record(bo)
	var calls: Array[Callable] = [ana.set_state.bind("crate", 1), ana.promote.bind("crate"), ana.demote.bind("crate")]
	for step: int in calls.size():
		calls[step].call()
		await until("step %d" % step, func() -> bool: return theirs.size() > step)
	await ana.flush()
	for heard: Array in [ours, theirs]:
		heard_only(heard, [["crate", 1, REALTIME], ["crate", 1, DURABLE], ["crate", 1, REALTIME]], "signals")
	ana.set_state("ball:1", 1)
	ana.set_state("state:done", true)
	await until("the last write", bo.has_state.bind("state:done"))
	await ana.flush()
	equal([ours.size(), theirs.size()], [2, 2], "signals, with a write on both channels: %s" % [theirs])


func test_a_maps_keys_are_those_that_a_reset_erases() -> void:
	var ana: State = await game("ana")
	for key: String in ["world:sky:time", "world:bots:pos:wolf", "world:creatures:mood", "state:gold"]:
		ana.set_state(key, 1)
	equal(Array(ana.map_scoped_keys(), TYPE_NIL, &"", null), ["world:sky:time"], "keys")
	check(ana.set_batch({}, ana.map_scoped_keys()), "erasing them in one batch")


func test_the_table_can_be_read() -> void:
	var ana: State = await game("ana")
	equal(ana.STATE_ROUTES.size(), (await ana.request("room.routes")).data["rows"].size(), "rows")
	check(ana.STATE_ROUTES.has({"prefix": "world:terrain:", "channel": DURABLE, "role": "peer", "map_scope": "world:terrain:", "author": ["world:terrain:edit:"]}), "a row")
	equal(ana.MAP_SCOPED_PREFIXES.count("world:bots:"), 1, "a scope that two rows have")
	var table: String = "route = [{prefix = 'a:', channel = 'both', role = 'mod', map_scope = 'a:', author = ['a:by:']}, {key = 'b', channel = 'realtime', role = '', map_scope = '', author = []}]"
	succeeds(await ana.request("room.set_routes", {"routes": table}), "another table")
	await until("the new table", func() -> bool: return ana.STATE_ROUTES.size() == 2)
	check(ana.STATE_ROUTES.has({"prefix": "b", "key": "b", "channel": REALTIME, "role": "", "map_scope": "", "author": []}), "a row for one key")
	check(ana.MAP_SCOPED_PREFIXES == ["a:"] and ana.AUTHOR_SCOPED_PREFIXES == ["a:by:"], "the two lists")
