extends RefCounted
## GameState.authority: whose game runs the bots, and who holds which name.

## The map is "" for the room's own leaders.
signal changed(map: String, member: String, simulator: String)
## This game should start or stop running its map's bots.
signal simulating_changed(simulating: bool)
## The holder is "" once the name is free.
signal claim_changed(name: String, holder: String)

const _Session := preload("../core/session.gd")

## The authority of the current map, or "".
var member: String = ""
## Whether this game is the current map's simulator.
var is_simulator: bool = false
var is_room_simulator: bool:
	get:
		return _session.is_settled() and _session.policy.gate.room_simulator == _session.policy.gate.member
## The room's simulator, or "" if it has none, the game is moving or the node is away.
var room_simulator: String:
	get:
		return _session.policy.gate.room_simulator if _session.is_settled() else ""
## The lowest role that may be elected.
var required_role: String:
	get:
		return _session.policy.gate.authority_role

var _session: _Session
## The map and the holder of each name that is held.
var _claims: Dictionary[String, Array] = {}


func _init(session: _Session) -> void:
	_session = session
	session.notified.connect(_on_notified)
	session.place.map_changing.connect(_set_simulating.bind(false).unbind(1))
	session.place.room_changing.connect(_set_simulating.bind(false).unbind(1))
	session.disconnected.connect(_set_simulating.bind(false))
	session.disconnected.connect(_forget.bind(true))
	session.loaded.connect(_update_simulating)


## Fails as "taken" if another game has the name. A lost connection frees it.
func claim(name: String) -> WorldResult:
	return await _session.ask("claim", {"name": name})


func release(name: String) -> WorldResult:
	return await _session.ask("release", {"name": name})


func holder_of(name: String) -> String:
	return _claims[name][1] if _claims.has(name) else ""


## Its data has time_ms, which every member agrees on.
func clock() -> WorldResult:
	return await _session.ask("room.clock")


func _on_notified(method: String, params: Dictionary) -> void:
	if method in ["room.changing", "map.changing"]:
		_forget(method == "room.changing")
	if method not in ["authority.changed", "claim.changed"] or params["map"] not in ["", _session.place.map]:
		return
	if method == "authority.changed":
		if params["map"] != "":
			member = params["member"]
		changed.emit(params["map"], params["member"], params["simulator"])
		_update_simulating()
		return
	var name: String = str(params["name"])
	_claims[name] = [params["map"], params["holder"]]
	if params["holder"] == "":
		_claims.erase(name)
	claim_changed.emit(name, params["holder"])


func _forget(whole_room: bool) -> void:
	member = ""
	for name: String in _claims.keys():
		if _claims.has(name) and (whole_room or _claims[name][0] != ""):
			_claims.erase(name)
			claim_changed.emit(name, "")


func _update_simulating() -> void:
	_set_simulating(_session.policy.gate.map_simulator == _session.policy.gate.member)


func _set_simulating(simulating: bool) -> void:
	if simulating != is_simulator:
		is_simulator = simulating
		simulating_changed.emit(simulating)
