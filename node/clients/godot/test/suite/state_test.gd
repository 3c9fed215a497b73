extends "case.gd"

const DURABLE: int = State.Channel.DURABLE
const REALTIME: int = State.Channel.REALTIME


func test_writes_show_at_once_and_once_even_before_connecting() -> void:
	var ana: State = await starting("ana")
	var heard: Array = record(ana)
	var door: Dictionary = {"open": true}
	check(not ana.is_online() and not ana.room_state_loaded, "it has connected already")
	ana.set_state("state:door", door)
	door["open"] = false
	ana.get_state("state:door")["open"] = false
	ana.set_state("state:gone", 1)
	ana.erase_state("state:gone")
	ana.erase_state("state:never")
	equal(ana.get_state("state:door"), {"open": true}, "a read after a write")
	equal(ana.get_state("state:gone", 7), 7, "the default")
	heard_only(heard, [["state:door", {"open": true}, DURABLE], ["state:gone", 1, DURABLE], ["state:gone", null, DURABLE]], "at once")
	for i: int in 500:
		ana.set_state("player:pos:ana", i)
	equal(heard.back(), ["player:pos:ana", 499, REALTIME], "a realtime write")
	check(ana._session.outbox.size() < 10, "waiting realtime writes pile up")
	heard.clear()
	equal(succeeds(await ana.flush(), "flush")["name"], "Home", "the room")
	heard_only(heard, [], "an echo")
	equal((await favour("cli", ["ana", "get", "state:door"]))["value"], {"open": true}, "on the node")
	equal((await ana.request("get", {"key": &"player:pos:ana"})).data["value"], 499, "the newest realtime value")
	equal(Array(ana.keys_with_prefix(""), TYPE_NIL, &"", null), ["player:pos:ana", "state:door"], "keys")
	equal(ana.get_writer("state:door"), ana.member_id, "writer")

	ana.set_state("score", 1)
	check(ana.promote("score"), "promote")
	ana.set_state("score", 2)
	check(ana.demote("state:door") and not ana.promote("player:pos:ana") and not ana.promote("absent"), "demote")
	await ana.flush()
	heard_only(heard, [["score", 1, REALTIME], ["score", 1, DURABLE], ["score", 2, DURABLE], ["state:door", {"open": true}, REALTIME], ["rejected", "player:pos:ana", "invalid"], ["rejected", "absent", "not_found"]], "promotion")
	equal((await ana.request("get", {"key": "score"})).data["channel"], "durable", "promoted")
	equal((await ana.request("get", {"key": "state:door"})).data["channel"], "realtime", "demoted")


func test_the_queue_has_a_bound() -> void:
	var state: State = unstarted()
	var heard: Array = []
	state.write_rejected.connect(func(_key: String, reason: String) -> void: heard.append(reason))
	var large: PackedByteArray = []
	large.resize(250_000)
	var taken: int = 0
	while taken < 1000 and state.set_state("state:large", large):
		taken += 1
	equal(taken, 135, "writes that fit in 32 MiB")
	equal(heard, ["not_ready"], "the one too many")


func test_maps_keep_their_own_keys() -> void:
	var ana: State = await starting("ana")
	var heard: Array = record(ana)
	ana.set_state("world:sky:time", "dusk")
	ana.set_state("state:gold", 5)
	equal(Array(ana.map_scoped_keys(), TYPE_NIL, &"", null), ["world:sky:time"], "map-scoped keys")
	heard.clear()
	ana.enter_map(State.map_id_from_path("res://maps/cave.tscn"))
	equal(ana.current_map_id, "cave", "the map, without waiting")
	check(not ana.has_state("world:sky:time") and ana.has_state("state:gold"), "keys after leaving")
	ana.set_state("world:sky:time", "dark")
	await ana.flush()
	heard_only(heard, [["map", "cave"], ["world:sky:time", null, DURABLE], ["world:sky:time", "dark", DURABLE]], "entering")
	succeeds(await ana.enter_map("default"), "going back")
	heard_only(heard, [["map", "default"], ["world:sky:time", null, DURABLE], ["world:sky:time", "dusk", DURABLE]], "going back")
	ana.enter_map("a")
	ana.enter_map("b")
	await ana.enter_map("cave")
	equal(ana.get_state("world:sky:time"), "dark", "after three moves")

	ana.enter_map("")
	ana.set_state("world:sky:time", "lost")
	await ana.flush()
	equal([ana.current_map_id, ana.get_state("world:sky:time")], ["cave", "dark"], "after a refused move")
	check(heard.has(["rejected", "world:sky:time", "invalid"]), "a write meant for nowhere")


func test_clearing_is_local_and_a_load_tells_everything() -> void:
	var ana: State = await game("ana")
	var home: String = ana.current_room_id
	ana.set_state("state:a", 1)
	ana.set_state("state:b", 2)
	var heard: Array = record(ana)
	ana.clear()
	ana.reset_loaded()
	await ana.flush()
	check(ana.keys_with_prefix("").is_empty() and not ana.room_state_loaded and heard.is_empty(), "after a reset")
	var seen: Array = []
	ana.state_changed.connect(func(_key: String, _value: Variant, _channel: int) -> void: seen.append([ana.room_state_loaded, ana.keys_with_prefix("").size()]))
	succeeds(await ana.load_room_state(home), "loading")
	heard_only(seen, [[true, 2], [true, 2]], "the whole load, before its first signal")
	heard.clear()

	ana.load_room_state("Dungeon")
	heard_only(heard.slice(0, 1), [["room", "Dungeon"]], "a new room")
	check(not ana.has_state("state:a") and not ana.room_state_loaded, "the old room's keys")
	ana.set_state("state:a", "new")
	heard.clear()
	equal((await ana.flush()).data["name"], "Dungeon", "the room that was made")
	check(ana.room_state_loaded and ana.current_room_id not in ["", home], "its id")
	heard_only(heard, [], "an echo")
	await ana.load_room_state("home")
	equal([ana.get_state("state:a"), ana.current_room_id], [1, home], "home again")
	equal((await ana.load_room_state("bafiaaaaaaaaaa")).reason, "not_found", "an unknown id")
	equal([ana.get_state("state:a"), ana.current_room_id, ana.room_state_loaded], [1, home, true], "after a refused load")
	await ana.load_room_state("Dungeon")
	succeeds(await ana.rooms.leave(), "leaving")
	check(ana.keys_with_prefix("").is_empty() and ana.current_room_id == "" and not ana.room_state_loaded, "in no room")


func test_listeners_may_write_and_move() -> void:
	var ana: State = await game("ana")
	var home: String = ana.current_room_id
	var note: Callable = func(next: String) -> void: ana.set_state("world:sky:left_for", next)
	ana.map_changing.connect(note, CONNECT_ONE_SHOT)
	await ana.enter_map("cave")
	check(not ana.has_state("world:sky:left_for"), "a parting write reached the new map")
	await ana.enter_map("default")
	equal(ana.get_state("world:sky:left_for"), "cave", "a parting write")

	ana.room_changing.connect(note)
	ana.room_changing.connect(func(room: String) -> void:
		ana.reset_for_room_switch()
		ana.load_room_state(room))
	var heard: Array = record(ana)
	ana.load_room_state("Dungeon")
	await ana.flush()
	check(ana.keys_with_prefix("").is_empty() and ana.room_state_loaded, "a parting write reached the new room")
	heard.clear()
	await ana.rooms.create("Castle")
	await ana.flush()
	heard_only(heard, [["rejected", "world:sky:left_for", "no_room"], ["room", ana.current_room_id]], "a parting write that is too late")
	equal((await favour("cli", ["ana", "get", "world:sky:left_for", "--room", home]))["value"], "Dungeon", "in the old room")

	ana.state_changed.connect(func(key: String, _value: Variant, _channel: int) -> void:
		if key == "state:a":
			ana.set_state("state:b", "answer"))
	ana.set_batch({"state:a": 1, "state:b": 2})
	await ana.flush()
	heard_only(heard, [["state:a", 1, DURABLE], ["state:b", "answer", DURABLE]], "a key rewritten before it was told")
	await ana.load_room_state()
	check(heard.has(["state:a", 1, DURABLE]), "the current room is told again")


func test_large_rooms_and_commits_arrive_whole() -> void:
	var ana: State = await host_game("ana")
	var values: Dictionary = {}
	for i: int in 3000:
		values["state:%04d" % i] = {"name": "x".repeat(100), "at": Vector3(i, 0.5, 2)}
	ana.set_state("state:large", "y".repeat(250_000))
	check(ana.set_batch(values), "the first batch")
	var bo: State = await guest("bo", ana)
	await until("the room", func() -> bool: return bo.keys_with_prefix("state:").size() == 3001)
	var counts: Dictionary = {}
	bo.state_changed.connect(func(_key: String, _value: Variant, _channel: int) -> void: counts[bo._session.mirror.shown.size()] = true)
	ana.set_batch({"state:done": true}, values.keys())
	await until("the erasures", bo.has_state.bind("state:done"))
	equal(counts.keys(), [2], "keys seen by listeners")
	equal(len(bo.get_state("state:large")), 250_000, "a large value")


func test_it_reconnects_to_a_restarted_node() -> void:
	var ana: State = await host_game("ana")
	await ana.enter_map("cave")
	ana.set_state("world:sky:time", "dark")
	ana.set_state("player:state:ana", "idle")
	await ana.flush()
	var heard: Array = record(ana)
	var outcome: Array = []
	var wait: Callable = func() -> void: outcome.append((await ana.messages.request("simulator", "never", null, 60)).reason)
	wait.call()
	await favour("stop", ["ana"])
	await until("the call in flight", func() -> bool: return outcome == ["unreachable"] and not ana.is_online())
	ana.set_state("world:sky:rain", true)
	await start_node("ana")
	var status: Dictionary = succeeds(await ana.flush(), "after the restart")
	equal([status["name"], status["map"]], ["Castle", "cave"], "the place")
	equal((await ana.request("list", {"prefix": ""})).data["entries"].size(), 3, "keys on the node")
	heard_only(heard, [["world:sky:rain", true, DURABLE]], "signals")

	ana.settings.timeout_seconds = 0.2
	await favour("stop", ["ana"])
	await until("the loss", func() -> bool: return not ana.is_online())
	equal((await ana.rooms.list()).reason, "unreachable", "a call while the node stays away")
	equal([(await ana.enter_map("far")).reason, ana.current_map_id], ["unreachable", "cave"], "a move while it stays away")
