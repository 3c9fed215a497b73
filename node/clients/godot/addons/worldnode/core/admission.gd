extends RefCounted
## Takes a guest to an invite's room. A host reads an invite in a hello, so each takes a connection of its own.

signal _answered(result: WorldResult)

const _Call := preload("call.gd")
const _Connection := preload("connection.gd")
const _Guest := preload("guest.gd")
const _Session := preload("session.gd")

var _session: _Session
## Asks while the game is connected, so that a bad invite leaves the game as it was.
var _probe: _Connection = _Connection.new()


func _init(session: _Session) -> void:
	_session = session
	_probe.opened.connect(_on_opened)
	_probe.closed.connect(_answered.emit)


func poll() -> void:
	_probe.poll()


## Finishes once the invite's room has loaded, and later calls are made there.
func join(invite: String) -> WorldResult:
	if invite.strip_edges() == "":
		return WorldResult.refusal("invalid", "the invite is empty; paste all of it")
	if _session.dialer.running:
		var move: _Call = _session.move(_change_room.bind(invite))
		var arrival: _Call = _session.submit(_Call.new("room.status", PackedByteArray([0xa0])))
		var result: WorldResult = await move.wait()
		if result.ok:
			return await arrival.wait()
		if _session.dialer.running or _session.problem.reason == "not_ready":
			return result
	# Nothing is running, or the host has just turned away the credential that was used last.
	_session.start(invite)
	return await _session.ask("room.status")


func _change_room(invite: String) -> WorldResult:
	var guest: _Guest = _session.dialer.guest
	var why: WorldResult = guest.refusal_to_keep()
	if why != null:
		return why
	_probe.open.call_deferred(guest.api, guest.proof(invite)) # it can end at once, before anything waits
	var result: WorldResult = await _answered
	if result.ok:
		guest.admitted(invite, result.data["guest"])
		if result.data["member"] != _session.policy.gate.member and _session.connection.is_active():
			_session.connection.end(WorldResult.refusal("no_room", "the game is going to another room"))
	return result


func _on_opened(_member: String) -> void:
	var welcome: WorldResult = WorldResult.of(_probe.welcome)
	_probe.close(welcome)
	_answered.emit(welcome)
