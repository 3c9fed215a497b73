extends RefCounted
## The routes that the game has declared, and what they make of a room's table.

const _Gate := preload("gate.gd")
const _Mirror := preload("mirror.gd")
const _Table := preload("table.gd")

const COLUMNS: Dictionary = {
	"channel": TYPE_STRING, "role": TYPE_STRING, "map_scope": TYPE_STRING, "author": TYPE_ARRAY,
	"on_leave": TYPE_STRING, "promotable": TYPE_BOOL, "authority": TYPE_BOOL, "entity_positions": TYPE_STRING,
	"personal": TYPE_BOOL, "read": TYPE_STRING,
}
const UNSET: Dictionary = {"on_leave": "drop", "promotable": false, "authority": false, "entity_positions": "", "personal": false, "read": "all"}

## "" leaves the room's own.
var default_role: String = ""
## It rises with each declaration that is new.
var revision: int = 0

var _declared: Dictionary[String, Dictionary] = {}
## The declarations as rows of their own, or null until they are needed.
var _lookup: _Table
var _has_private: bool = false


## Takes a Channel, [channel, role] or a Dictionary of columns. Returns what is wrong, or "".
func declare(pattern: String, rule: Variant) -> String:
	var given: Dictionary = {"channel": rule}
	if rule is Dictionary:
		given = rule
	elif rule is Array and rule.size() in [1, 2]:
		given = {"channel": rule[0], "role": rule[1] if rule.size() == 2 else ""}
	var columns: Dictionary = {}
	for column: Variant in given:
		var value: Variant = given[column]
		if str(column) == "channel" and value is int and value >= 0 and value < _Mirror.CHANNELS.size():
			value = _Mirror.CHANNELS[value]
		if value is StringName:
			value = str(value)
		if typeof(value) != COLUMNS.get(str(column), -1):
			return "%s cannot be %s; the columns are %s" % [column, var_to_str(value), ", ".join(COLUMNS.keys())]
		columns[str(column)] = value
	if pattern.trim_suffix("*") == "" or "*" in pattern.trim_suffix("*"):
		return "a pattern is a key, or the start of one and then *"
	if columns.get("channel", "") not in _Mirror.CHANNELS:
		return "it needs a GameState.Channel"
	if columns.get("read", "all") not in ["all", "author"]:
		return "read is \"author\" or \"all\""
	if columns.get("role", "") == "":
		columns.erase("role")
	elif _Gate.rank(columns["role"]) < 0:
		return "the roles are " + ", ".join(_Gate.ROLES)
	else:
		columns["role"] = _Gate.ROLES[_Gate.rank(columns["role"])]
	if columns != _declared.get(pattern, {}):
		_declared[pattern] = columns
		_lookup = null
		_has_private = _has_private or columns.get("read", "all") == "author"
		revision += 1
	return ""


## Whether the game has declared that a key is stored. As in [method overlay], a narrower row of the table stands.
func declares_stored(key: String, table: _Table) -> bool:
	var declared: Dictionary = _declared_row(key)
	if declared.get("channel", "realtime") == "realtime":
		return false
	var row: Dictionary = table.row_of(key)
	return declared.has("key") or not row.has("key") and len(row.get("prefix", "")) <= len(declared["prefix"])


## Whether the game has declared that a key is private. No row of the room's table overrides that.
func declares_private(key: String) -> bool:
	return _has_private and _declared_row(key).get("read", "all") == "author"


## Returns a sentence for each declaration that the table does not honour.
func disagreements(table: _Table) -> PackedStringArray:
	var found: PackedStringArray = []
	if default_role != "" and default_role != table.default_role:
		found.append("default_write_role is %s here and %s in the room" % [default_role, table.default_role])
	for pattern: String in _declared:
		var row: Dictionary = _governing(table, pattern)
		if row.is_empty():
			var is_stored: bool = _declared[pattern]["channel"] != "realtime" and table.unrouted != "reject"
			found.append("%s has no route in the room%s" % [pattern, ", though this game's writes of it are stored" if is_stored else ""])
			continue
		for column: String in _declared[pattern]:
			var theirs: Variant = row.get(column, UNSET.get(column))
			if theirs != _declared[pattern][column]:
				found.append("the %s of %s is %s here and %s in the room" % [column, pattern, var_to_str(_declared[pattern][column]), var_to_str(theirs)])
	return found


func overlay(table: _Table) -> _Table:
	var rows: Dictionary[String, Dictionary] = {}
	for row: Dictionary in table.rows:
		rows[row["key"] if row.has("key") else row["prefix"] + "*"] = row
	var fields: Dictionary = {"default_role": default_role if default_role != "" else table.default_role, "unrouted": table.unrouted}
	# A row takes its scope and owners from the wider ones, so those go in first.
	var patterns: Array[String] = _declared.keys()
	patterns.sort_custom(func(a: String, b: String) -> bool: return len(a.trim_suffix("*")) < len(b.trim_suffix("*")))
	var wider: _Table = table
	for pattern: String in patterns:
		rows[pattern] = _row(wider, pattern, rows.get(pattern, {}))
		if _declared[pattern].has("map_scope") or _declared[pattern].has("author"):
			wider = _Table.new(fields.merged({"rows": rows.values()}))
	return _Table.new(fields.merged({"rows": rows.values()}))


func _declared_row(key: String) -> Dictionary:
	if _lookup == null:
		_lookup = _Table.new({"default_role": "", "unrouted": "", "rows": _declared.keys().map(_bare_row)})
	return _lookup.row_of(key)


func _bare_row(pattern: String) -> Dictionary:
	var row: Dictionary = {"channel": _declared[pattern]["channel"], "read": _declared[pattern].get("read", "all"), "map_scope": "", "author": []}
	row["prefix" if pattern.ends_with("*") else "key"] = pattern.trim_suffix("*")
	return row


func _governing(table: _Table, pattern: String) -> Dictionary:
	return table.prefix_row_of(pattern.trim_suffix("*")) if pattern.ends_with("*") else table.row_of(pattern)


func _row(table: _Table, pattern: String, existing: Dictionary) -> Dictionary:
	var start: String = pattern.trim_suffix("*")
	var columns: Dictionary = _declared[pattern]
	var row: Dictionary = existing.duplicate()
	if row.is_empty():
		var author: String = table.author_prefix_of(start)
		row["prefix" if pattern.ends_with("*") else "key"] = start
		row["role"] = _governing(table, pattern).get("role", "")
		row["map_scope"] = table.scope_of(start)
		row["author"] = [] if author == "" else [author]
	if row.get("channel", "") != columns["channel"]:
		row.erase("promotable")
		if columns["channel"] == "durable":
			row.erase("on_leave")
		elif columns["channel"] == "realtime" and columns.get("role", row["role"]) != "read-only":
			row["promotable"] = true
	row.merge(columns, true)
	for column: String in UNSET:
		if row.has(column) and row[column] == UNSET[column]:
			row.erase(column)
	return row
