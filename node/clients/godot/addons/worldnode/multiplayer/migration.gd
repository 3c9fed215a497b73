extends RefCounted
## Host migration: chooses the server and changes it, by joining a game that has made an offer or by having this one take over.
##
## The game's listeners run within these functions, and any of them may close the peer.

signal server_changed(member: String)
signal session_ending

const _Discovery := preload("discovery.gd")
const _Frame := preload("frame.gd")
const _Link := preload("link.gd")
const _Listeners := preload("listeners.gd")
const _Roster := preload("roster.gd")
const _Scene := preload("scene.gd")
const _Session := preload("session.gd")
const _State := preload("../game_state.gd")

## How long a server that has made an offer may take to answer a join, before the search goes on.
const JOIN_TIMEOUT_MS: int = 5000

## The game's function for hosting.
var host: Callable
## Set while host runs, until it calls create_server() on this peer or on a new one.
var is_taking_over: bool = false
## It is "" until the first poll in a room.
var room: String = ""
var last_server: String = ""
## It is null unless this game serves.
var server_listeners: _Listeners

var _state: _State
var _session: _Session
## Weak, since the peer holds this.
var _weak_peer: WeakRef
var _discovery: _Discovery
## The link to a server that this game has asked to join, and the id that it has been given there.
var _joining: _Link
var _next_id: int = 0
## Each member's last frame that belongs to no link, until the next poll.
var _strays: Dictionary[String, _Frame] = {}


func _init(peer: MultiplayerPeer, state: _State, session: _Session, hosting: Callable) -> void:
	_weak_peer = weakref(peer)
	_state = state
	_session = session
	host = hosting


func open() -> void:
	_discovery = _Discovery.new(_state)
	room = ""
	last_server = ""
	server_listeners = null


func close() -> void:
	if is_instance_valid(_state):
		_discovery.close()
		_cancel_join()
	_strays.clear()


## Leaves the claim to stand in held, for a peer that serves on in place of this one.
func hand_over() -> void:
	_discovery.close(true)


## Serves on in the session that the last peer has just begun.
func inherit(its_room: String, its_server: String, its_listeners: _Listeners) -> void:
	_session.begin(1, _state.member_id)
	room = its_room
	last_server = its_server
	server_listeners = its_listeners


## Returns false unless the frame is from the server that this game has asked to join.
func receive_answer(frame: _Frame, from: String) -> bool:
	if _joining == null or _joining.member != from or _joining.token != frame.token:
		return false
	if frame.kind == _Frame.Kind.WELCOME and _Roster.is_client_id(frame.first):
		_next_id = frame.first
	_joining.receive(frame)
	return true


## Keeps a frame that belongs to no link for answer_strays().
func receive_stray(frame: _Frame, from: String) -> void:
	if frame.kind != _Frame.Kind.DATAGRAM and (_strays.has(from) or _strays.size() < _Roster.MAX_CLIENTS):
		var waiting: _Frame = _strays.get(from)
		# A join is sent once, so only a later one or its own goodbye replaces it.
		if waiting == null or waiting.kind != _Frame.Kind.JOIN or frame.kind == _Frame.Kind.JOIN or frame.token == waiting.token:
			frame.body = PackedByteArray()
			_strays[from] = frame


func lose_member(member: String) -> void:
	if _joining != null and _joining.member == member:
		_joining.is_open = false


func lose_node() -> void:
	_joining = null


## Makes this game peer 1 before it is known who else serves. Whatever the game connects from now on is the server's.
func serve_at_once() -> void:
	_session.begin(1, _state.member_id)
	server_listeners = _Listeners.new(_Scene.api_of(host), _peer())


func follow_room() -> void:
	if room == _state.current_room_id:
		return
	var is_first: bool = room == ""
	room = _state.current_room_id
	_discovery.alone_ms = 0
	if is_first and _session.id == 1: # the session that create_server() began is this room's
		_session.roster.members[1] = _state.member_id
		_tell_of_server(_state.member_id)
	else:
		_strays.clear()
		_cancel_join()
		_end_session()


## timeout_ms is how long the search for a server may last.
func tick(elapsed_ms: int, timeout_ms: int) -> void:
	if _joining != null:
		_joining.tick(elapsed_ms, JOIN_TIMEOUT_MS)
	if room != "":
		_discovery.tick(elapsed_ms, _server())
	if _discovery.alone_ms > timeout_ms:
		push_warning("worldnode: no game in the room serves multiplayer; the simulator has no WorldMultiplayerPeer or is out of reach, and no other game could stand in")
		_session.give_up()


func choose_server() -> void:
	if _session.id != 1 and _discovery.should_serve(_server()):
		_serve()
	elif _joining != null and _next_id != 0:
		_join()
	elif _joining != null and _joining.is_dismissed:
		_session.give_up()
	elif _joining != null and (not _joining.is_open or _state.authority.is_room_simulator):
		_cancel_join()
	elif _session.id == 1 and not _discovery.may_serve(_state.member_id):
		_end_session()
	elif _session.id > 1 and not _session.links.is_empty() and not _discovery.may_serve(_session.member_of(1)):
		_session.links[_session.member_of(1)].close()


func answer_strays() -> void:
	var strays: Dictionary[String, _Frame] = _strays
	_strays = {}
	for member: String in strays:
		var frame: _Frame = strays[member]
		if _session.status == MultiplayerPeer.CONNECTION_DISCONNECTED:
			return
		if frame.kind == _Frame.Kind.OFFER:
			_consider_offer(member)
		elif frame.kind == _Frame.Kind.ASK and _session.id == 1:
			_state.messages.send_peer_datagram(member, _Frame.encode(_Frame.Kind.OFFER))
		elif frame.kind == _Frame.Kind.JOIN and _session.id == 1 and member != _state.member_id:
			_session.admit(member, frame.token)
		elif frame.kind == _Frame.Kind.JOIN or frame.kind == _Frame.Kind.STREAM and _session.id == 1:
			_Link.new(_state.messages, member, frame.token, 0).close() # so that it looks for a server again


## Returns the member whose game this one is joining or is linked to, its own if it serves, or "".
func _server() -> String:
	if _joining != null:
		return _joining.member
	return _session.member_of(1) if _session.id == 1 or not _session.links.is_empty() else ""


func _consider_offer(member: String) -> void:
	if member == _state.member_id and _session.id == 1:
		push_warning("worldnode: another game of this member serves multiplayer now; give each game a node of its own")
		_session.give_up()
	elif member in _discovery.candidates(_server()):
		_cancel_join()
		_next_id = 0
		_joining = _Link.new(_state.messages, member, Crypto.new().generate_random_bytes(4).decode_u32(0), 1)
		_joining.send(_Frame.Kind.JOIN)


func _serve() -> void:
	_cancel_join()
	if last_server != "":
		_peer().refuse_new_connections = false # or it would keep out the players of the last session
	if not host.is_valid():
		push_error("worldnode: this game cannot take over as the server, because its function for hosting has been freed; give the peer one of a node that lasts, such as an autoload")
		_session.give_up()
	elif _begin_session(1, _state.member_id):
		_state.messages.send_peer_datagram("room", _Frame.encode(_Frame.Kind.OFFER))
		_take_over()


func _take_over() -> void:
	var _kept: MultiplayerPeer = _peer()
	server_listeners = _Listeners.new(_Scene.api_of(host), _peer())
	is_taking_over = true
	await host.call()
	is_taking_over = false


func _join() -> void:
	var link: _Link = _joining
	if _begin_session(_next_id, link.member):
		_joining = null
		_session.links[link.member] = link
		_peer().peer_connected.emit(1)


func _cancel_join() -> void:
	if _joining != null:
		_joining.close()
	_joining = null


## Returns false if a listener has closed the peer.
func _begin_session(id: int, server: String) -> bool:
	_end_session()
	if _session.status == MultiplayerPeer.CONNECTION_DISCONNECTED:
		return false
	_session.begin(id, server)
	_tell_of_server(server)
	return _session.status == MultiplayerPeer.CONNECTION_CONNECTED


func _tell_of_server(server: String) -> void:
	if server != last_server:
		last_server = server
		server_changed.emit(server)


## To the game and the engine, everybody leaves, and then what was spawned goes.
func _end_session() -> void:
	if _session.id == 0:
		return
	is_taking_over = false
	session_ending.emit()
	_session.close_links()
	var scene: _Scene = _Scene.new(_peer())
	var others: Array = Array(scene.peers())
	others.sort()
	others.reverse() # the server last, since a listener may look for what that has spawned
	if _session.id > 1:
		scene.tell_of_own_leaving(_session.id, null)
	for id: int in others:
		_peer().peer_disconnected.emit(id)
	if _session.id == 1:
		scene.tell_of_own_leaving(_session.id, server_listeners)
	if _session.status == MultiplayerPeer.CONNECTION_DISCONNECTED:
		return
	scene.clear()
	if server_listeners != null: # only now, since a spawned node may disconnect its own as it leaves the tree
		server_listeners.disconnect_from(_peer())
		server_listeners = null
	_session.clear_ids()
	if _session.status == MultiplayerPeer.CONNECTION_CONNECTED:
		_session.status = MultiplayerPeer.CONNECTION_CONNECTING


func _peer() -> MultiplayerPeer:
	return _weak_peer.get_ref()
