extends RefCounted
## Where the game has been told that it is. The game leaves a place in two steps: it is
## warned, and may still read and write there; then the place's keys go.

signal room_changing(room: String)
signal map_changing(map: String)

const _Gate := preload("gate.gd")
const _Mirror := preload("mirror.gd")

## The room's id, or "" until it has loaded.
var room: String = ""
var map: String = "default"
var is_loaded: bool = false
## The room that the game was last warned of, until it has arrived somewhere.
var next_room: String = ""

var _mirror: _Mirror
var _gate: _Gate
var _next_map: String = ""
## Whether the game needs no warning of the room that comes next.
var _expects_room: bool = true
## Set while the game is warned of a move that the node has made already.
var _room_has_gone: bool = false
var _map_has_gone: bool = false
## How many warnings are being given, since a listener can cause another.
var _warnings: int = 0


func _init(mirror: _Mirror, gate: _Gate) -> void:
	_mirror = mirror
	_gate = gate


func map_scoped_keys() -> Array[String]:
	var keys: Array[String] = _mirror.shown.keys()
	return keys.filter(func(key: String) -> bool: return _gate.table.scope_of(key) != "")


## Whether a write made now is meant for a place that it can no longer reach.
func is_too_late(key: String) -> bool:
	return _room_has_gone or _map_has_gone and _gate.table.scope_of(key) != ""


## The same for the keys under a prefix.
func is_too_late_under(prefix: String) -> bool:
	var reaches: Callable = func(scope: String) -> bool: return scope.begins_with(prefix)
	return is_too_late(prefix) or _map_has_gone and _gate.table.prefixes_of("map_scope").any(reaches)


## Returns false, with no warning, if the game is being warned of that map.
func warn_of_map(next: String) -> bool:
	if next == _next_map:
		return false
	_next_map = next
	_warn(map_changing, next)
	_next_map = ""
	return true


func switch_map(next: String) -> void:
	map = next
	_mirror.forget(map_scoped_keys(), false)


func warn_of_room(next: String) -> void:
	next_room = next
	_expects_room = true
	is_loaded = false
	_warn(room_changing, next)


## Warns that the copy is about to be emptied, unless it is a listener to a warning that empties it.
func warn_of_reset() -> void:
	if _warnings == 0:
		_warn(room_changing, "")
		warn_of_map(map)


func leave_room() -> void:
	room = ""
	_mirror.forget(_mirror.shown.keys(), false)


## Brings the game to the room that the node's view is in.
func arrive_in_room(actual: String) -> void:
	if actual != room and not _expects_room:
		_room_has_gone = true
		warn_of_room(actual)
		_room_has_gone = false
		leave_room()
	_expects_room = false
	next_room = ""
	room = actual


func arrive_in_map(actual: String) -> void:
	var known: String = map
	_map_has_gone = true
	var warned: bool = actual != map and warn_of_map(actual)
	_map_has_gone = false
	if warned and map == known: # or a listener has entered yet another
		switch_map(actual)


func _warn(warning: Signal, next: String) -> void:
	_warnings += 1
	warning.emit(next)
	_warnings -= 1
