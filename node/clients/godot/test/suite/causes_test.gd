extends "case.gd"
## Whatever a game is handed comes after the writes that led to it.

const ROUNDS: int = 20


func test_coins_that_are_added_under_a_claim_all_count() -> void:
	var ana: State = await host_game("ana")
	var games: Array[State] = [ana, await guest("bo", ana), await guest("cy", ana)]
	var done: Array = []
	var add: Callable = func(state: State) -> void:
		for i: int in ROUNDS:
			while not (await state.authority.claim("purse")).ok:
				await get_tree().process_frame
			state.set_state("state:coins", state.get_state("state:coins", 0) + 1)
			state.authority.release("purse")
		await state.flush()
		done.append(state)
	for state: State in games:
		add.call(state)
	await until("every coin", func() -> bool: return done.size() == games.size())
	while not (await ana.authority.claim("purse")).ok:
		await get_tree().process_frame
	equal(ana.get_state("state:coins"), ROUNDS * games.size(), "coins")


func test_messages_requests_and_replies_follow_their_writes() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var behind: Array = []
	bo.messages.received.connect(func(key: String, value: Variant, _from: String) -> void: behind.append(bo.get_state(key) != value))
	bo.messages.requested.connect(func(key: String, value: Variant, _from: String, reply: Callable) -> void:
		behind.append(bo.get_state(key) != value)
		bo.set_state("state:answer", value)
		reply.call(null))
	for i: int in ROUNDS:
		ana.set_state("state:sent:%d" % i, i)
		ana.messages.send("room", "state:sent:%d" % i, i)
		ana.rooms.invites() # the calls behind a listing wait in the outbox
		ana.set_state("state:notified:%d" % i, i)
		ana.notify("message.send", {"to": "room", "name": "state:notified:%d" % i, "value": i})
		ana.set_state("state:asked", i)
		succeeds(await ana.messages.request(bo.member_id, "state:asked", i), "a request")
		behind.append(ana.get_state("state:answer") != i)
	equal([behind.size(), behind.count(true)], [4 * ROUNDS, 0], "reads, and those that were stale")


func test_what_comes_during_a_move_waits_for_its_keys() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var seen: Array = []
	var replies: Array[Callable] = []
	ana.messages.requested.connect(func(_name: String, _value: Variant, _from: String, reply: Callable) -> void: replies.append(reply))
	bo.messages.received.connect(func(what: String, _value: Variant, _from: String) -> void: seen.append([what, bo.get_state("state:gold")]))
	var ask: Callable = func(method: String, params: Dictionary) -> void:
		seen.append([method, (await bo.request(method, params)).reason, bo.get_state("state:gold")])
	ask.call("message.request", {"to": ana.member_id})
	await until("the request", func() -> bool: return replies.size() == 1)
	bo.set_process(false) # all of this reaches it before the answer to its move
	ana.set_state("state:gold", 5)
	replies[0].call(null)
	await ana.messages.send("map", "for the old map")
	await ana.messages.send("room", "for the room")
	ask.call("claim", {"name": "world:objects:lever"})
	await until("the grant", func() -> bool: return ana.authority.holder_of("world:objects:lever") == bo.member_id)
	await ana.messages.send("room", "after the grant")
	bo.set_process(true)
	await bo.enter_map("cave")
	await until("everything", func() -> bool: return seen.size() >= 4)
	check(seen.has(["message.request", "", 5]) and seen.has(["for the room", 5]) and seen.has(["after the grant", 5]), "what it saw: %s" % [seen])
	check(seen.size() == 4 and seen.any(func(item: Array) -> bool: return item.slice(0, 2) == ["claim", "no_room"]), "what was for the old map: %s" % [seen])


func test_a_message_waits_for_the_answer_to_an_own_write_that_hides_its_cause() -> void:
	var ana: State = await game("ana")
	var seen: Array = []
	ana.messages.received.connect(func(_name: String, _value: Variant, _from: String) -> void: seen.append(ana.get_state("state:turn")))
	ana.set_state("state:turn", "ana")
	# A node may tell of the write, of another member's after it and of that member's message, all before it answers.
	var connection: RefCounted = ana._session.connection
	var later: Dictionary = {"key": "state:turn", "value": "bo", "channel": "durable", "writer": "bo"}
	ana._session.mirror.changed.connect(func(_key: String, value: Variant, _channel: int) -> void: seen.append("now " + value))
	ana.set_process(false)
	connection.emit_signal("notified", "state.changed", {"watch": ana._session._watch, "changes": [later]})
	connection.emit_signal("notified", "message", {"from": "bo", "to": "room", "map": "", "name": "your turn"})
	equal(seen, [], "before the answer")
	connection.call("_answer", {"id": connection.get("_last_id"), "result": {}})
	ana._session._inbox.pump()
	equal(seen, ["now bo", "bo"], "after it")


func test_a_new_simulator_has_the_maps_keys() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var seen: Array = []
	bo.authority.simulating_changed.connect(func(now: bool) -> void:
		if now:
			seen.append(bo.get_state("world:sky:time")))
	await ana.enter_map("cave")
	await until("the default map", func() -> bool: return seen.size() == 1)
	for i: int in 3:
		await ana.enter_map("cave %d" % i)
		await bo.enter_map("cave %d" % i)
		ana.set_state("world:sky:time", i)
		ana.enter_map("elsewhere")
		await until("the handover", func() -> bool: return seen.size() == i + 2)
	await bo.enter_map("cave 0")
	await until("an empty map", func() -> bool: return seen.size() == 5)
	equal(seen, [null, 0, 1, 2, 0], "what each new simulator read")


func test_a_script_on_a_restarted_host_is_handed_nothing_until_it_has_caught_up() -> void:
	var script: State = await game("host")
	var bo: State = await player("bo")
	var stale: Array = []
	var replies: Array[Callable] = []
	var note: Callable = func(what: String) -> void: stale.append([what, script.get_state("state:outages", 0) != bo.get_state("state:outages", 0)])
	script.authority.simulating_changed.connect(func(now: bool) -> void:
		if now:
			note.call("office"))
	script.messages.requested.connect(func(_name: String, _value: Variant, _from: String, reply: Callable) -> void:
		note.call("request")
		replies.append(reply))
	for outage: int in [1, 2]:
		await favour("stop", ["host"])
		await until("the handover", func() -> bool: return bo.authority.is_simulator)
		bo.set_state("state:outages", outage)
		await bo.flush()
		await start_node("host")
		await until("the host's return", func() -> bool: return script.authority.is_simulator and not bo.authority.is_simulator)
		var answers: Array = []
		var ask: Callable = func() -> void: answers.append((await bo.messages.request("simulator", "ask")).data.get("value"))
		ask.call()
		await until("the request", func() -> bool: return replies.size() == outage)
		for index: int in replies.size(): # the first is of a connection that has gone, and has the same number
			replies[index].call(index + 1)
		await until("the reply", func() -> bool: return not answers.is_empty())
		equal(answers, [outage], "the reply")
	equal(stale.filter(func(item: Array) -> bool: return item[1]), [], "stale reads")
	check(stale.has(["office", false]) and stale.has(["request", false]), "what it was handed: %s" % [stale])
