extends "case.gd"
## What a game has declared durable is stored or refused, in a room whose table it cannot change.

const DURABLE: int = State.Channel.DURABLE


func test_a_peers_declared_keys_are_stored_though_the_room_has_no_route() -> void:
	var bo: State = await _returning_peer()
	bo.set_state("door:before_its_route", 1)
	bo.route_table({"door:*": DURABLE, "ball": State.Channel.BOTH})
	bo.set_state("door:before_the_node", 1)
	bo.start()
	await bo.flush()
	bo.set_state("door:plain", 1)
	bo.set_state("ball", 1)
	check(bo.set_batch({"door:batch": 1}, ["door:absent"]), "a batch")

	var script: State = _attached("host")
	script.start()
	script.set_state("door:was_realtime", 0)
	await until("another game's realtime value", bo.has_state.bind("door:was_realtime"))
	bo.set_state("door:was_realtime", 1)
	bo.set_state("door:demoted", 0)
	bo.demote("door:demoted")
	bo.set_state("door:demoted", 1)
	bo.set_state("undeclared", 1)
	await bo.flush()
	equal((await bo.request("get", {"key": "door:demoted"})).data["channel"], "realtime", "a key that the game has demoted")

	await favour("stop", ["bo"])
	await until("the loss", func() -> bool: return not bo.is_online())
	bo.set_state("door:while_away", 1)
	await start_node("bo")
	await bo.flush()
	await bo.stop()
	await script.stop()
	await favour("stop", ["host"])
	await favour("stop", ["bo"])
	var next: State = await game("bo")
	var keys: Array = ["ball", "door:batch", "door:before_its_route", "door:before_the_node", "door:plain", "door:was_realtime", "door:while_away"]
	equal(Array(next.keys_with_prefix(""), TYPE_NIL, &"", null), keys, "keys at the next start")
	equal(keys.map(next.get_state), keys.map(func(_key: String) -> int: return 1), "values")


func test_a_declared_key_that_the_room_cannot_store_is_refused() -> void:
	var bo: State = await _returning_peer()
	var heard: Array = record(bo)
	bo.route_table({"player:state:*": DURABLE, "world:*": DURABLE})
	bo.set_state("player:state:early", 1)
	bo.start()
	await bo.flush()
	check(heard.has(["rejected", "player:state:early", "invalid"]) and not bo.has_state("player:state:early"), "before the node: %s" % [heard])
	heard.clear()
	check(not bo.can_write("player:state:late") and not bo.set_state("player:state:late", 1) and not bo.set_batch({"player:state:late": 1}), "refused here")
	check("an admin can make that durable" in bo.last_rejection.message, "the way out")
	bo.set_state("world:bots:pos:wolf", 1)
	equal(heard.back(), ["world:bots:pos:wolf", 1, State.Channel.REALTIME], "a key whose row is narrower than the declaration")


## Returns a game that has yet to start, on a node whose last room is a host's.
func _returning_peer() -> State:
	expect_log("the room's routes stand")
	await start_node("host")
	var earlier: State = await player("bo")
	await earlier.stop()
	return _attached("bo")


func _attached(who: String) -> State:
	var state: State = unstarted()
	state.settings.attach_status_file = status_file_of(who)
	return state
