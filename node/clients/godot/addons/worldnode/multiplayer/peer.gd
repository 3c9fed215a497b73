class_name WorldMultiplayerPeer
extends MultiplayerPeerExtension
## Godot's high-level multiplayer over the game's room, with the room's simulator as peer 1.
##
## As with ENet, each client has one link, to the server, which relays. A session lasts for as long as that link, or for as long as
## this game serves. When it has to change, the old session ends and the next begins within one poll, so the peer stays connected.
## A game that becomes the server has its function for hosting called, and builds the scene as if the player had chosen to host.

## A session has begun under another server than the last, or is the first.
signal server_changed(member: String)
## The session is about to end, and its ids and spawned nodes are still there.
signal session_ending

const _Frame := preload("frame.gd")
const _Link := preload("link.gd")
const _Migration := preload("migration.gd")
const _Roster := preload("roster.gd")
const _Scene := preload("scene.gd")
const _Session := preload("session.gd")
const _State := preload("../game_state.gd")

const MAX_CHANNEL: int = 255
## A longer frame counts as this long, so that a game that has stood still blames nobody.
const MAX_TICK_MS: int = 250

## How long a link may be silent, and how long this game looks for a server before it disconnects.
var timeout_seconds: float = 30.0

var _state: _State
var _session: _Session
var _migration: _Migration
## Stands for the move that create_server() or create_client() has begun, until that ends.
var _move: RefCounted
var _polled_at: int = 0
## The peer whose function for hosting has made this one. The engine is polling it at that moment, so it must not be freed until later.
var _predecessor: WorldMultiplayerPeer

var _target: int = TARGET_PEER_BROADCAST
var _mode: TransferMode = TRANSFER_MODE_RELIABLE
var _channel: int = 0
var _will_flush: bool = false


## host is the game's function for hosting, which is called whenever this game has to take over as the server.
## It uses the GameState autoload, unless it is given another.
func _init(host: Callable, state: _State = null) -> void:
	_state = state if state != null else (Engine.get_main_loop() as SceneTree).root.get_node("GameState")
	_session = _Session.new(self, _state)
	_migration = _Migration.new(self, _state, _session, host)
	_migration.server_changed.connect(server_changed.emit)
	_migration.session_ending.connect(session_ending.emit)
	_state.messages.peer_opening.connect(_on_peer_opening)
	_state.messages.peer_frame_received.connect(_on_frame)
	_state.members.left.connect(_on_member_left)
	_state.disconnected.connect(_on_node_lost)


## A game may drop its peer without closing it. By now the peer's own methods cannot be called.
func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE and _session.status != CONNECTION_DISCONNECTED:
		_migration.close()
		_session.close_links()


## Makes this game peer 1 at once, and enters the room with this id or name, making one for a new name. "" is the current room.
## If another game turns out to serve that room, the server changes to it. A game that is taking over stays in its room.
func create_server(room: String = "", max_clients: int = _Roster.MAX_CLIENTS) -> Error:
	if max_clients < 1:
		push_error("worldnode: max_clients must be 1 or more, and is %d" % max_clients)
		return ERR_INVALID_PARAMETER
	var error: Error = OK if _migration.is_taking_over and _session.id == 1 else _open(true)
	if error != OK:
		return error
	var stays: bool = _migration.is_taking_over
	_migration.is_taking_over = false
	_session.max_clients = mini(max_clients, _Roster.MAX_CLIENTS)
	if _session.id == 1: # it is taking over
		return OK
	_migration.serve_at_once()
	if room != "" and not stays:
		_enter(_state.load_room_state.bind(room))
	return OK if _session.status == CONNECTION_CONNECTED else ERR_CANT_CREATE


## Joins the room of this invite, and connects to its server. "" is the current room. If it has no other game, this one takes over.
func create_client(invite: String = "") -> Error:
	var error: Error = _open(false)
	if error == OK and invite != "":
		_enter(_state.rooms.join.bind(invite))
	return ERR_CANT_CREATE if error == OK and _session.status == CONNECTION_DISCONNECTED else error


## Returns the member that has this id in the session, or "".
func member_of(id: int) -> String:
	return _session.member_of(id)


## Returns the member's id in the session, or 0 if it is not in it.
func id_of(member: String) -> int:
	var id: Variant = _session.roster.members.find_key(member)
	return id if id != null else 0


func _poll() -> void:
	var _kept: MultiplayerPeer = self # since a listener may drop the last reference
	_predecessor = null
	var elapsed_ms: int = mini(Time.get_ticks_msec() - _polled_at, MAX_TICK_MS)
	_polled_at = Time.get_ticks_msec()
	if not is_instance_valid(_state):
		close()
	# The game's listeners run within these steps, and any of them may close the peer.
	for step: Callable in [_migration.follow_room, _tick.bind(elapsed_ms), _migration.choose_server, _migration.answer_strays, _session.take_packets, _flush]:
		if _session.status != CONNECTION_DISCONNECTED and _move == null:
			step.call()


func _close() -> void:
	if _session.status == CONNECTION_DISCONNECTED:
		return
	_session.status = CONNECTION_DISCONNECTED
	_move = null
	_migration.close()
	_session.close_links()
	_session.clear_ids()


func _disconnect_peer(id: int, _force: bool) -> void:
	var link: _Link = _session.links.get(member_of(id))
	if link != null and _session.id != 1:
		close()
	elif link != null:
		link.close(true)
		link.discard()
		_session.packets = _session.packets.filter(func(packet: _Link._Packet) -> bool: return packet.from != id)


## What is sent to a peer whose link has been lost is dropped, as it is until ENet notices a loss.
func _put_packet_script(bytes: PackedByteArray) -> Error:
	if _session.status != CONNECTION_CONNECTED:
		return ERR_UNCONFIGURED
	if bytes.is_empty() or bytes.size() > _Link.MAX_PACKET_BYTES or _channel < 0 or _channel > MAX_CHANNEL:
		push_error("worldnode: a packet needs 1 byte to 4 MiB and a channel of 0 to 255, and this has %d bytes on channel %d" % [bytes.size(), _channel])
		return ERR_INVALID_PARAMETER
	var error: Error = OK
	for link: _Link in _session.links.values() if _target <= 0 else [_session.links.get(member_of(_target))]:
		if link != null and link.id != -_target and not link.put(_mode, _channel, bytes):
			push_warning("worldnode: the link to peer %d is closed, because 16 MiB were waiting for it; send less at once" % link.id)
			error = ERR_OUT_OF_MEMORY
	if not _will_flush:
		_will_flush = true
		_flush.call_deferred()
	return error


func _get_packet_script() -> PackedByteArray:
	return _session.packets.pop_back().bytes if not _session.packets.is_empty() else PackedByteArray()


func _get_available_packet_count() -> int:
	return _session.packets.size()


func _get_packet_peer() -> int:
	return _session.packets[-1].from if not _session.packets.is_empty() else 0


func _get_packet_channel() -> int:
	return _session.packets[-1].channel if not _session.packets.is_empty() else 0


func _get_packet_mode() -> TransferMode:
	return (_session.packets[-1].type as TransferMode) if not _session.packets.is_empty() else TRANSFER_MODE_RELIABLE


func _get_max_packet_size() -> int:
	return _Link.MAX_PACKET_BYTES


func _get_connection_status() -> ConnectionStatus:
	return _session.status


func _get_unique_id() -> int:
	if _session.status == CONNECTION_CONNECTING and is_instance_valid(_state) and _state.member_id != "":
		return _Roster.usual_id(_state.member_id)
	return _session.id


func _is_server() -> bool:
	return _session.id == 1


func _is_server_relay_supported() -> bool:
	return true


func _set_target_peer(id: int) -> void:
	_target = id


func _set_transfer_mode(mode: TransferMode) -> void:
	_mode = mode


func _get_transfer_mode() -> TransferMode:
	return _mode


func _set_transfer_channel(channel: int) -> void:
	_channel = channel


func _get_transfer_channel() -> int:
	return _channel


func _open(as_server: bool) -> Error:
	if _session.status != CONNECTION_DISCONNECTED:
		push_error("worldnode: the peer is in use; close it first")
		return ERR_ALREADY_IN_USE
	if not _migration.host.is_valid():
		push_error("worldnode: give WorldMultiplayerPeer.new the function by which the game hosts")
		return ERR_INVALID_PARAMETER
	_session.status = CONNECTION_CONNECTING
	_migration.open()
	_polled_at = Time.get_ticks_msec()
	_state.messages.peer_opening.emit(self, as_server)
	return OK


## A game has one place in a session, so a new peer ends the last. One that the function for hosting makes goes on with the session that has just begun.
func _on_peer_opening(next: WorldMultiplayerPeer, as_server: bool) -> void:
	if next == self:
		return
	if _migration.is_taking_over and as_server:
		_migration.hand_over()
		next._predecessor = self
		next._migration.inherit(_migration.room, _migration.last_server, _migration.server_listeners)
		_Scene.new(self).replace_peer(next) # now, since the game may wait before it does so, and this one closes
	_migration.is_taking_over = false
	close()


## The peer stands still during the move, so that it has nothing to do with the room that the game is leaving.
func _enter(move: Callable) -> void:
	var _kept: MultiplayerPeer = self
	var own: RefCounted = RefCounted.new()
	_move = own
	var result: WorldResult = await move.call()
	if _move != own: # the peer has been closed meanwhile
		return
	_move = null
	if not result.ok:
		push_warning("worldnode: the multiplayer peer has no room: " + result.message)
		close()


func _tick(elapsed_ms: int) -> void:
	var timeout_ms: int = int(timeout_seconds * 1000.0)
	for link: _Link in _session.links.values():
		link.tick(elapsed_ms, timeout_ms)
	_migration.tick(elapsed_ms, timeout_ms)


func _flush() -> void:
	_will_flush = false
	if is_instance_valid(_state):
		for link: _Link in _session.links.values():
			link.flush()


func _on_frame(bytes: PackedByteArray, from: String) -> void:
	var frame: _Frame = _Frame.decode(bytes)
	if frame == null or _session.status == CONNECTION_DISCONNECTED:
		return
	if not _migration.receive_answer(frame, from) and not _session.receive(frame, from):
		_migration.receive_stray(frame, from)


func _on_member_left(member: String) -> void:
	if _session.links.has(member):
		_session.links[member].is_open = false
	_migration.lose_member(member)


func _on_node_lost() -> void:
	for link: _Link in _session.links.values():
		link.is_open = false
	_migration.lose_node()
