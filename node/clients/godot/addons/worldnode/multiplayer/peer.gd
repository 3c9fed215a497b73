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

const _Discovery := preload("discovery.gd")
const _Frame := preload("frame.gd")
const _Link := preload("link.gd")
const _Listeners := preload("listeners.gd")
const _Roster := preload("roster.gd")
const _Scene := preload("scene.gd")
const _State := preload("../game_state.gd")

const MAX_CHANNEL: int = 255
## A longer frame counts as this long, so that a game that has stood still blames nobody.
const MAX_TICK_MS: int = 250
## How long a server that has made an offer may take to answer a join, before the search goes on.
const JOIN_TIMEOUT_MS: int = 5000

## How long a link may be silent, and how long this game looks for a server before it disconnects.
var timeout_seconds: float = 30.0

var _state: _State
var _host: Callable
var _discovery: _Discovery
var _status: ConnectionStatus = CONNECTION_DISCONNECTED
var _max_clients: int = _Roster.MAX_CLIENTS
## It is "" until the first poll in a room.
var _room: String = ""
## Stands for the move that create_server() or create_client() has begun, until that ends.
var _move: RefCounted
var _polled_at: int = 0
## Set while _host runs, until it calls create_server() on this peer or on a new one.
var _is_taking_over: bool = false
## The peer whose _host has made this one. The engine is polling it at that moment, so it must not be freed until later.
var _predecessor: WorldMultiplayerPeer

## This game's id in the session, or 0 outside one.
var _id: int = 0
var _roster: _Roster = _Roster.new()
## By member: the clients, or the server alone.
var _links: Dictionary[String, _Link] = {}
var _last_server: String = ""
## It is null unless this game serves.
var _server_listeners: _Listeners
## The link to a server that this game has asked to join, and the id that it has been given there.
var _joining: _Link
var _next_id: int = 0
## Each member's last frame that belongs to no link, until the next poll.
var _strays: Dictionary[String, _Frame] = {}

## The packets of one poll, last first. No more are taken from the links until these have been read.
var _packets: Array[_Link._Packet] = []
var _target: int = TARGET_PEER_BROADCAST
var _mode: TransferMode = TRANSFER_MODE_RELIABLE
var _channel: int = 0
var _will_flush: bool = false


## host is the game's function for hosting, which is called whenever this game has to take over as the server.
## It uses the GameState autoload, unless it is given another.
func _init(host: Callable, state: _State = null) -> void:
	_host = host
	_state = state if state != null else (Engine.get_main_loop() as SceneTree).root.get_node("GameState")
	_state.messages.peer_opening.connect(_on_peer_opening)
	_state.messages.peer_frame_received.connect(_on_frame)
	_state.members.left.connect(_on_member_left)
	_state.disconnected.connect(_on_node_lost)


## A game may drop its peer without closing it. By now the peer's own methods cannot be called.
func _notification(what: int) -> void:
	if what == NOTIFICATION_PREDELETE and _status != CONNECTION_DISCONNECTED and is_instance_valid(_state):
		_discovery.close()
		for link: _Link in _links.values() + ([_joining] if _joining != null else []):
			link.close()


## Makes this game peer 1 at once, and enters the room with this id or name, making one for a new name. "" is the current room.
## If another game turns out to serve that room, the server changes to it. A game that is taking over stays in its room.
func create_server(room: String = "", max_clients: int = _Roster.MAX_CLIENTS) -> Error:
	if max_clients < 1:
		push_error("worldnode: max_clients must be 1 or more, and is %d" % max_clients)
		return ERR_INVALID_PARAMETER
	var error: Error = OK if _is_taking_over and _id == 1 else _open(true)
	if error != OK:
		return error
	var stays: bool = _is_taking_over
	_is_taking_over = false
	_max_clients = mini(max_clients, _Roster.MAX_CLIENTS)
	if _id == 1: # it is taking over
		return OK
	_serve_at_once(_Listeners.new(_Scene.api_of(_host), self))
	if room != "" and not stays:
		_enter(_state.load_room_state.bind(room))
	return OK if _status == CONNECTION_CONNECTED else ERR_CANT_CREATE


## Joins the room of this invite, and connects to its server. "" is the current room. If it has no other game, this one takes over.
func create_client(invite: String = "") -> Error:
	var error: Error = _open(false)
	if error == OK and invite != "":
		_enter(_state.rooms.join.bind(invite))
	return ERR_CANT_CREATE if error == OK and _status == CONNECTION_DISCONNECTED else error


## Returns the member that has this id in the session, or "".
func member_of(id: int) -> String:
	return _roster.members.get(id, "")


## Returns the member's id in the session, or 0 if it is not in it.
func id_of(member: String) -> int:
	var id: Variant = _roster.members.find_key(member)
	return id if id != null else 0


func _poll() -> void:
	var _kept: MultiplayerPeer = self # since a listener may drop the last reference
	_predecessor = null
	var elapsed_ms: int = mini(Time.get_ticks_msec() - _polled_at, MAX_TICK_MS)
	_polled_at = Time.get_ticks_msec()
	if not is_instance_valid(_state):
		close()
	# The game's listeners run within these steps, and any of them may close the peer.
	for step: Callable in [_follow_room, _tick.bind(elapsed_ms), _choose_server, _answer_strays, _take_packets, _flush]:
		if _status != CONNECTION_DISCONNECTED and _move == null:
			step.call()


func _close() -> void:
	if _status == CONNECTION_DISCONNECTED:
		return
	_status = CONNECTION_DISCONNECTED
	_id = 0
	_move = null
	if is_instance_valid(_state):
		_discovery.close()
		_cancel_join()
		for link: _Link in _links.values():
			link.close()
	_links.clear()
	_packets.clear()
	_strays.clear()
	_roster = _Roster.new()


func _disconnect_peer(id: int, _force: bool) -> void:
	var link: _Link = _links.get(member_of(id))
	if link != null and _id != 1:
		close()
	elif link != null:
		link.close(true)
		link.discard()
		_packets = _packets.filter(func(packet: _Link._Packet) -> bool: return packet.from != id)


## What is sent to a peer whose link has been lost is dropped, as it is until ENet notices a loss.
func _put_packet_script(bytes: PackedByteArray) -> Error:
	if _status != CONNECTION_CONNECTED:
		return ERR_UNCONFIGURED
	if bytes.is_empty() or bytes.size() > _Link.MAX_PACKET_BYTES or _channel < 0 or _channel > MAX_CHANNEL:
		push_error("worldnode: a packet needs 1 byte to 4 MiB and a channel of 0 to 255, and this has %d bytes on channel %d" % [bytes.size(), _channel])
		return ERR_INVALID_PARAMETER
	var error: Error = OK
	for link: _Link in _links.values() if _target <= 0 else [_links.get(member_of(_target))]:
		if link != null and link.id != -_target and not link.put(_mode, _channel, bytes):
			push_warning("worldnode: the link to peer %d is closed, because 16 MiB were waiting for it; send less at once" % link.id)
			error = ERR_OUT_OF_MEMORY
	if not _will_flush:
		_will_flush = true
		_flush.call_deferred()
	return error


func _get_packet_script() -> PackedByteArray:
	return _packets.pop_back().bytes if not _packets.is_empty() else PackedByteArray()


func _get_available_packet_count() -> int:
	return _packets.size()


func _get_packet_peer() -> int:
	return _packets[-1].from if not _packets.is_empty() else 0


func _get_packet_channel() -> int:
	return _packets[-1].channel if not _packets.is_empty() else 0


func _get_packet_mode() -> TransferMode:
	return (_packets[-1].type as TransferMode) if not _packets.is_empty() else TRANSFER_MODE_RELIABLE


func _get_max_packet_size() -> int:
	return _Link.MAX_PACKET_BYTES


func _get_connection_status() -> ConnectionStatus:
	return _status


func _get_unique_id() -> int:
	if _status == CONNECTION_CONNECTING and is_instance_valid(_state) and _state.member_id != "":
		return _Roster.usual_id(_state.member_id)
	return _id


func _is_server() -> bool:
	return _id == 1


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
	if _status != CONNECTION_DISCONNECTED:
		push_error("worldnode: the peer is in use; close it first")
		return ERR_ALREADY_IN_USE
	if not _host.is_valid():
		push_error("worldnode: give WorldMultiplayerPeer.new the function by which the game hosts")
		return ERR_INVALID_PARAMETER
	_status = CONNECTION_CONNECTING
	_discovery = _Discovery.new(_state)
	_polled_at = Time.get_ticks_msec()
	_room = ""
	_last_server = ""
	_server_listeners = null
	_state.messages.peer_opening.emit(self, as_server)
	return OK


## A game has one place in a session, so a new peer ends the last. One that _host makes goes on with the session that has just begun.
func _on_peer_opening(next: WorldMultiplayerPeer, as_server: bool) -> void:
	if next == self:
		return
	if _is_taking_over and as_server:
		_discovery.close(true)
		next._predecessor = self
		next._room = _room
		next._last_server = _last_server
		next._serve_at_once(_server_listeners)
		_Scene.new(self).replace_peer(next) # now, since the game may wait before it does so, and this one closes
	_is_taking_over = false
	close()


func _serve_at_once(listeners: _Listeners) -> void:
	_status = CONNECTION_CONNECTED
	_id = 1
	_roster.members[1] = _state.member_id
	_server_listeners = listeners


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


## Returns the member whose game this one is joining or is linked to, its own if it serves, or "".
func _server() -> String:
	if _joining != null:
		return _joining.member
	return member_of(1) if _id == 1 or not _links.is_empty() else ""


func _follow_room() -> void:
	if _room == _state.current_room_id:
		return
	var is_first: bool = _room == ""
	_room = _state.current_room_id
	_discovery.alone_ms = 0
	if is_first and _id == 1: # the session that create_server() began is this room's
		_roster.members[1] = _state.member_id
		_tell_of_server(_state.member_id)
	else:
		_strays.clear()
		_cancel_join()
		_end_session()


func _tick(elapsed_ms: int) -> void:
	var timeout_ms: int = int(timeout_seconds * 1000.0)
	for link: _Link in _links.values():
		link.tick(elapsed_ms, timeout_ms)
	if _joining != null:
		_joining.tick(elapsed_ms, JOIN_TIMEOUT_MS)
	if _room != "":
		_discovery.tick(elapsed_ms, _server())
	if _discovery.alone_ms > timeout_ms:
		push_warning("worldnode: no game in the room serves multiplayer; the simulator has no WorldMultiplayerPeer or is out of reach, and no other game could stand in")
		_give_up()


func _choose_server() -> void:
	if _id != 1 and _discovery.should_serve(_server()):
		_serve()
	elif _joining != null and _next_id != 0:
		_join()
	elif _joining != null and _joining.is_dismissed:
		_give_up()
	elif _joining != null and (not _joining.is_open or _state.authority.is_room_simulator):
		_cancel_join()
	elif _id == 1 and not _discovery.may_serve(_state.member_id):
		_end_session()
	elif _id > 1 and not _links.is_empty() and not _discovery.may_serve(member_of(1)):
		_links[member_of(1)].close()


func _serve() -> void:
	_cancel_join()
	if _last_server != "":
		refuse_new_connections = false # or it would keep out the players of the last session
	if not _host.is_valid():
		push_error("worldnode: this game cannot take over as the server, because its function for hosting has been freed; give the peer one of a node that lasts, such as an autoload")
		_give_up()
	elif _begin_session(1, _state.member_id):
		_state.messages.send_peer_datagram("room", _Frame.encode(_Frame.Kind.OFFER))
		_take_over()


func _take_over() -> void:
	var _kept: MultiplayerPeer = self
	_server_listeners = _Listeners.new(_Scene.api_of(_host), self)
	_is_taking_over = true
	await _host.call()
	_is_taking_over = false


func _join() -> void:
	var link: _Link = _joining
	if _begin_session(_next_id, link.member):
		_joining = null
		_links[link.member] = link
		peer_connected.emit(1)


func _cancel_join() -> void:
	if _joining != null:
		_joining.close()
	_joining = null


## Returns false if a listener has closed the peer.
func _begin_session(id: int, server: String) -> bool:
	_end_session()
	if _status == CONNECTION_DISCONNECTED:
		return false
	_status = CONNECTION_CONNECTED
	_id = id
	_roster.members[1] = server
	_roster.members[id] = _state.member_id
	_tell_of_server(server)
	return _status == CONNECTION_CONNECTED


func _tell_of_server(server: String) -> void:
	if server != _last_server:
		_last_server = server
		server_changed.emit(server)


## To the game and the engine, everybody leaves, and then what was spawned goes.
func _end_session() -> void:
	if _id == 0:
		return
	_is_taking_over = false
	session_ending.emit()
	for link: _Link in _links.values():
		link.close()
	_links.clear()
	_packets.clear()
	var scene: _Scene = _Scene.new(self)
	var others: Array = Array(scene.peers())
	others.sort()
	others.reverse() # the server last, since a listener may look for what that has spawned
	if _id > 1:
		scene.tell_of_own_leaving(_id, null)
	for id: int in others:
		peer_disconnected.emit(id)
	if _id == 1:
		scene.tell_of_own_leaving(_id, _server_listeners)
	if _status == CONNECTION_DISCONNECTED:
		return
	scene.clear()
	if _server_listeners != null: # only now, since a spawned node may disconnect its own as it leaves the tree
		_server_listeners.disconnect_from(self)
		_server_listeners = null
	_roster = _Roster.new()
	_id = 0
	if _status == CONNECTION_CONNECTED:
		_status = CONNECTION_CONNECTING


## The engine then emits server_disconnected, or connection_failed if there was no session.
func _give_up() -> void:
	if _id > 1:
		peer_disconnected.emit(1)
	close()


func _answer_strays() -> void:
	var strays: Dictionary[String, _Frame] = _strays
	_strays = {}
	for member: String in strays:
		var frame: _Frame = strays[member]
		if _status == CONNECTION_DISCONNECTED:
			return
		if frame.kind == _Frame.Kind.OFFER:
			_consider_offer(member)
		elif frame.kind == _Frame.Kind.ASK and _id == 1:
			_state.messages.send_peer_datagram(member, _Frame.encode(_Frame.Kind.OFFER))
		elif frame.kind == _Frame.Kind.JOIN and _id == 1 and member != _state.member_id:
			_admit(member, frame.token)
		elif frame.kind == _Frame.Kind.JOIN or frame.kind == _Frame.Kind.STREAM and _id == 1:
			_Link.new(_state.messages, member, frame.token, 0).close() # so that it looks for a server again


func _consider_offer(member: String) -> void:
	if member == _state.member_id and _id == 1:
		push_warning("worldnode: another game of this member serves multiplayer now; give each game a node of its own")
		_give_up()
	elif member in _discovery.candidates(_server()):
		_cancel_join()
		_next_id = 0
		_joining = _Link.new(_state.messages, member, Crypto.new().generate_random_bytes(4).decode_u32(0), 1)
		_joining.send(_Frame.Kind.JOIN)


## A member has one link. If it has one already, its game has lost that or has been started again.
func _admit(member: String, token: int) -> void:
	var is_back: bool = _links.has(member)
	var had_place: bool = is_back and not _links[member].is_dismissed
	if is_back:
		_links[member].close(true)
		_remove_client(_links[member])
	if _id != 1:
		return
	if refuse_new_connections and not had_place or _links.size() >= _max_clients:
		_Link.new(_state.messages, member, token, 0).close(true)
		return
	var link: _Link = _Link.new(_state.messages, member, token, _roster.admit(member))
	link.send(_Frame.Kind.WELCOME, link.id)
	for other: _Link in _links.values():
		other.put(_Link.ROSTER, 0, _Roster.record(link.id, member))
		link.put(_Link.ROSTER, 0, _Roster.record(other.id, other.member))
	_links[member] = link
	if is_back:
		_Scene.new(self).remove_freed()
	peer_connected.emit(link.id)


func _remove_client(link: _Link) -> void:
	_links.erase(link.member)
	peer_disconnected.emit(link.id)
	_roster.members.erase(link.id)
	_Scene.new(self).forget(link.id)
	for other: _Link in _links.values():
		other.put(_Link.ROSTER, 0, _Roster.record(link.id, ""))


## A link that has ended stays until the game has had its last packets.
func _take_packets() -> void:
	if not _packets.is_empty():
		return
	for id: int in _roster.settle():
		_Scene.new(self).forget(id)
	var ended: Array[_Link] = []
	for link: _Link in _links.values():
		var packets: Array[_Link._Packet] = link.take()
		if packets.is_empty() and not link.is_open:
			ended.append(link)
		for packet: _Link._Packet in packets:
			if packet.type != _Link.ROSTER:
				_packets.append(packet)
			elif _id != 1:
				_roster.apply(packet.bytes)
	_packets.reverse()
	for link: _Link in ended:
		if _id == 1:
			_remove_client(link)
		elif link.is_dismissed:
			_give_up()
		else:
			_links.clear() # the scene stands as it is until there is a server again


func _flush() -> void:
	_will_flush = false
	if is_instance_valid(_state):
		for link: _Link in _links.values():
			link.flush()


func _on_frame(bytes: PackedByteArray, from: String) -> void:
	var frame: _Frame = _Frame.decode(bytes)
	if frame == null or _status == CONNECTION_DISCONNECTED:
		return
	var link: _Link = _links.get(from)
	if _joining != null and _joining.member == from and _joining.token == frame.token:
		if frame.kind == _Frame.Kind.WELCOME and _Roster.is_client_id(frame.first):
			_next_id = frame.first
		_joining.receive(frame)
	elif link != null and link.token == frame.token:
		link.receive(frame)
	elif frame.kind != _Frame.Kind.DATAGRAM and (_strays.has(from) or _strays.size() < _Roster.MAX_CLIENTS):
		var waiting: _Frame = _strays.get(from)
		# A join is sent once, so only a later one or its own goodbye replaces it.
		if waiting == null or waiting.kind != _Frame.Kind.JOIN or frame.kind == _Frame.Kind.JOIN or frame.token == waiting.token:
			frame.body = PackedByteArray()
			_strays[from] = frame


func _on_member_left(member: String) -> void:
	for link: _Link in [_links.get(member), _joining]:
		if link != null and link.member == member:
			link.is_open = false


func _on_node_lost() -> void:
	for link: _Link in _links.values():
		link.is_open = false
	_joining = null
