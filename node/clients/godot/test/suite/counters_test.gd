extends "case.gd"
## Adds, decisions, versions and lifetimes, as the local copy shows them.

const KEY: String = "state:gold"
const OTHER: int = 1_000_000


func test_adds_show_at_once_and_once_among_those_of_others() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var seen: Array = []
	var stale: Array = []
	bo.state_changed.connect(func(_key: String, value: Variant, _channel: int) -> void: seen.append(value))
	bo.messages.received.connect(func(_name: String, value: Variant, _from: String) -> void: stale.append(bo.get_state(KEY) < value * OTHER))
	var made: int = 0
	var miscounts: int = 0
	var sent: int = 0
	# It adds before each poll, so that the key is never without an unanswered add.
	bo.set_process(false)
	while stale.size() < 20:
		if sent < 20:
			sent += 1
			ana.add_state(KEY, OTHER)
			ana.messages.send("room", "added", sent)
		bo.add_state(KEY, 1)
		bo.write_batch([{"key": KEY, "add": 1}])
		made += 2
		bo._session.poll()
		miscounts += int(bo.get_state(KEY) % OTHER != made)
		await get_tree().process_frame
	bo.set_process(true)
	await until("the sum", func() -> bool: return ana.get_state(KEY) == 20 * OTHER + made and bo.get_version(KEY) == ana.get_version(KEY))
	var sorted: Array = seen.duplicate()
	sorted.sort()
	equal([miscounts, stale.count(true), seen == sorted, seen.back()], [0, 0, true, 20 * OTHER + made], "miscounts, stale reads, the order and the end")

	var heard: Array = record(bo)
	bo.set_state(KEY, 5)
	bo.write_batch([{"key": KEY, "add": 100}, {"key": "state:other", "add": 0.5}])
	bo.add_state(KEY, 1)
	equal([bo.get_state(KEY), bo.get_version(KEY)], [106, ""], "before the answers")
	await bo.flush()
	heard_only(heard, [[KEY, 5, 1], [KEY, 105, 1], [KEY, 106, 1], [KEY, 6, 1], ["rejected", KEY, "invalid"], ["rejected", "state:other", "invalid"]], "a refused add")
	for row: Array in [["text", "invalid"], [1.0, "invalid"], [0x7fffffffffffffff, "out_of_range"]]:
		bo.set_state(KEY, row[0])
		equal((await bo.add_state(KEY, 1)).reason, row[1], "an add to %s" % row[0])
		heard_only(heard, [[KEY, row[0], 1], ["rejected", KEY, row[1]]], "what it changed")
	bo.add_state("world:sky:stars", 3)
	bo.enter_map("cave")
	bo.add_state("world:sky:stars", 10)
	bo.enter_map("default")
	await bo.add_state("world:sky:stars", 100)
	equal(heard.filter(func(item: Array) -> bool: return item[0] != "map").map(func(item: Array) -> Variant: return item[1]), [3, null, 10, null, 100, 103], "each map's own")
	equal([(await bo.add_state("player:pos:bo", 1)).reason, (await bo.write_batch([7])).reason, bo.set_state("ball", 1, 5)], ["invalid", "invalid", false], "bad writes")


func test_decisions_show_when_they_are_answered() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	equal(succeeds(await bo.add_state(KEY, 10), "an add"), {"value": 10}, "its result")
	var version: String = bo.get_version(KEY)
	var heard: Array = record(bo)
	bo.write_batch([{"key": KEY, "value": 20}], {KEY: version})
	equal([bo.get_state(KEY), bo.get_version(KEY), version.length()], [10, version, 16], "before the answer")
	equal([succeeds(await bo.add_state(KEY, -15, 0), "spending"), bo.get_state(KEY)], [{"value": 5}, 5], "after it")
	equal((await bo.write_batch([{"key": KEY, "value": 0}], {KEY: version})).reason, "conflict", "an old version")
	equal((await bo.add_state(KEY, 1, null, 5)).reason, "out_of_range", "a bound")
	heard_only(heard, [[KEY, 20, 1], [KEY, 5, 1]], "signals")

	var given: Array = []
	var double: Callable = func(values: Dictionary) -> Array:
		given.append(values[KEY])
		return [{"key": KEY, "value": 2 * values[KEY]}]
	bo.set_state(KEY, 1)
	bo.add_state(KEY, 2)
	bo.add_state(KEY, 4, 0)
	bo.update([KEY], double)
	succeeds(await bo.update([KEY, "state:absent"], double), "an update")
	equal([given, bo.get_state(KEY)], [[7, 14], 28], "updates of the game's own unanswered writes")

	await until("the value", func() -> bool: return ana.get_state(KEY) == 28)
	for i: int in 8:
		for state: State in [ana, bo]:
			state.update([KEY], func(values: Dictionary) -> Array: return [{"key": KEY, "value": values[KEY] + 1}])
	await until("every update", func() -> bool: return ana.get_state(KEY) == 44 and bo.get_state(KEY) == 44)

	equal((await bo.update([KEY], func(_values: Dictionary) -> int: return 1)).reason, "invalid", "a function that returns no writes")
	var leave: Callable = func(_values: Dictionary) -> Array:
		bo.enter_map("cave")
		return [{"key": "world:sky:sun", "value": 1}]
	equal([(await bo.update(["world:sky:sun"], leave)).reason, bo.has_state("world:sky:sun")], ["no_room", false], "an update during a move")

	await ana.request("member.set_host", {"member": ana.member_id, "host": true})
	equal(succeeds(await ana.rooms.set_member_quota(5 << 30), "raising the quota").get("member_quota"), 5 << 30, "the quota")
	equal(succeeds(await ana.members.storage(), "reading the storage").has(ana.member_id), true, "a member's storage")
	equal(succeeds(await ana.rooms.set_failover("host"), "binding decisions").get("failover_host"), ana.member_id, "the host")


func test_an_add_or_an_update_whose_answer_is_lost_is_not_sent_again() -> void:
	var ana: State = await game("ana")
	var witness: State = unstarted()
	witness.settings.attach_status_file = ana.settings.attach_status_file
	witness.start()
	var heard: Array = record(ana)
	var change: Callable = func(_values: Dictionary) -> Array:
		ana.set_process(false)
		return [{"key": KEY, "add": 1}]
	for count: int in [1, 2]:
		if count == 1:
			ana.add_state(KEY, 1)
			ana.set_process(false)
		else:
			ana.update([KEY], change)
		await until("the write", func() -> bool: return witness.get_state(KEY) == count)
		ana._session.connection.end(WorldResult.refusal("unreachable", "cut"))
		ana.set_process(true)
		await ana.flush()
		equal([ana.get_state(KEY), (await ana.request("get", {"key": KEY})).data["value"]], [count, count], "after the return")
	ana._session.connection.end(WorldResult.refusal("unreachable", "cut"))
	await ana.add_state(KEY, 10) # one that had not gone waits for the node
	heard_only(heard, [[KEY, 1, 1], ["rejected", KEY, "unreachable"], ["rejected", KEY, "unreachable"], [KEY, 2, 1], [KEY, 12, 1]], "signals")
