extends RefCounted
## The realtime values that the game had when its connection was lost. Each is set again,
## unless its key has since become durable or another member's.

const _Connection := preload("connection.gd")
const _Gate := preload("gate.gd")
const _Mirror := preload("mirror.gd")
const _Policy := preload("policy.gd")

var _connection: _Connection
var _mirror: _Mirror
var _policy: _Policy
var _values: Dictionary[String, Variant] = {}
## The other members that were online.
var _company: Array[String] = []


func _init(connection: _Connection, mirror: _Mirror, policy: _Policy) -> void:
	_connection = connection
	_mirror = mirror
	_policy = policy


## Takes them from what the game sees, leaving out its map's keys if the view is in another.
func remember(with_map: bool) -> void:
	for key: String in _mirror.shown:
		if _is_own(_mirror.shown[key]) and (with_map or _policy.gate.table.scope_of(key) == ""):
			_values[key] = _mirror.shown[key].value
	for member: String in _policy.members:
		if member != _policy.gate.member and _policy.members[member]["online"]:
			_company.append(member)


func forget() -> void:
	_values.clear()
	_company.clear()


## Has the node catch up with the members that it was with, and sets the values again.
func restore() -> void:
	# A node that has restarted has yet to hear what the others wrote.
	if not _company.is_empty() or _values.keys().any(_may_be_taken):
		await _connection.ask("room.synced", {"catch_up": true, "expect": _company})
		await _connection.ask("stream.status") # it is answered after the changes so far
	var withheld: Array[String] = await _withheld()
	for key: String in _values:
		if key not in withheld and (not _mirror.confirmed.has(key) or _is_own(_mirror.confirmed[key])):
			_connection.ask("set", {"key": key, "value": _values[key], "read": "author" if _policy.routes.declares_private(key) else ""})


## Returns the keys that have another member's private value, which the mirror does not show.
func _withheld() -> Array[String]:
	var found: Array[String] = []
	for key: String in _values.keys():
		if _policy.gate.table.row_of(key).has("read") and (await _connection.ask("get", {"key": key})).reason == "forbidden":
			found.append(key)
	return found


func _is_own(entry: _Mirror._Entry) -> bool:
	return entry.channel == _Gate.REALTIME and entry.writer == _policy.gate.member


func _may_be_taken(key: String) -> bool:
	return _policy.gate.is_movable(key) or _policy.gate.member not in key
