extends RefCounted
## GameState.collision: the node's answers about the map, loaded in the scene or not.
##
## A body is a sphere, or an upright capsule if its height is more than twice its radius.
## In a result's data, point, normal and position are Vector3.

const _Session := preload("../core/session.gd")

var _session: _Session


func _init(session: _Session) -> void:
	_session = session


func point(at: Vector3) -> WorldResult:
	return await _ask("point", {"at": at})


func overlap(at: Vector3, radius: float, height: float = 0.0) -> WorldResult:
	return await _ask("overlap", {"at": at, "radius": radius, "height": height})


func raycast(from: Vector3, to: Vector3) -> WorldResult:
	return await _ask("raycast", {"from": from, "to": to})


func sweep(from: Vector3, to: Vector3, radius: float, height: float = 0.0) -> WorldResult:
	return await _ask("sweep", {"from": from, "to": to, "radius": radius, "height": height})


## step is the highest ledge that the body walks up. -1 leaves the node's: a capsule's radius, up to 0.35 m.
func slide(from: Vector3, to: Vector3, radius: float, height: float = 0.0, step: float = -1.0) -> WorldResult:
	var params: Dictionary = {"from": from, "to": to, "radius": radius, "height": height}
	if step != -1.0:
		params["step"] = step
	return await _ask("slide", params)


## Asks many {kind, …} at one instant. Its data has results.
func query(queries: Array) -> WorldResult:
	return await _ask("query", {"queries": queries})


func _ask(kind: String, params: Dictionary) -> WorldResult:
	var result: WorldResult = await _session.ask("collision." + kind, params)
	for answer: Dictionary in result.data.get("results", [result.data]):
		for field: String in ["point", "normal", "position"]:
			if answer.get(field) is Array:
				answer[field] = Vector3(answer[field][0], answer[field][1], answer[field][2])
	return result
