extends "case.gd"
## The realtime focus, unreliable messages, and following a key that comes seldom.


func test_a_focus_outlasts_a_restart_and_stays_behind_in_its_map() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var heard: Array = []
	ana.messages.received.connect(func(what: String, value: Variant, _from: String) -> void: heard.append([what, value]))
	bo.focus_realtime(Vector3(1, 2, 3), 50)
	await _until_focused(ana, [true])

	await favour("stop", ["bo"])
	await until("the loss", func() -> bool: return not bo.is_online())
	await _until_focused(ana, [])
	bo.messages.send_unreliable("room", "stale")
	equal(bo._session.outbox.size(), 0, "calls that wait for the node")
	await start_node("bo")
	await _until_focused(ana, [true])
	await until("a message", func() -> bool:
		bo.messages.send_unreliable("room", "step", Vector2.ONE)
		return not heard.is_empty())
	equal(heard[0], ["step", Vector2.ONE], "the first message")

	await bo.enter_map("cave")
	await _until_focused(ana, [false])
	equal(bo._focus._wanted(), {}, "the focus in another map")
	bo.focus_realtime(Vector2(4, 5), 6)
	await _until_focused(ana, [true])
	equal(bo._focus._told, {"position": Vector3(4, 0, 5), "radius": 6.0}, "a focus in two dimensions")
	bo.unfocus_realtime()
	await _until_focused(ana, [false])

	expect_log("a focus needs")
	bo.focus_realtime(Vector3.INF, 1)
	expect_log("message.send cannot be sent")
	bo.messages.send_unreliable("room", "object", self)


func test_nodes_share_the_focus_and_end_their_part_of_it() -> void:
	var ana: State = await game("ana")
	var told: Callable = func(x: float, radius: float) -> bool: return ana._focus._told == {"position": Vector3(x, 0, 0), "radius": radius}
	var sender: WorldTransform = _replicate(ana, true)
	sender.realtime_radius = 10
	await until("the sender's focus", told.bind(0, 10))
	var chunks: WorldChunks = WorldChunks.new()
	chunks.state = ana
	chunks.realtime_radius = 30
	chunks.focus = Node3D.new()
	add_child(chunks.focus)
	add_child(chunks)
	await until("the larger of the two", told.bind(0, 30))
	chunks.focus.position.x = 60
	await until("one around both", told.bind(40, 50))
	await ana.enter_map("cave")
	await until("the same in the next map", func() -> bool: return not ana._focus._is_in_doubt and told.call(40, 50))
	sender.sending = false
	await until("that of the chunks", told.bind(60, 30))
	remove_child(chunks)
	await until("none", func() -> bool: return ana._focus._told.is_empty())
	chunks.free()


func test_the_overlay_tells_of_a_slowed_link() -> void:
	var overlay: WorldOverlay = WorldOverlay.new()
	overlay.state = await game("ana")
	add_child(overlay)
	var id: String = overlay.state.member_id
	overlay._last = {"links": [{"member": id, "rtt_ms": 20.0, "carrier": "datagram", "rate": 5, "loss": 0.125, "via": id, "slowed_to": 5}]}
	await until("the link", func() -> bool: return "20 ms, direct, datagram 5/s, 12.5% loss, via ana, slowed to 5.0/s" in overlay._describe())
	check("raise --upload" in overlay._describe(), "the way out")


func test_a_transform_that_comes_twice_a_second_moves_evenly() -> void:
	var ana: State = await game("ana")
	var follower: WorldTransform = _replicate(ana, false)
	follower.set_process(false) # the test is its clock
	_play(follower, [0], 100)
	_play(follower, [10], 10)
	var slow: Array = _play(follower, [20, 30, 40], 10)
	equal(slow, range(10, 40), "positions at twice a second")

	var quick: Array = _play(follower, range(50, 70), 1)
	for i: int in range(1, quick.size()):
		check(quick[i] >= quick[i - 1] and quick[i] - quick[i - 1] <= 6, "a jump as it catches up: %s" % [quick])
	equal(quick.back(), 68, "the position at the full rate again")

	_play(follower, [69], 30)
	equal(_play(follower, [80], 2).back(), 80, "a step after a long rest")


## Gives a follower each x in turn, and so many twentieths of a second after each. Returns where it was after each of those.
func _play(follower: WorldTransform, xs: Array, ticks: int) -> Array:
	var seen: Array = []
	for x: int in xs:
		follower.state.set_state(follower._key(), Transform3D(Basis.IDENTITY, Vector3(x, 0, 0)))
		for i: int in ticks:
			follower._process(0.05)
			seen.append(roundi((follower.get_parent() as Node3D).position.x))
	return seen


func _replicate(state: State, sending: bool) -> WorldTransform:
	var shared: WorldTransform = WorldTransform.new()
	shared.state = state
	shared.sending = sending
	var parent: Node3D = Node3D.new()
	parent.add_child(shared)
	add_child(parent)
	return shared


## Waits until a game's links say this of their members.
func _until_focused(state: State, want: Array) -> void:
	while (await state.request("inspect.room")).data["links"].map(func(link: Dictionary) -> bool: return link["focused"]) != want:
		await get_tree().process_frame
