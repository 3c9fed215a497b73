extends "case.gd"

const DURABLE: int = State.Channel.DURABLE


func test_an_erased_prefix_goes_at_once_and_comes_back_if_it_is_refused() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var bag: String = "world:objects:%s:" % bo.member_id
	bo.set_state(bag + "a", 1)
	await bo.flush()
	var heard: Array = record(bo)
	equal((await bo.erase_prefix("world:objects:")).reason, "forbidden", "everyone's objects")
	equal((await bo.erase_prefix("")).reason, "invalid", "every key")
	heard_only(heard, [[bag + "a", null, DURABLE], [bag + "a", 1, DURABLE], ["rejected", "world:objects:", "forbidden"], ["rejected", "", "invalid"]], "refusals")

	bo.erase_prefix(bag)
	check(not bo.has_state(bag + "a"), "the key is still there")
	bo.set_state(bag + "b", 2)
	await bo.flush()
	heard_only(heard, [[bag + "a", null, DURABLE], [bag + "b", 2, DURABLE]], "with no echo")
	await until("the owner has the erase", func() -> bool: return ana.has_state(bag + "b") and not ana.has_state(bag + "a"))
	succeeds(await bo.erase_prefix("state:none:"), "a prefix with no keys")
	equal((await bo.rooms.compact()).reason, "forbidden", "a peer's compaction")
	succeeds(await ana.rooms.compact(), "the owner's")


func test_a_waiting_realtime_write_does_not_overtake_an_erase_of_its_prefix() -> void:
	var ana: State = await starting("ana")
	ana.set_state("player:state:hat", 1)
	ana.erase_prefix("player:state:")
	ana.set_state("player:state:hat", 2)
	await ana.flush()
	equal((await ana.request("get", {"key": "player:state:hat"})).data.get("value"), 2, "on the node")
