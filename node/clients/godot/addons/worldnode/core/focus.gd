extends RefCounted
## The realtime focus. A connection has one, so the node is told of a sphere that encloses those of all who hold one.
## It is told at most once a frame, and of nothing more until it has answered.

const _Session := preload("session.gd")

var _session: _Session
## By the holder's instance id, or 0 for none: the centre in x, y and z, and the radius in w.
var _spheres: Dictionary[int, Vector4] = {}
## The parameters that the node was last sent.
var _told: Dictionary = {}
## Set by a move or a reconnection, which may have dropped the node's focus.
var _is_in_doubt: bool = false
var _is_asking: bool = false


static func _enclosing(a: Vector4, b: Vector4) -> Vector4:
	var apart: float = Vector3(b.x - a.x, b.y - a.y, b.z - a.z).length()
	if apart <= absf(a.w - b.w):
		return a if a.w >= b.w else b
	var radius: float = (apart + a.w + b.w) / 2
	var both: Vector4 = a.lerp(b, (radius - a.w) / apart)
	both.w = radius
	return both


func _init(session: _Session) -> void:
	_session = session
	session.place.map_changing.connect(_on_leaving)
	session.place.room_changing.connect(_on_leaving)
	session.loaded.connect(_on_loaded)


## Returns false, changing nothing, unless these make a sphere. A Vector2 lies on the ground, as it does for the node.
func hold(holder: Object, position: Variant, radius: float) -> bool:
	var centre: Variant = Vector3(position.x, 0, position.y) if position is Vector2 else position
	if centre is not Vector3 or not centre.is_finite() or not is_finite(radius) or radius < 0:
		return false
	_spheres[_id_of(holder)] = Vector4(centre.x, centre.y, centre.z, radius)
	return true


func release(holder: Object) -> void:
	_spheres.erase(_id_of(holder))


func poll() -> void:
	if _is_asking or not _session.is_settled() or not _session.connection.has_room():
		return
	var wanted: Dictionary = _wanted()
	if wanted == _told and (wanted.is_empty() or not _is_in_doubt):
		return
	_told = wanted
	_is_in_doubt = false
	_is_asking = true
	var result: WorldResult = await _session.connection.ask("realtime.focus", wanted)
	_is_asking = false
	if result.reason == "invalid":
		push_error("worldnode: " + result.message)


func _id_of(holder: Object) -> int:
	return holder.get_instance_id() if holder != null else 0


func _wanted() -> Dictionary:
	for id: int in _spheres.keys():
		if id != 0 and not is_instance_id_valid(id):
			_spheres.erase(id)
	if _spheres.is_empty():
		return {}
	var all: Vector4 = _spheres.values().reduce(_enclosing)
	return {"position": Vector3(all.x, all.y, all.z), "radius": all.w}


func _on_leaving(_next: String) -> void:
	_spheres.clear()


func _on_loaded() -> void:
	_is_in_doubt = true
