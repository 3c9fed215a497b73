extends RefCounted
## GameState.members: who is in the room, and moderating them.

signal joined(member: String)
signal left(member: String)
signal role_changed(member: String, role: String)
## [method list] has been read again.
signal changed

const _Requests := preload("../core/requests.gd")
const _Session := preload("../core/session.gd")

var _session: _Session
var _requests: _Requests


func _init(session: _Session, requests: _Requests) -> void:
	_session = session
	_requests = requests
	session.notified.connect(_on_notified)
	session.policy.members_changed.connect(changed.emit)


## Returns {member, name, role, online, host} for each member, by rank. A retired one has replaced_by too.
func list() -> Array[Dictionary]:
	var rows: Array[Dictionary] = _session.policy.members.values()
	return rows.duplicate(true)


## Returns "" for a stranger, and for everyone until the room has loaded.
func role_of(member: String) -> String:
	return _session.policy.members.get(member, {}).get("role", "")


## Returns the member's display name, or else the end of its id.
func name_of(member: String) -> String:
	var name: String = str(_session.policy.members.get(member, {}).get("name", ""))
	return name if name != "" else member.right(6)


## Its data has the bytes that count against each member's quota, by the member's id.
func storage() -> WorldResult:
	var result: WorldResult = await _requests.ask("member.list", {})
	if result.ok:
		var rows: Array = result.data["members"]
		result.data = {}
		for row: Dictionary in rows:
			result.data[row["member"]] = row["storage"]
	return result


func set_own_name(name: String) -> WorldResult:
	return await _change("node.set_name", {"name": name})


func set_role(member: String, role: String) -> WorldResult:
	return await _change("member.set_role", {"member": member, "role": role})


func ban(member: String) -> WorldResult:
	return await _change("member.ban", {"member": member})


func unban(member: String) -> WorldResult:
	return await _change("member.unban", {"member": member})


## For a lost identity: with gets the member's role and the keys that it owns, and the member is retired.
## Its data has moved, overwritten, skipped and keys. If it is cut short, call it again.
func replace(member: String, with: String) -> WorldResult:
	return await _change("member.replace", {"member": member, "with": with})


## Takes back what the member has written in the last since_s seconds.
func undo(member: String, since_s: int) -> WorldResult:
	return await _requests.ask("member.undo", {"member": member, "since_s": since_s})


func _change(method: String, params: Dictionary) -> WorldResult:
	var result: WorldResult = await _requests.ask(method, params)
	await _session.policy.refresh_members()
	return result


func _on_notified(method: String, params: Dictionary) -> void:
	match method:
		"peer.joined":
			joined.emit(params["member"])
		"peer.left":
			left.emit(params["member"])
		"role.changed":
			role_changed.emit(params["member"], params["role"])
