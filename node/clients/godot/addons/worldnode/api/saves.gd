extends RefCounted
## GameState.saves: points to go back to. The room itself is stored as it is played.

signal progress(stage: String, done: int, total: int)

const _Requests := preload("../core/requests.gd")
const _Session := preload("../core/session.gd")

var _session: _Session
var _requests: _Requests


func _init(session: _Session, requests: _Requests) -> void:
	_session = session
	_requests = requests
	session.notified.connect(_on_notified)


## Saves the room with every earlier write, replacing a save of that name.
func create(name: String) -> WorldResult:
	return await _requests.ask("save.create", {"name": name, "progress": true})


## Puts the room back for everyone, which needs an admin. With as_new, makes a room and enters it.
func restore(name: String, as_new: bool = false) -> WorldResult:
	return await _requests.ask("save.load", {"name": name, "as_new": as_new, "progress": true})


## The same for a save or an export at a path.
func restore_file(path: String, as_new: bool = false) -> WorldResult:
	return await _requests.ask("save.load", {"path": _session.dialer.system.absolute(path), "as_new": as_new, "progress": true})


func list() -> WorldResult:
	return await _requests.ask("save.list")


func delete(name: String) -> WorldResult:
	return await _requests.ask("save.delete", {"name": name})


func _on_notified(method: String, params: Dictionary) -> void:
	if method == "save.progress":
		progress.emit(params["stage"], params["done"], params["total"])
