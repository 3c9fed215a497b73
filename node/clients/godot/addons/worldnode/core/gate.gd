extends RefCounted
## The node's rule for who may write what, run on the local copy of the room's table
## and members. It only spares the game a wait: the node judges every write again.

const _DefaultRoutes := preload("default_routes.gd")
const _Mirror := preload("mirror.gd")
const _Table := preload("table.gd")

const ROLES: Array[String] = ["read-only", "peer", "mod", "admin", "owner"]
const REALTIME: int = 0
const DURABLE: int = 1
const MAX_KEY_BYTES: int = 512
## A member's id is a fixed header and 32 bytes of key, in base 58, whose digits sort as text does.
## These are the ids of the lowest key and of the highest.
const FIRST_ID: String = "12D3KooW9pNAk8aiBuGVQtWRdbkLmo5qVL3e2h5UxbN2Nz9ttwiw"
const LAST_ID: String = "12D3KooWT3gYEvLJyx1FyyHqrmvdy1tMjpgxmu9aSeKMEuafQtyC"
const BASE_58: String = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"

var table: _Table = _Table.new(_DefaultRoutes.TABLE)
var authority_role: String = "peer"
var member: String = ""
## This member's role. Until a room has said, the gate is as open as it can be.
var role: String = "owner"
## The simulator of the view's map, and of the room.
var map_simulator: String = ""
var room_simulator: String = ""


## Banned members and unknown roles have -1.
static func rank(name: String) -> int:
	return ROLES.find(name.strip_edges().to_lower())


static func is_member_id(text: String) -> bool:
	return text.length() == FIRST_ID.length() and text >= FIRST_ID and text <= LAST_ID and text.lstrip(BASE_58) == ""


## Returns the channel of a write to a key that now holds current, which may be null.
func channel_for(key: String, current: _Mirror._Entry) -> int:
	var row: Dictionary = table.row_of(key)
	return current.channel if current != null and _movable(row) else _channel(row)


func is_movable(key: String) -> bool:
	return _movable(table.row_of(key))


## Returns the lowest role that may write the key on a channel, authorship aside.
func need(key: String, channel: int) -> String:
	return ROLES[_need(table.row_of(key), channel)]


## Returns why the write is refused, or null.
func check(key: String, channel: int) -> WorldResult:
	if key == "":
		return WorldResult.refusal("invalid", "the key is empty")
	if key.to_utf8_buffer().size() > MAX_KEY_BYTES:
		return _refuse("too_large", key, "is longer than %d bytes; use a shorter key" % MAX_KEY_BYTES)
	var row: Dictionary = table.row_of(key)
	if row.is_empty() and table.unrouted == "reject":
		return _refuse("forbidden", key, "matches no route, and this room rejects unrouted keys; add a route for it")
	if channel == DURABLE and _channel(row) == REALTIME and not _movable(row):
		return _refuse("invalid", key, "cannot be stored, because its route in this room is realtime; an admin can make that durable or promotable")
	var prefix: String = table.author_prefix_of(key)
	var author: String = key.substr(prefix.length()).get_slice(":", 0)
	if prefix != "" and author == "":
		return _refuse("invalid", key, "needs its owner's member id after \"%s\"" % prefix)
	var needed: int = _need(row, channel)
	var simulator: String = map_simulator if table.scope_of(key) != "" else room_simulator
	if row.get("authority", false) and simulator == member:
		needed = mini(needed, rank(authority_role))
	if rank(role) < needed:
		return _refuse("banned" if role == "banned" else "forbidden", key, "needs the role %s, and yours is %s" % [ROLES[needed], role])
	if prefix != "" and author != member and rank(role) < rank("mod"):
		return _refuse("forbidden", key, "belongs to another member; only its owner or a mod may write it")
	var person: String = key.trim_prefix(row["prefix"]).get_slice(":", 0) if row.get("personal", false) else ""
	# A map's simulator may write the keys of the members in that map. Only the node knows who those are.
	var overrides: bool = rank(role) >= rank("mod") or member in [map_simulator, room_simulator] and rank(role) >= rank(authority_role)
	if person != member and not overrides and is_member_id(person):
		return _refuse("forbidden", key, "belongs to another member; only that member, the simulator or a mod may write it")
	return null


func _channel(row: Dictionary) -> int:
	return _Mirror.CHANNELS.find(row.get("channel", "realtime"))


func _movable(row: Dictionary) -> bool:
	return row.is_empty() or _channel(row) == DURABLE or row.get("promotable", false)


func _need(row: Dictionary, channel: int) -> int:
	var needed: int = rank(row.get("role", ""))
	if channel == REALTIME and _channel(row) == REALTIME:
		return maxi(needed, 0)
	return maxi(needed if needed >= 0 else rank(table.default_role), rank("peer"))


func _refuse(reason: String, key: String, complaint: String) -> WorldResult:
	return WorldResult.refusal(reason, "\"%s\" %s" % [key.left(80).c_escape(), complaint])
