extends "case.gd"
## The example and the guide's scripts, on the GameState autoload itself.


func test_the_example_game_plays() -> void:
	await starting("mason", GameState)
	var main: Node3D = (load("res://example/main.tscn") as PackedScene).instantiate()
	add_child(main)
	var things: Dictionary = main.get("things")
	var player: CharacterBody3D = main.get_node("Player")
	var invite: LineEdit = main.get_node("Lobby/Row/Invite")
	var notice: Label = main.get_node("Lobby/Notice")
	(main.get_node("Lobby/Row/Host") as Button).pressed.emit()
	await until("an invite", func() -> bool: return invite.text != "")
	await until("the ground", func() -> bool: return player.is_on_floor() and GameState.keys_with_prefix("world:chunks:").size() == 16)
	Input.action_press("ui_up")
	await until("a walk", func() -> bool: return player.position.z < -3 and player.is_on_floor())
	Input.action_release("ui_up")

	var bo: State = await starting("bo")
	succeeds(await bo.rooms.join(invite.text), "joining")
	await until("the player", bo.has_state.bind("player:pos:" + GameState.member_id))
	bo.set_state("player:pos:" + bo.member_id, player.transform.translated(Vector3(3, 0.3, -2)))
	await _press(KEY_E)
	await until("a crate and a figure", func() -> bool: return things.size() == 2)
	await _press(KEY_F5)
	await until("the save", func() -> bool: return notice.text == "Saved.")
	await _press(KEY_E)
	equal(things.size(), 3, "things after building")
	await _press(KEY_F6)
	await until("the load", func() -> bool: return notice.text == "Loaded." and things.size() == 2)

	GameState.set_state("world:objects:", 1)
	await _press(KEY_F3)
	var overlay: Label = main.get_node("Overlay").get_child(0)
	await until("the overlay", func() -> bool: return "mason: owner, you, authority" in overlay.text and "ms, direct" in overlay.text)
	check("refused world:objects:: invalid" in overlay.text, "the refusal")
	await until("traffic", func() -> bool: return "up 0.0" not in overlay.text)
	await until("every chunk", func() -> bool: return (main.get_node("Chunks") as WorldChunks).backlog() == 0)
	RenderingServer.force_draw()
	await favour("screenshot", ["example"])

	await bo.rooms.create("Bo's")
	invite.text = (await bo.rooms.invite()).data["invite"]
	(main.get_node("Lobby/Row/Join") as Button).pressed.emit()
	await until("joining", func() -> bool: return notice.text == "Joined." and things.is_empty())
	main.free()
	GameState.loaded.disconnect(preload("res://example/island.gd").make_if_missing)
	await GameState.stop()


func test_the_guides_script_runs() -> void:
	await starting("ana", GameState)
	var scene: Node3D = _guide() # as at a real start, it is ready before the node has answered
	var door: Node3D = scene.get_node("door")
	var start: Transform3D = (scene.get_node("player") as Node3D).transform
	var players: Node3D = scene.get_node("players")
	var lobby: LineEdit = scene.get_node("lobby")
	var invite: String = await _submit(lobby, "")
	await _press(KEY_SPACE)
	check(not door.visible, "the door is shut")
	var bo: State = await starting("bo")
	succeeds(await bo.rooms.join(invite), "joining")
	await until("the door", func() -> bool: return bo.get_state("door:gate") == true)
	Input.action_press("ui_up")
	await until("a walk", func() -> bool: return bo.get_state("player:pos:" + GameState.member_id, start).origin.y > start.origin.y + 0.5)
	Input.action_release("ui_up")
	await _press(KEY_F5)
	equal((await GameState.saves.list()).data["saves"].size(), 1, "saves")
	bo.set_state("door:gate", false)
	bo.set_state("player:pos:" + bo.member_id, Transform3D(Basis.IDENTITY, Vector3(2, 1, -6)))
	await until("bo's changes", func() -> bool: return door.visible and players.get_child_count() == 1)
	equal((players.get_child(0) as Node3D).position, Vector3(2, 1, -6), "bo's place")
	await _press(KEY_F3)
	await until("the overlay", func() -> bool: return "bo: peer" in (scene.get_child(-1).get_child(0) as Label).text)
	RenderingServer.force_draw()
	await favour("screenshot", ["guide"])
	await _press(KEY_F6)
	await until("the load", func() -> bool: return not door.visible)
	await bo.rooms.create("Bo's")
	await until("bo to go", func() -> bool: return players.get_child_count() == 0)

	# A host's room has no route for the door, and a peer cannot give it one.
	expect_log("the room's routes stand")
	await start_node("host")
	check("invite" in await _submit(lobby, "nonsense"), "a bad invite: " + lobby.text)
	equal(await _submit(lobby, (await favour("cli", ["host", "invite"]))["invite"]), "You are in Castle", "joining")
	check(door.visible, "the other room's door")
	await _press(KEY_SPACE)
	await GameState.stop()
	scene.free()
	await favour("stop", ["host"])
	await favour("stop", ["ana"])
	equal((await game("ana")).get_state("door:gate"), true, "the door at the next start")


## Builds the scene from the guide's table. A child with a script is named after it.
func _guide() -> Node3D:
	var scene: Node3D = Node3D.new()
	for row: Array in JSON.parse_string(FileAccess.get_file_as_string("res://guide/scene.json")):
		var child: Node = WorldOverlay.new() if row[0] == "WorldOverlay" else ClassDB.instantiate(row[0])
		if row[1] != "":
			child.set_script(load("res://guide/" + row[1]))
			child.name = row[1].get_basename()
		scene.add_child(child)
	add_child(scene)
	return scene


## Enters text in the guide's box, and returns what takes its place.
func _submit(box: LineEdit, text: String) -> String:
	box.text = text
	box.edit()
	await _press(KEY_ENTER)
	await until("an answer in the box", func() -> bool: return box.text != text)
	return box.text


func _press(keycode: Key) -> void:
	var event: InputEventKey = InputEventKey.new()
	event.keycode = keycode
	event.pressed = true
	get_viewport().push_input(event)
	await get_tree().process_frame
