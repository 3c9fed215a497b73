extends RefCounted
## GameState.entities: the bots and creatures around the focus, such as a WorldChunks keeps.
##
## An entity is {entity, key, value, parent?, position?, chunk?, placed, tier}, with a
## Vector3 position and a Vector3i chunk.

signal registered(entity: Dictionary)
signal updated(entity: Dictionary)
## Its chunk is loaded: make its scene.
signal placed(entity: Dictionary)
signal unplaced(entity: Dictionary)
signal tier_changed(entity: Dictionary)
## The cause is "erased", "replaced", "map", "room" or "disconnected".
signal destroyed(entity: Dictionary, cause: String)

const _Session := preload("../core/session.gd")

var _session: _Session
var _known: Dictionary[int, Dictionary] = {}


func _init(session: _Session) -> void:
	_session = session
	session.notified.connect(_on_notified)
	session.disconnected.connect(_on_disconnected)


func list() -> Array[Dictionary]:
	return _known.values()


## Puts an entity first in line to be active.
func touch(id: int) -> WorldResult:
	return await _session.ask("entity.touch", {"entity": id})


func _on_notified(method: String, params: Dictionary) -> void:
	if not method.begins_with("entity."):
		return
	var id: int = params["entity"]
	var entity: Dictionary = params.merged({"value": _known.get(id, {}).get("value")})
	if params.get("position") is Array:
		entity["position"] = Vector3(params["position"][0], params["position"][1], params["position"][2])
	if params.get("chunk") is Array:
		entity["chunk"] = Vector3i(params["chunk"][0], params["chunk"][1], params["chunk"][2])
	_known[id] = entity
	match method:
		"entity.registered":
			registered.emit(entity)
		"entity.updated":
			updated.emit(entity)
		"entity.placed":
			placed.emit(entity)
		"entity.unplaced":
			unplaced.emit(entity)
		"entity.tier":
			tier_changed.emit(entity)
		"entity.destroyed":
			_known.erase(id)
			destroyed.emit(entity, params["cause"])


## Ids belong to a connection, and the next one registers each entity anew.
func _on_disconnected() -> void:
	var lost: Array[Dictionary] = _known.values()
	_known.clear()
	for entity: Dictionary in lost:
		destroyed.emit(entity, "disconnected")
