extends "case.gd"
## What a game has declared private is sealed or refused.

const ROUTES: Dictionary = {
	"hand:*": {"channel": "durable", "author": ["hand:"], "read": "author"},
	"aim:*": {"channel": "realtime", "author": ["aim:"], "read": "author"},
}


func test_a_declared_private_key_is_sealed_or_refused() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var hand: String = "hand:" + bo.member_id
	var aim: String = "aim:" + bo.member_id
	expect_log("the room's routes stand")
	bo.route_table(ROUTES)
	var heard: Array = record(bo)
	bo.set_state(hand, "ace")
	bo.set_state(aim, 1)
	bo.set_batch({hand + ":2": "two"})
	await bo.flush()
	for key: String in [hand, aim, hand + ":2"]:
		check(heard.has(["rejected", key, "forbidden"]) and not bo.has_state(key), "%s in a room that has no such row: %s" % [key, heard])

	ana.route_table(ROUTES)
	succeeds(await ana.install_routes(), "installing the routes")
	ana.set_state(hand, "dealt")
	ana.set_state(aim, "dealt")
	await until("the deal", func() -> bool: return bo.get_state(hand) == "dealt" and bo.get_state(aim) == "dealt")
	bo.set_state(hand, "ace")
	await until("the hand to leave the dealer", func() -> bool: return not ana.has_state(hand))
	equal(bo.get_state(hand), "ace", "the hand")

	await favour("stop", ["ana"])
	await until("the dealer to go", func() -> bool: return not ana.is_online() and not bo.has_state(aim))
	bo.set_state(aim, "own")
	await bo.flush()
	await start_node("ana")
	await until("the dealer's return", ana.is_online)
	await ana.flush()
	ana.set_state("back", true)
	await until("all that it has sent", bo.has_state.bind("back"))
	equal([bo.get_state(aim), ana.has_state(aim)], ["own", false], "a realtime value that was written while the dealer was away")
