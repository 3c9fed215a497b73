extends "case.gd"
## The game in test/enet, with the lines that make its peer replaced as project.js says. Each player has a MultiplayerAPI of its own.

const Game := preload("../enet/game.gd")

var _roots: Array[NodePath] = []


func _exit_tree() -> void:
	for root: NodePath in _roots:
		get_tree().set_multiplayer(null, root)


func test_an_enet_game_changes_only_the_lines_that_make_its_peer() -> void:
	check((load("res://test/enet/original.gd") as GDScript).can_instantiate(), "the original compiles")
	var ana: Game = _launch("ana", await starting("ana")) # whose node has yet to answer
	equal([ana.host_game(), ana.multiplayer.is_server(), _pawns(ana)], [OK, true, ["1"]], "at once")
	var first_level: Node = _level(ana)
	var invite: String = succeeds(await _state(ana).rooms.invite(), "inviting")["invite"]
	equal(_state(ana).rooms.current_name, "Castle", "the room")
	var bo: Game = _launch("bo", await starting("bo"))
	equal([bo.join_game(invite), bo.multiplayer.is_server()], [OK, false], "joining")
	await _check_play([ana, bo], ana, 0)

	var cy: Game = _launch("cy", await game("cy")) # late, and the simulator of its Home
	cy.join_game(invite)
	await _check_play([ana, bo, cy], ana, 2)
	check(first_level == _level(ana), "the host's first session has lasted")

	var told: Array = []
	for each: Game in [bo, cy]:
		_peer(each).server_changed.connect(told.append)
	succeeds(await _state(ana).request("room.settings", {"name": "Keep"}), "renaming the room, which a new host must not leave")
	var room: String = _state(ana).current_room_id
	await favour("stop", ["ana"])
	await until("a new host", func() -> bool: return bo.multiplayer.is_server() or cy.multiplayer.is_server())
	var server: Game = bo if bo.multiplayer.is_server() else cy
	await _check_play([bo, cy], server, 0)
	equal(told, [_state(server).member_id, _state(server).member_id], "what each was told")
	equal([_state(server).current_room_id, _state(server).authority.is_room_simulator], [room, true], "the new host's place")


func test_an_enet_game_serves_when_the_room_says_so() -> void:
	var ana: Game = _launch("ana", await host_game("ana"))
	var bo: Game = _launch("bo", await guest("bo", _state(ana)))
	var cy: Game = _launch("cy", await guest("cy", _state(ana)))
	var holders: Array = []
	_state(ana).authority.claim_changed.connect(func(_name: String, holder: String) -> void: holders.append(holder))
	bo.join_game("")
	await _check_play([bo], bo, 0) # it stands in for Ana, who is in her menu
	cy.join_game("")
	await _check_play([bo, cy], bo, 1)
	equal(holders, [_state(bo).member_id], "who has held the stand-in's claim")
	ana.host_game()
	await _check_play([ana, bo, cy], ana, 0)

	for next: Game in [cy, bo, ana]:
		succeeds(await _state(next).request("node.set_willing", {"willing": true}), "standing")
		for other: Game in [ana, bo, cy].filter(func(each: Game) -> bool: return each != next):
			succeeds(await _state(other).request("node.set_willing", {"willing": false}), "handing over")
		await _check_play([ana, bo, cy], next, 0)


func test_an_enet_host_becomes_a_client_of_a_room_that_is_served() -> void:
	var ana: Game = _launch("ana", await host_game("ana"))
	var bo: Game = _launch("bo", await guest("bo", _state(ana)))
	ana.host_game()
	bo.host_game()
	await _check_play([ana, bo], ana, 0)


func test_a_function_for_hosting_may_wait_or_be_gone() -> void:
	var ana: Game = _launch("ana", await game("ana"))
	var made: Array[WorldMultiplayerPeer] = []
	var slow: Callable = func() -> void:
		await get_tree().process_frame
		var next: WorldMultiplayerPeer = WorldMultiplayerPeer.new(ana.host_game, _state(ana))
		next.create_server("Elsewhere")
		await get_tree().process_frame
		await get_tree().process_frame
		ana.multiplayer.multiplayer_peer = next
		made.append(next)
	var first: WorldMultiplayerPeer = WorldMultiplayerPeer.new(slow, _state(ana))
	first.create_client()
	ana.multiplayer.multiplayer_peer = first
	await until("the new peer", func() -> bool: return not made.is_empty())
	await _state(ana).flush()
	equal([ana.screen, ana.multiplayer.is_server(), _state(ana).rooms.current_name], ["menu", true, "Home"], "after a slow takeover")

	expect_log("its function for hosting has been freed")
	var menu: Node = Node.new()
	var last: WorldMultiplayerPeer = WorldMultiplayerPeer.new(menu.queue_free, _state(ana))
	equal([last.create_client(), made[0].get_connection_status()], [OK, MultiplayerPeer.CONNECTION_DISCONNECTED], "a second peer ends the first")
	ana.multiplayer.multiplayer_peer = last
	menu.free()
	await until("the menu", func() -> bool: return ana.screen == "menu: could not connect")


func test_an_enet_game_hears_of_a_bad_address_and_a_full_server() -> void:
	var ana: Game = _launch("ana", await game("ana"))
	expect_log("the multiplayer peer has no room")
	ana.join_game("127.0.0.1")
	await until("the failure", func() -> bool: return ana.screen == "menu: could not connect")
	ana.host_game()
	expect_log("the peer is in use")
	equal(_peer(ana).create_client(), ERR_ALREADY_IN_USE, "a second use")
	expect_log("max_clients must be 1 or more")
	equal(_peer(ana).create_server("", 0), ERR_INVALID_PARAMETER, "no clients")
	expect_log("the function by which the game hosts")
	equal(WorldMultiplayerPeer.new(Callable(), _state(ana)).create_server(), ERR_INVALID_PARAMETER, "no function")

	var invite: String = succeeds(await _state(ana).rooms.invite(), "inviting")["invite"]
	for who: String in ["bo", "cy", "di"]:
		var other: Game = _launch(who, await starting(who))
		other.join_game(invite)
		await until("an answer", func() -> bool: return other.screen != "connecting")
		equal(other.screen, "playing" if who != "di" else "menu: could not connect", who)


func _launch(who: String, state: State) -> Game:
	var root: Node = Node.new()
	add_child(root, true)
	_roots.append(root.get_path())
	get_tree().set_multiplayer(SceneMultiplayer.new(), root.get_path())
	var launched: Game = (load("res://test/enet/game.tscn") as PackedScene).instantiate()
	launched.set_meta("game", state)
	launched.nickname = who
	root.add_child(launched)
	return launched


func _state(of: Game) -> State:
	return of.get_meta("game")


func _peer(of: Game) -> WorldMultiplayerPeer:
	return of.multiplayer.multiplayer_peer


func _level(of: Game) -> Node:
	return of.get_node_or_null("Stage/Level")


func _pawns(of: Game) -> Array:
	var names: Array = _level(of).get_node("Pawns").get_children().map(func(pawn: Node) -> String: return pawn.name) if _level(of) != null else []
	names.sort()
	return names


## Waits until all have the same lobby and level, with nothing left over, and then has each move and score.
func _check_play(games: Array[Game], server: Game, goals: int) -> void:
	await until("%d players under %s" % [games.size(), server.nickname], func() -> bool:
		var nicknames: Dictionary[int, String] = {}
		for each: Game in games:
			nicknames[each.multiplayer.get_unique_id()] = each.nickname
		var ids: Array = nicknames.keys().map(func(id: int) -> String: return str(id))
		ids.sort()
		return server.multiplayer.is_server() and ids.size() == games.size() and games.all(func(each: Game) -> bool: return each.nicknames == nicknames and _pawns(each) == ids))
	for each: Game in games:
		equal([each.screen, each.get_node("Stage").get_child_count(), _level(each).get("goals")], ["playing", 1, goals], each.nickname + "'s screen")
	var places: Dictionary[String, Vector2] = {}
	for each: Game in games:
		var path: String = "Pawns/%d" % each.multiplayer.get_unique_id()
		places[path] = Vector2(games.size(), places.size())
		_level(each).get_node(path).set("position", places[path])
		_level(each).rpc_id(1, "score")
	for each: Game in games:
		await until("the moves and the goals", func() -> bool:
			return _level(each).get("goals") == goals + games.size() and places.keys().all(func(path: String) -> bool: return _level(each).get_node(path).get("position") == places[path]))
