extends Node
## The GameState autoload: a room's keys, shared with every member and stored by each.
##
## Reads and writes are synchronous, on a local copy. Whatever returns a [WorldResult]
## may be awaited or not, and always finishes. Use it from the main thread only.

## A key has a new value, which is null for an erase, or has been promoted or demoted.
signal state_changed(key: String, value: Variant, channel: Channel)
## A key's lifetime has ended. It follows the [signal state_changed] that erases the key.
signal state_expired(key: String)
## This player's durable write has lost to one that another member made without having seen it. The value is the one that lost.
signal write_overwritten(key: String, value: Variant, by: String)
## A write was refused. [member last_rejection] has the sentence.
signal write_rejected(key: String, reason: String)
## The game is about to leave its map, whose keys can still be read.
signal map_changing(map_id: String)
## The game is about to leave its room, whose keys can still be read.
signal room_changing(room_id: String)
## A room or a map has loaded, also after a reconnection, and its keys have been told.
signal loaded
## The node is away. Writes wait for it, and [signal loaded] follows when it is back.
signal disconnected
## There is no node to be had, or the host has turned this guest away. Nothing works until [method start] is called again.
signal failed(reason: String, message: String)
## The game is a guest that has never joined its host. Nothing works until it calls rooms.join.
signal invite_needed
## The room's table differs from this game's routes, and stands.
signal routes_disagree(problems: PackedStringArray)
## Any notification of the protocol, except those of the mirror's own watch.
signal notified(method: String, params: Dictionary)

enum Channel { REALTIME, DURABLE, BOTH }

const _Authority := preload("api/authority.gd")
const _Cells := preload("api/cells.gd")
const _Collision := preload("api/collision.gd")
const _Entities := preload("api/entities.gd")
const _Files := preload("api/files.gd")
const _Members := preload("api/members.gd")
const _Messages := preload("api/messages.gd")
const _Rooms := preload("api/rooms.gd")
const _Saves := preload("api/saves.gd")
const _Focus := preload("core/focus.gd")
const _Gate := preload("core/gate.gd")
const _Requests := preload("core/requests.gd")
const _Session := preload("core/session.gd")
const _Settings := preload("core/settings.gd")
const _Updates := preload("core/updates.gd")
const _Variants := preload("values/variants.gd")
const _Writes := preload("core/writes.gd")

var _session: _Session = _Session.new()
var _writes: _Writes = _Writes.new(_session)
var _updates: _Updates = _Updates.new(_session, _writes)
var _requests: _Requests = _Requests.new(_session)
var _focus: _Focus = _Focus.new(_session)

var rooms: _Rooms = _Rooms.new(_session, _requests)
var members: _Members = _Members.new(_session, _requests)
var authority: _Authority = _Authority.new(_session)
var messages: _Messages = _Messages.new(_session)
var saves: _Saves = _Saves.new(_session, _requests)
var cells: _Cells = _Cells.new(_session)
var collision: _Collision = _Collision.new(_session)
var entities: _Entities = _Entities.new(_session)
var files: _Files = _Files.new(_session, self)
## The project settings as read, which may be changed before [method start].
var settings: _Settings = _session.dialer.settings
var last_rejection: WorldResult

## True from just before a load's signals until the room is left.
var room_state_loaded: bool:
	get:
		return _session.place.is_loaded
	set(value):
		_session.place.is_loaded = value
## Assigning to it enters that map.
var current_map_id: String:
	get:
		return _session.place.map
	set(value):
		enter_map(value)
var current_room_id: String:
	get:
		return _session.place.room
## This player's id in every room, or "" until the node has answered.
var member_id: String:
	get:
		return _session.policy.gate.member
## The role that a durable write needs if its route names none. Setting it is declaring a route.
var default_write_role: String:
	get:
		return _session.policy.gate.table.default_role
	set(value):
		_requests.declare_default_role(value)
## The rows of the room's table, each {prefix, channel, role, map_scope, author}.
var STATE_ROUTES: Array[Dictionary]:
	get:
		return _session.policy.gate.table.plain_rows()
## The prefixes whose keys live apart in each map.
var MAP_SCOPED_PREFIXES: Array[String]:
	get:
		return _session.policy.gate.table.prefixes_of("map_scope")
## The prefixes that the owning member's id follows.
var AUTHOR_SCOPED_PREFIXES: Array[String]:
	get:
		return _session.policy.gate.table.prefixes_of("author")


## Returns "forest" for "res://maps/forest.tscn", and "default" for "".
static func map_id_from_path(path: String) -> String:
	if path.begins_with("uid://") and ResourceUID.has_id(ResourceUID.text_to_id(path)):
		path = ResourceUID.get_id_path(ResourceUID.text_to_id(path))
	var id: String = path.get_file().trim_suffix(".remap").get_basename()
	return id if id != "" else "default"


func _init() -> void:
	process_mode = Node.PROCESS_MODE_ALWAYS
	settings.read(OS.get_cmdline_user_args())
	_session.mirror.changed.connect(state_changed.emit)
	_session.mirror.expired.connect(state_expired.emit)
	_session.place.room_changing.connect(room_changing.emit)
	_session.place.map_changing.connect(map_changing.emit)
	_session.loaded.connect(loaded.emit)
	_session.disconnected.connect(disconnected.emit)
	_session.invite_needed.connect(invite_needed.emit)
	_session.policy.routes_disagree.connect(routes_disagree.emit)
	_session.failed.connect(_on_failed)
	_session.notified.connect(_on_notified)
	_writes.rejected.connect(_on_rejected)


func _ready() -> void:
	if settings.autostart:
		start()


func _process(_delta: float) -> void:
	_session.poll()
	_requests.admission.poll()
	_focus.poll()


## The sidecar is left to see the game end, since Godot could only kill it.
func _exit_tree() -> void:
	_requests.drain()


## Starts the sidecar or attaches, and enters the last room used, or else Home. A guest goes back to its room and map.
func start() -> void:
	_session.start()


## Waits for the writes so far, disconnects, and ends the sidecar.
func stop() -> void:
	if is_online():
		await flush()
	_session.stop()


func is_online() -> bool:
	return _session.connection.is_open


## Whether the game plays on the host that its settings name, with no node of its own.
func is_guest() -> bool:
	return _session.dialer.is_for_guest()


## Finishes once the room has loaded and every earlier write is answered, or with why it cannot.
func flush() -> WorldResult:
	return await _session.ask("room.status")


## Returns false, changing nothing, if the write is refused here. The value is copied.
## With a ttl_s, a durable key is erased that many seconds later, on every node.
func set_state(key: String, value: Variant, ttl_s: float = 0.0) -> bool:
	return _writes.put(key, value) if ttl_s == 0.0 else _writes.commit([{"key": key, "value": value, "ttl_s": ttl_s}]).stands()


## Returns a copy: to change a Dictionary or an Array, set it again.
func get_state(key: String, default: Variant = null) -> Variant:
	return _Variants.copy(_session.mirror.shown[key].value) if has_state(key) else default


func has_state(key: String) -> bool:
	return _session.mirror.shown.has(key)


func erase_state(key: String) -> bool:
	return _writes.erase(key)


## Erases every key that starts with the prefix, room-wide and in the current map. They go at once, and come back if
## the node refuses: it needs the right to erase every key that could lie there.
func erase_prefix(prefix: String) -> WorldResult:
	return await _writes.erase_prefix(prefix).wait()


## Writes and erases durable keys as one commit: every member gets all or none.
func set_batch(values: Dictionary, erasures: PackedStringArray = []) -> bool:
	return _writes.batch(values, erasures)


## Adds to a counter, and its data has the value. With no bound the sum shows at once. With one, it
## shows when the room's authority has agreed, and fails as "out_of_range" if it would pass the bound.
func add_state(key: String, amount: int, at_least: Variant = null, at_most: Variant = null) -> WorldResult:
	return await _writes.outcome(_writes.add(key, amount, at_least, at_most))


## Makes writes as one commit. Each is {key, value, ttl_s?}, {key, erase: true} or {key, add, min?, max?}.
## It fails as "conflict" unless each key of expect has the version that is given for it.
func write_batch(writes: Array, expect: Dictionary = {}) -> WorldResult:
	return await _writes.outcome(_writes.commit(writes, expect))


## Calls change with a Dictionary of the keys that have values, and makes the Array of writes that it returns,
## as [method write_batch] does. If one of the keys has changed meanwhile, it starts again. Its data has written.
func update(keys: PackedStringArray, change: Callable) -> WorldResult:
	return await _updates.run(keys, change)


## Returns the version of a durable value, or "" if there is none or the node has yet to answer the game's own write.
func get_version(key: String) -> String:
	return _session.mirror.shown[key].version if has_state(key) else ""


## Returns the member that wrote the key's value, or "".
func get_writer(key: String) -> String:
	return _session.mirror.shown[key].writer if has_state(key) else ""


## Returns the keys in order.
func keys_with_prefix(prefix: String) -> Array[String]:
	var keys: Array[String] = _session.mirror.shown.keys()
	keys = keys.filter(func(key: String) -> bool: return key.begins_with(prefix))
	keys.sort()
	return keys


## Returns the durable keys that belong to the current map, in order: those to erase to reset it.
func map_scoped_keys() -> Array[String]:
	var keys: Array[String] = _session.place.map_scoped_keys()
	keys = keys.filter(func(key: String) -> bool: return _session.mirror.shown[key].is_stored())
	keys.sort()
	return keys


## Stores a realtime key.
func promote(key: String) -> bool:
	return _writes.shift(key, Channel.DURABLE)


## Makes a durable key realtime.
func demote(key: String) -> bool:
	return _writes.shift(key, Channel.REALTIME)


## Says which part of the world the game needs at the full rate, around a Vector3 or a Vector2. A realtime key whose value is a
## position further away then comes twice a second, and when it comes to rest. It may be called every frame, and lasts until the
## game leaves its map or the holder is freed. Each holder has a sphere of its own, and the focus encloses them all.
func focus_realtime(position: Variant, radius: float, holder: Object = null) -> void:
	if not _focus.hold(holder, position, radius):
		push_error("worldnode: a focus needs a finite Vector3 or Vector2, and a radius of 0 or more")


## Ends a holder's part of the focus. With none left, every realtime key comes at its full rate again.
func unfocus_realtime(holder: Object = null) -> void:
	_focus.release(holder)


func can_write(key: String) -> bool:
	return _session.policy.gate.check(key, _writes.channel_for(key)) == null


## Returns the lowest role that may write the key, whoever owns it.
func get_required_role(key: String) -> String:
	return _session.policy.gate.need(key, _writes.channel_for(key))


## Whether a member has this role or a higher one.
func peer_has_role(member: String, role: String) -> bool:
	return _Gate.rank(role) >= 0 and _Gate.rank(members.role_of(member)) >= _Gate.rank(role)


## Leaves the current map at once, and finishes when the new one's keys have been told. The current map has every key told again.
func enter_map(map_id: String) -> WorldResult:
	return await _session.enter_map(map_id)


## Enters the room with this id or name, making one for a new name, and tells all its keys.
func load_room_state(room_id: String = "") -> WorldResult:
	return await _session.enter_room(room_id)


## Empties the local copy without a signal. The room keeps its keys, and the next load brings them back.
func clear() -> void:
	_session.mirror.forget(_session.mirror.shown.keys(), true)


func reset_loaded() -> void:
	room_state_loaded = false


## Emits [signal room_changing] and [signal map_changing], and then does both [method clear] and [method reset_loaded].
func reset_for_room_switch() -> void:
	_session.place.warn_of_reset()
	clear()
	reset_loaded()


## Declares how a key travels and who may write it. A pattern is a key, or ends in *.
func route(pattern: String, channel: Channel, role: String = "") -> void:
	route_table({pattern: [channel, role]})


## Declares many routes. Each is a Channel, [channel, role], or a Dictionary of a row's columns.
func route_table(table: Dictionary) -> void:
	_requests.declare(table)
	_writes.store_declared()
	_requests.install_routes()


## Finishes once the room's table has the declared routes, or with why it does not.
func install_routes() -> WorldResult:
	return await _requests.install_routes().wait()


## Calls any method of the protocol. A paged listing comes whole.
func request(method: String, params: Dictionary = {}) -> WorldResult:
	return await _requests.ask(method, params)


## Sends a request that gets no reply. It is dropped while the game is moving or the node is away.
func notify(method: String, params: Dictionary = {}) -> void:
	var why: WorldResult = _session.tell(method, params) if _session.is_settled() else null
	if why != null:
		_on_rejected(str(params.get("key", "")), why)


func _on_notified(method: String, params: Dictionary) -> void:
	if method == "write.rejected":
		_on_rejected(str(params["key"]), WorldResult.refusal(params["reason"], str(params["message"])))
	elif method == "write.overwritten":
		write_overwritten.emit(str(params["key"]), params.get("value"), params["by"])
	notified.emit(method, params)


func _on_rejected(key: String, why: WorldResult) -> void:
	var repeated: bool = last_rejection != null and last_rejection.message == why.message
	last_rejection = why
	if not repeated and write_rejected.get_connections().is_empty():
		push_warning("worldnode: a write to \"%s\" was refused: %s" % [key.left(80).c_escape(), why.message])
	write_rejected.emit(key, why.reason)


func _on_failed(why: WorldResult) -> void:
	push_error("worldnode: " + why.message)
	failed.emit(why.reason, why.message)
