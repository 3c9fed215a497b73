extends "case.gd"

const CHUNK: Dictionary = {
	"heightfield": {"columns": 2, "rows": 2, "heights": [1, 3, 1, 3]},
	"layers": [{"min": [4, 8, 4], "dim": [2, 1, 2], "palette": [{"id": 1, "solid": true}], "fill": 1}],
	"meshes": [{"vertices": [[20, 10, 20], [20, 10, 28], [28, 12, 20]], "indices": [0, 1, 2]}],
}


func test_chunks_become_the_collision_that_the_node_has() -> void:
	var ana: State = await game("ana")
	await ana.enter_map("a cave/ß")
	succeeds(await ana.files.put_chunk(Vector3i(-1, 0, 0), CHUNK), "writing a chunk")
	succeeds(await ana.files.put_chunk(Vector3i.ZERO, {"heightfield": {"columns": 2, "rows": 2, "heights": [0, 0, 0, 0]}}), "flat ground")
	var chunks: WorldChunks = _streamer(ana)
	chunks.visible_meshes = true
	await until("the chunks", func() -> bool: return chunks.is_ready_at(Vector3(-5, 1, 5)) and chunks.is_ready_at(Vector3.ONE))
	for at: Vector2 in [Vector2(-27, 5), Vector2(-10, 22), Vector2(-20, 3), Vector2(-2, 30), Vector2(9, 9)]:
		var answer: Dictionary = succeeds(await ana.collision.raycast(Vector3(at.x, 30, at.y), Vector3(at.x, -5, at.y)), "a ray")
		var hit: Dictionary = await _ray(at)
		check(answer["point"].distance_to(hit.get("position", Vector3.INF)) < 0.01, "at %s Godot has %s and the node %s" % [at, hit, answer])
	var meshes: Array[Node] = chunks.find_children("*", "MeshInstance3D", true, false)
	equal(meshes.size(), 4, "meshes")
	for instance: MeshInstance3D in meshes:
		var faces: PackedVector3Array = instance.mesh.get_faces()
		for i: int in range(0, 36 if faces.size() == 36 else 0, 3):
			check(not Plane(faces[i], faces[i + 1], faces[i + 2]).is_point_over(instance.get_aabb().get_center()), "a box's face points in")
	check((await ana.collision.point(Vector3(-27, 8.5, 5))).data["hit"], "a point")
	check((await ana.collision.overlap(Vector3(-27, 9.2, 5), 0.5)).data["hit"], "an overlap")
	check((await ana.collision.sweep(Vector3(-27, 20, 5), Vector3(-27, 0, 5), 0.5)).data["position"].is_equal_approx(Vector3(-27, 9.5, 5)), "a sweep")
	check((await ana.collision.slide(Vector3(9, 2, 9), Vector3(9, 0, 9), 0.5, 2)).data["on_floor"], "a slide")
	var asked: Array[Dictionary] = [{kind = "raycast", from = Vector3(9, 2, 9), to = Vector3(9, -1, 9)}]
	equal(succeeds(await ana.collision.query(asked), "many queries")["results"][0]["normal"], Vector3.UP, "a normal")
	equal((await ana.files.get_collision(Vector3i.ZERO)).data["bytes"].size(), 48, "shapes over HTTP")

	var events: Array = []
	ana.entities.placed.connect(func(entity: Dictionary) -> void: events.append([entity["position"], entity["value"]["hp"]]))
	ana.entities.destroyed.connect(func(_entity: Dictionary, cause: String) -> void: events.append(cause))
	ana.set_state("world:bots:registry:wolf", {position = Vector3(3, 0, 4), hp = 3})
	await until("the wolf", func() -> bool: return events == [[Vector3(3, 0, 4), 3]])
	succeeds(await ana.entities.touch(ana.entities.list()[0]["entity"]), "touching")

	await favour("stop", ["ana"])
	await until("the loss", func() -> bool: return events.has("disconnected"))
	check(not (await _ray(Vector2(9, 9))).is_empty(), "the ground went with the node")
	await start_node("ana")
	await until("the wolf again", func() -> bool: return events.size() == 3)
	succeeds(await ana.files.erase_chunk(Vector3i.ZERO), "erasing")
	await until("the erasure", func() -> bool: return chunks._chunks.get(Vector3i.ZERO) == null)
	equal(await _ray(Vector2(9, 9)), {}, "an erased chunk")
	chunks.focus.position = Vector3(500, 0, 0)
	await until("the unloading", func() -> bool: return chunks.get_child_count() == 0 and chunks.is_ready_at(Vector3(500, 0, 0)))
	chunks.focus.position = Vector3.ONE
	await until("the return", chunks.is_ready_at.bind(Vector3(-5, 1, 5)))
	equal((await ana.enter_map("")).reason, "invalid", "a refused move")
	await until("the chunks again", chunks.is_ready_at.bind(Vector3(-5, 1, 5)))
	ana.enter_map("other")
	check(not chunks.is_ready_at(Vector3(-5, 1, 5)), "the old map's chunk")
	await until("the new map", chunks.is_ready_at.bind(Vector3(-5, 1, 5)))
	equal(await _ray(Vector2(-27, 5)), {}, "the new map's collision")


func test_a_large_chunk_is_built_over_many_frames() -> void:
	var ana: State = await game("ana")
	var heights: Array = range(17 * 17).map(func(i: int) -> float: return 2 + sin(i))
	await ana.files.put_chunk(Vector3i.ZERO, {"heightfield": {"columns": 17, "rows": 17, "heights": heights}})
	var chunks: WorldChunks = _streamer(ana)
	chunks.budget_ms = 0
	var frames: Dictionary = {}
	chunks.child_entered_tree.connect(func(chunk: Node) -> void:
		chunk.child_entered_tree.connect(func(_body: Node) -> void: frames[Engine.get_process_frames()] = true))
	await until("the chunk", chunks.is_ready_at.bind(Vector3.ONE))
	equal([frames.size(), chunks.get_child(0).get_child_count(), chunks.backlog()], [16, 16, 0], "frames and bodies for 512 pillars")


func test_chunks_follow_cells_however_often_they_are_edited() -> void:
	var ana: State = await game("ana")
	var pegs: Dictionary = {}
	for i: int in 256:
		pegs[Vector3i(i % 16 * 2, 0, (i >> 4) * 2)] = {id = 7, solid = true}
	var chunks: WorldChunks = _streamer(ana)
	chunks.budget_ms = 0 # so that each build takes 8 frames
	var builds: Array = []
	chunks.chunk_ready.connect(func(_coord: Vector3i, node: Node3D) -> void:
		if node != null:
			builds.append(node))
	succeeds(await ana.cells.set_tiles(pegs), "building")
	var edits: Array = []
	await until("builds during the digging", func() -> bool:
		edits.append(null)
		ana.cells.set_tiles({Vector3i(1, 5, 1): {id = edits.size()}}, "moss")
		return builds.size() >= 2)
	succeeds(await ana.cells.set_tiles({Vector3i.ZERO: null, Vector3i(2, 1, 0): {solid = true}}), "digging")
	equal((await ana.cells.get_tiles([Vector3i.ZERO, Vector3i(2, 0, 0)])).data["tiles"], [null, {"id": 7, "solid": true}], "the tiles")
	while (await ana.request("stream.status")).data["backlog"] > 0:
		pass
	await until("the last build", func() -> bool: return chunks.backlog() == 0)
	equal(await _ray(Vector2(0.5, 0.5)), {}, "the dug cell")
	check(is_equal_approx((await _ray(Vector2(2.5, 0.5)))["position"].y, 2), "the built cell")
	equal((await ana.cells.set_tiles({Vector3i(1 << 30, 0, 0): null})).reason, "out_of_range", "a cell beyond the map")


func test_chunks_load_while_the_tree_is_paused() -> void:
	var ana: State = await game("ana")
	await ana.files.put_chunk(Vector3i.ZERO, CHUNK)
	get_tree().paused = true
	var chunks: WorldChunks = _streamer(ana)
	await until("the chunk", chunks.is_ready_at.bind(Vector3.ONE))
	check(not chunks.get_child(0).can_process(), "what a game adds to a chunk would run in the pause")
	get_tree().paused = false
	check(not (await _ray(Vector2(9, 9))).is_empty(), "the ground after the pause")


func test_a_transform_is_followed_smoothly() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana, "mod") # who may write the key that it follows
	var mover: Node3D = Node3D.new()
	var copy: Node3D = Node3D.new()
	var sender: WorldTransform = _replicate(mover, ana, "player:pos:{member}", true)
	var follower: WorldTransform = _replicate(copy, bo, "player:pos:" + ana.member_id, false)
	mover.transform = Transform3D(Basis(Vector3.UP, 1), Vector3(1, 2, 3))
	await until("the transform", func() -> bool: return copy.transform.is_equal_approx(mover.transform))
	sender.free()
	await until("the key to go", func() -> bool: return not bo.has_state(follower.key))

	follower.set_process(false) # from here the test is its clock
	follower._process(5.0)
	var seen: Array = []
	for x: int in [11, 21, 31]:
		bo.set_state(follower.key, Transform3D(Basis.IDENTITY, Vector3(x, 2, 3)))
		for i: int in 2:
			follower._process(0.025)
			seen.append(roundi(copy.position.x))
	equal(seen, [1, 1, 6, 11, 16, 21], "positions, a tenth of a second late")
	follower.teleport_distance = 50
	for value: Variant in [Transform3D(Basis.IDENTITY, Vector3(500, 0, 0)), "text", Transform3D(Basis.IDENTITY, Vector3.INF), Transform2D()]:
		bo.set_state(follower.key, value)
	follower._process(0.001)
	equal(copy.position, Vector3(500, 0, 0), "a jump, and then nonsense")

	var sprite: Node2D = Node2D.new()
	_replicate(sprite, bo, follower.key, false)
	bo.set_state(follower.key, Transform2D(0, Vector2(7, 8)))
	await until("a 2D transform", func() -> bool: return sprite.position == Vector2(7, 8))


func _replicate(parent: Node, state: State, key: String, sending: bool) -> WorldTransform:
	var shared: WorldTransform = WorldTransform.new()
	shared.state = state
	shared.key = key
	shared.sending = sending
	parent.add_child(shared)
	add_child(parent)
	return shared


func _streamer(state: State) -> WorldChunks:
	var chunks: WorldChunks = WorldChunks.new()
	chunks.state = state
	chunks.focus = Node3D.new()
	chunks.focus.position = Vector3.ONE
	add_child(chunks.focus)
	add_child(chunks)
	return chunks


func _ray(at: Vector2) -> Dictionary:
	await get_tree().physics_frame
	await get_tree().physics_frame
	var query: PhysicsRayQueryParameters3D = PhysicsRayQueryParameters3D.create(Vector3(at.x, 30, at.y), Vector3(at.x, -5, at.y))
	return get_viewport().find_world_3d().direct_space_state.intersect_ray(query)
