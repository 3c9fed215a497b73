extends RefCounted
## A route table, in the rows of room.routes, and how it resolves a key.

const _Mirror := preload("mirror.gd")

var rows: Array = []
var default_role: String = "peer"
var unrouted: String = "realtime"

var _exact: Dictionary[String, Dictionary] = {}
## Longest first.
var _prefixed: Array[Dictionary] = []
var _authors: Array[String] = []
var _scopes: Array[String] = []


func _init(fields: Dictionary) -> void:
	rows = fields["rows"]
	default_role = fields["default_role"]
	unrouted = fields["unrouted"]
	for row: Dictionary in rows:
		if row.has("key"):
			_exact[row["key"]] = row
		else:
			_prefixed.append(row)
	_scopes = prefixes_of("map_scope")
	_authors = prefixes_of("author")
	_prefixed.sort_custom(func(a: Dictionary, b: Dictionary) -> bool: return len(a["prefix"]) > len(b["prefix"]))
	_authors.sort_custom(func(a: String, b: String) -> bool: return len(a) > len(b))


## Returns the row that governs a key, or an empty one.
func row_of(key: String) -> Dictionary:
	return _exact[key] if _exact.has(key) else prefix_row_of(key)


func prefix_row_of(key: String) -> Dictionary:
	for row: Dictionary in _prefixed:
		if key.begins_with(row["prefix"]):
			return row
	return {}


## Returns a map scope that covers the key, or "".
func scope_of(key: String) -> String:
	return _first_prefix(_scopes, key)


## Returns the prefix that the key's owner follows, or "".
func author_prefix_of(key: String) -> String:
	return _first_prefix(_authors, key)


## Returns each prefix once, as "map_scope" or "author" names it in the rows, in their order.
func prefixes_of(column: String) -> Array[String]:
	var found: Array[String] = []
	for row: Dictionary in rows:
		for prefix: String in row[column] if row[column] is Array else [row[column]]:
			if prefix != "" and prefix not in found:
				found.append(prefix)
	return found


## Returns the five columns that every row has, with a Channel. A row for one key has that as its prefix too.
func plain_rows() -> Array[Dictionary]:
	var plain: Array[Dictionary] = []
	for row: Dictionary in rows:
		plain.append({
			"prefix": row.get("prefix", row.get("key")), "channel": _Mirror.CHANNELS.find(row["channel"]),
			"role": row["role"], "map_scope": row["map_scope"], "author": row["author"].duplicate(),
		})
		if row.has("key"):
			plain.back()["key"] = row["key"]
	return plain


func to_toml() -> String:
	var lines: PackedStringArray = ["default_role = " + JSON.stringify(default_role), "unrouted = " + JSON.stringify(unrouted)]
	for row: Dictionary in rows:
		lines.append("[[route]]")
		for column: String in row:
			lines.append("%s = %s" % [column, JSON.stringify(row[column])])
	return "\n".join(lines) + "\n"


func _first_prefix(prefixes: Array[String], key: String) -> String:
	for prefix: String in prefixes:
		if key.begins_with(prefix):
			return prefix
	return ""
