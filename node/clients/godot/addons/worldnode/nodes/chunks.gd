class_name WorldChunks
extends Node3D
## Keeps the map's chunks around [member focus] in the scene, as StaticBody3D collision.
##
## A game has one, since a connection has one focus. An edited chunk stays until its
## replacement is whole, so that nothing falls through in between. It streams while the tree is paused too.

## The chunk's collision is in the scene. The node is null for an unwritten chunk.
signal chunk_ready(coord: Vector3i, node: Node3D)
signal chunk_removed(coord: Vector3i)
## It could not be had, and will be tried again.
signal chunk_failed(coord: Vector3i, message: String)

const _State := preload("../game_state.gd")
const _Builder := preload("chunk_builder.gd")

const _CHUNKS_PER_FRAME: int = 2
const _MAX_BACKLOG: int = 8

## What to stream around. Without one it is the current camera.
@export var focus: Node3D
## The radius of collision, in chunks.
@export_range(0, 16) var near: int = 1
## The radius within which entities are placed, if it is more than [member near].
@export_range(0, 64) var far: int = 1
## Caps both radii along y.
@export_range(0, 64) var vertical: int = 1
## Positions further than this from [member focus], in global space, come only twice a second. 0 sets no realtime focus.
@export_range(0.0, 1000.0, 1.0, "or_greater", "suffix:m") var realtime_radius: float = 0.0
## Building stops for the frame once it has taken this long.
@export_range(0.1, 16.0, 0.1, "suffix:ms") var budget_ms: float = 2.0
@export_flags_3d_physics var collision_layer: int = 1
## Draws the collision shapes, for a game that has no meshes of its own yet.
@export var visible_meshes: bool = false
@export var material: Material

## The GameState autoload, unless another is given before this enters the tree.
var state: _State

## Every chunk that is ready; an unwritten one has null.
var _chunks: Dictionary[Vector3i, Node3D] = {}
var _jobs: Dictionary[Vector3i, _Job] = {}
var _size: int = 0
## Chunks from before a reconnection, which the node has not announced again.
var _stale: Dictionary[Vector3i, bool] = {}
var _trash: Array[Node3D] = []


class _Job:
	## Null while the shapes are being fetched.
	var builder: _Builder
	var node: Node3D
	## The latest edit that has come meanwhile. It waits, or a chunk that is dug often would never be whole.
	var next: Dictionary


func _enter_tree() -> void:
	if state == null:
		state = get_node("/root/GameState")
	state.notified.connect(_on_notified)
	state.disconnected.connect(_on_disconnected)
	state.map_changing.connect(_on_leaving)
	state.room_changing.connect(_on_leaving)
	get_tree().process_frame.connect(_on_frame)


func _exit_tree() -> void:
	state.notified.disconnect(_on_notified)
	state.disconnected.disconnect(_on_disconnected)
	state.map_changing.disconnect(_on_leaving)
	state.room_changing.disconnect(_on_leaving)
	get_tree().process_frame.disconnect(_on_frame)
	state.unfocus_realtime(self)
	_on_leaving("")


func _notification(what: int) -> void:
	if what == NOTIFICATION_DISABLED and state != null:
		state.unfocus_realtime(self)


func _process(_delta: float) -> void:
	_stream()


## Whether the collision at a global point is in the scene, or known to be none. Hold a body still until it is.
func is_ready_at(point: Vector3) -> bool:
	return _chunks.has(_coord_of(to_local(point)))


## Returns how many chunks have come and are not built yet.
func backlog() -> int:
	return _jobs.size()


## A loading screen may pause the tree until the ground is there. PROCESS_MODE_ALWAYS would
## not do, since whatever a game adds to a chunk's node would inherit it and run in the pause.
func _on_frame() -> void:
	if get_tree().paused and not can_process() and is_processing() and process_mode != Node.PROCESS_MODE_DISABLED:
		_stream()


func _stream() -> void:
	var followed: Node3D = focus if is_instance_valid(focus) else get_viewport().get_camera_3d()
	var is_following: bool = followed != null and followed.is_inside_tree()
	if is_following and realtime_radius > 0:
		state.focus_realtime(followed.global_position, realtime_radius, self)
	else:
		state.unfocus_realtime(self)
	if is_following and _jobs.size() < _MAX_BACKLOG:
		state.notify("stream.focus", {
			"position": to_local(followed.global_position), "near": near, "far": maxi(far, near),
			"vertical": vertical, "payload": "binary", "per_tick": _CHUNKS_PER_FRAME,
		})
		_drop_stale(to_local(followed.global_position))
	var deadline: int = Time.get_ticks_usec() + int(budget_ms * 1000)
	while _step() and Time.get_ticks_usec() < deadline:
		pass


func _coord_of(point: Vector3) -> Vector3i:
	var size: int = _size
	if size == 0:
		var manifest: Variant = state.get_state("world:chunks:manifest")
		var stated: Variant = manifest.get("chunk_size") if manifest is Dictionary else null
		size = int(stated) if (stated is int or stated is float) and stated >= 1 else 32
	return Vector3i((point / size).floor())


## Builds or frees one body, and returns whether there was any to.
func _step() -> bool:
	for coord: Vector3i in _jobs:
		var job: _Job = _jobs[coord]
		if job.builder == null:
			continue
		if not job.builder.is_done():
			job.node.add_child(job.builder.next_body())
		if job.builder.is_done():
			_jobs.erase(coord)
			if not job.next.is_empty():
				_begin(coord, job.next["collision"])
			_publish(coord, job.node)
		return true
	if _trash.is_empty():
		return false
	var doomed: Node3D = _trash.back()
	if doomed.get_child_count() > 0:
		doomed.get_child(-1).free()
	else:
		_trash.pop_back().free()
	return true


func _on_notified(method: String, params: Dictionary) -> void:
	if not method.begins_with("chunk."):
		return
	var coord: Vector3i = Vector3i(params["coord"][0], params["coord"][1], params["coord"][2])
	if method == "chunk.failed":
		chunk_failed.emit(coord, params["message"])
		return
	if params.get("replaced", false) and params.has("collision") and _jobs.has(coord) and _jobs[coord].builder != null:
		_jobs[coord].next = params
		return
	_cancel(coord)
	_stale.erase(coord)
	if method == "chunk.unloaded" or params["tier"] == "far":
		_remove(coord)
	elif not params.has("cid"):
		_publish(coord, null)
	else:
		_begin(coord, params.get("collision", PackedByteArray()))


func _begin(coord: Vector3i, shapes: PackedByteArray) -> void:
	var job: _Job = _Job.new()
	_jobs[coord] = job
	while shapes.is_empty(): # they were too large for a notification
		var result: WorldResult = await state.files.get_collision(coord)
		if not result.ok and _jobs.get(coord) == job:
			chunk_failed.emit(coord, result.message)
			await get_tree().create_timer(2.0).timeout
		if _jobs.get(coord) != job:
			return
		shapes = result.data.get("bytes", shapes)
	var builder: _Builder = _Builder.new()
	if not builder.read(shapes):
		_jobs.erase(coord)
		push_error("worldnode: the shapes of chunk %s cannot be read; use a binary and an addon of the same release" % coord)
		return
	builder.layer = collision_layer
	builder.draws = visible_meshes
	builder.material = material
	_size = builder.size
	job.builder = builder
	job.node = Node3D.new()
	job.node.position = coord * builder.size
	add_child(job.node)


func _publish(coord: Vector3i, node: Node3D) -> void:
	_discard(_chunks.get(coord))
	_chunks[coord] = node
	chunk_ready.emit(coord, node)


func _cancel(coord: Vector3i) -> void:
	if _jobs.has(coord):
		_discard(_jobs[coord].node)
		_jobs.erase(coord)


func _remove(coord: Vector3i) -> void:
	if _chunks.has(coord):
		_discard(_chunks[coord])
		_chunks.erase(coord)
		chunk_removed.emit(coord)


## A disabled body leaves the physics world at once, and can be freed at leisure.
func _discard(node: Node3D) -> void:
	if node != null:
		node.process_mode = Node.PROCESS_MODE_DISABLED
		node.hide()
		_trash.append(node)


func _on_leaving(_next: String) -> void:
	state.request("stream.stop") # so that the chunks come again even if the move fails
	for coord: Vector3i in _jobs.keys():
		_cancel(coord)
	for coord: Vector3i in _chunks.keys():
		_remove(coord)
	_size = 0
	_stale.clear()


## The ground stays while the node is away.
func _on_disconnected() -> void:
	for coord: Vector3i in _chunks.keys() + _jobs.keys():
		_stale[coord] = true


func _drop_stale(centre: Vector3) -> void:
	for coord: Vector3i in _stale.keys():
		var away: Vector3i = (coord - _coord_of(centre)).abs()
		if state.is_online() and (maxi(away.x, away.z) > near or away.y > mini(near, vertical)):
			_stale.erase(coord)
			_cancel(coord)
			_remove(coord)
