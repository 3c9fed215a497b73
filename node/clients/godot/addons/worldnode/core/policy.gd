extends RefCounted
## Keeps the gate's table, members and simulators current, and the game's routes installed.

signal members_changed
signal routes_disagree(problems: PackedStringArray)

const _Connection := preload("connection.gd")
const _DefaultRoutes := preload("default_routes.gd")
const _Gate := preload("gate.gd")
const _Routes := preload("routes.gd")
const _Table := preload("table.gd")

var gate: _Gate = _Gate.new()
var routes: _Routes = _Routes.new()
## The rows of member.list, by id.
var members: Dictionary[String, Dictionary] = {}
var room_name: String = ""

var _connection: _Connection
var _reported: PackedStringArray = []


func _init(connection: _Connection) -> void:
	_connection = connection


## Returns the table of a room that this game creates.
func new_table() -> _Table:
	return routes.overlay(_Table.new(_DefaultRoutes.TABLE))


## Leaves it to the node to judge the writes meant for a room that has not loaded.
func assume_new_room() -> void:
	gate.role = "owner"
	members.clear()
	gate.table = new_table()


## Has the gate go by the game's routes ahead of the node, where they are going to be installed.
func assume_routes() -> void:
	if _administers():
		gate.table = routes.overlay(gate.table)


func refresh(in_room: bool) -> void:
	if not in_room:
		members.clear()
		room_name = ""
		return
	var status: WorldResult = await _connection.ask("room.status")
	room_name = str(status.data.get("name", room_name))
	await refresh_members()
	await install()


func refresh_members() -> void:
	var result: WorldResult = await _connection.ask("member.list")
	if result.ok:
		members.clear()
		for row: Dictionary in result.data["members"]:
			row.erase("storage") # which would go stale
			members[row["member"]] = row
		gate.role = members.get(gate.member, {}).get("role", gate.role)
		members_changed.emit()


## Lays the game's routes over the room's table if this member may, and reports what still differs.
func install() -> WorldResult:
	var result: WorldResult = await _read_table()
	if not result.ok:
		return result
	if _administers() and not routes.disagreements(gate.table).is_empty():
		gate.table = routes.overlay(gate.table)
		result = await _connection.ask("room.set_routes", {"routes": gate.table.to_toml()})
		await _read_table()
	var problems: PackedStringArray = routes.disagreements(gate.table)
	if not result.ok:
		problems.insert(0, result.message)
	_report(problems)
	if result.ok and not problems.is_empty():
		return WorldResult.refusal("forbidden", "only an admin can change this room's routes, and " + "; ".join(problems))
	return result


func on_notified(method: String, params: Dictionary) -> void:
	match method:
		"room.changing":
			gate.room_simulator = ""
			gate.map_simulator = ""
			_reported = []
		"map.changing":
			gate.map_simulator = ""
		"authority.changed":
			if params["map"] == "":
				gate.room_simulator = params["simulator"]
			else:
				gate.map_simulator = params["simulator"]
		"routes.changed":
			_follow_table()
		"role.changed", "peer.joined", "peer.left":
			var row: Dictionary = members.get(params["member"], {})
			if method == "role.changed":
				row["role"] = params["role"]
				if params["member"] == gate.member:
					gate.role = params["role"]
			refresh_members()


## Another admin's change is reported and not undone, or two games could undo each other for ever.
func _follow_table() -> void:
	var result: WorldResult = await _read_table()
	if result.ok:
		_report(routes.disagreements(gate.table))


func _read_table() -> WorldResult:
	var result: WorldResult = await _connection.ask("room.routes")
	if result.ok:
		gate.table = _Table.new(result.data)
		gate.authority_role = result.data["authority_role"]
	return result


func _administers() -> bool:
	return _Gate.rank(gate.role) >= _Gate.rank("admin")


func _report(problems: PackedStringArray) -> void:
	if problems != _reported and not problems.is_empty():
		push_warning("worldnode: the room's routes stand, and differ from this game's: " + "; ".join(problems))
		routes_disagree.emit(problems)
	_reported = problems
