extends "case.gd"
## Which realtime keys are set again after a reconnection.


func test_keys_taken_while_the_node_was_away_are_left_alone() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var keys: Array[String] = ["ball", "score", "world:bots:pos:wolf", "untouched"]
	for key: String in keys:
		bo.set_state(key, "old")
	await until("bo's keys", func() -> bool: return keys.all(ana.has_state))
	await favour("stop", ["bo"])
	await until("the loss", func() -> bool: return not bo.is_online())
	for key: String in keys.slice(0, 3):
		ana.set_state(key, "new")
	ana.promote("score")
	await ana.request("node.block", {"members": [bo.member_id]}) # so that bo's game is back before its node has found ana's
	await start_node("bo")
	await until("bo's game", func() -> bool: return bo._session.connection.is_open and not bo._session._is_returning)
	for i: int in 5: # more exchanges than it takes to set the keys
		await ana.request("node.status")
	await ana.request("node.block", {"members": []})
	succeeds(await bo.flush(), "returning")
	bo.set_state("back", true)
	await until("bo's return", ana.has_state.bind("back"))
	await until("agreement", func() -> bool: return keys.map(ana.get_state) == keys.map(bo.get_state))
	equal(keys.map(ana.get_state), ["new", "new", "new", "old"], "values")


func test_a_key_that_this_member_has_made_durable_is_left_alone() -> void:
	var ana: State = await host_game("ana")
	ana.set_state("score", 1)
	await ana.flush()
	var other: State = unstarted()
	other.settings.attach_status_file = ana.settings.attach_status_file
	other.start()
	await other.flush()
	_cut(ana)
	await until("the old view to go", func() -> bool: return not other.has_state("score"))
	other.set_state("score", 2)
	other.promote("score")
	await other.flush()
	ana.set_process(true)
	await ana.flush()
	equal((await ana.request("get", {"key": "score"})).data["value"], 2, "the promoted value")


func test_a_loss_during_a_move_keeps_the_rooms_keys() -> void:
	var ana: State = await host_game("ana")
	ana.set_state("player:state:ana", "idle")
	await ana.flush()
	ana.set_process(false)
	await favour("stop", ["ana"])
	ana.enter_map("cave")
	await start_node("ana")
	ana.set_process(true)
	await until("the loss", func() -> bool: return not ana.is_online())
	await ana.flush()
	equal((await ana.request("get", {"key": "player:state:ana"})).data.get("value"), "idle", "a room-wide key")


## Drops the connection, and keeps the game from making another.
func _cut(state: State) -> void:
	state.set_process(false)
	state._session.connection.end(WorldResult.refusal("unreachable", "cut"))
