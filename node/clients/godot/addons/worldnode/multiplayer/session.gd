extends RefCounted
## Who is in a multiplayer session under one server, this game's links to them, and the packets that those have brought.

const _Frame := preload("frame.gd")
const _Link := preload("link.gd")
const _Roster := preload("roster.gd")
const _Scene := preload("scene.gd")
const _State := preload("../game_state.gd")

## It is CONNECTION_CONNECTING between one session and the next.
var status: MultiplayerPeer.ConnectionStatus = MultiplayerPeer.CONNECTION_DISCONNECTED
## This game's id in the session, or 0 outside one.
var id: int = 0
var max_clients: int = _Roster.MAX_CLIENTS
var roster: _Roster = _Roster.new()
## By member: the clients, or the server alone.
var links: Dictionary[String, _Link] = {}
## The packets of one poll, last first. No more are taken from the links until these have been read.
var packets: Array[_Link._Packet] = []

var _state: _State
## Weak, since the peer holds this.
var _weak_peer: WeakRef


func _init(peer: MultiplayerPeer, state: _State) -> void:
	_weak_peer = weakref(peer)
	_state = state


func member_of(peer_id: int) -> String:
	return roster.members.get(peer_id, "")


func begin(own_id: int, server: String) -> void:
	status = MultiplayerPeer.CONNECTION_CONNECTED
	id = own_id
	roster.members[1] = server
	roster.members[id] = _state.member_id


## Drops the links with their packets, and tells the other ends if there still is a node to do that.
func close_links() -> void:
	if is_instance_valid(_state):
		for link: _Link in links.values():
			link.close()
	links.clear()
	packets.clear()


## Forgets who had which id.
func clear_ids() -> void:
	roster = _Roster.new()
	id = 0


## Returns false if the frame belongs to none of the links.
func receive(frame: _Frame, from: String) -> bool:
	var link: _Link = links.get(from)
	if link == null or link.token != frame.token:
		return false
	link.receive(frame)
	return true


## A member has one link. If it has one already, its game has lost that or has been started again.
func admit(member: String, token: int) -> void:
	var is_back: bool = links.has(member)
	var had_place: bool = is_back and not links[member].is_dismissed
	if is_back:
		links[member].close(true)
		_remove_client(links[member])
	if id != 1:
		return
	if _peer().refuse_new_connections and not had_place or links.size() >= max_clients:
		_Link.new(_state.messages, member, token, 0).close(true)
		return
	var link: _Link = _Link.new(_state.messages, member, token, roster.admit(member))
	link.send(_Frame.Kind.WELCOME, link.id)
	for other: _Link in links.values():
		other.put(_Link.ROSTER, 0, _Roster.record(link.id, member))
		link.put(_Link.ROSTER, 0, _Roster.record(other.id, other.member))
	links[member] = link
	if is_back:
		_Scene.new(_peer()).remove_freed()
	_peer().peer_connected.emit(link.id)


## A link that has ended stays until the game has had its last packets.
func take_packets() -> void:
	if not packets.is_empty():
		return
	for gone: int in roster.settle():
		_Scene.new(_peer()).forget(gone)
	var ended: Array[_Link] = []
	for link: _Link in links.values():
		var taken: Array[_Link._Packet] = link.take()
		if taken.is_empty() and not link.is_open:
			ended.append(link)
		for packet: _Link._Packet in taken:
			if packet.type != _Link.ROSTER:
				packets.append(packet)
			elif id != 1:
				roster.apply(packet.bytes)
	packets.reverse()
	for link: _Link in ended:
		if id == 1:
			_remove_client(link)
		elif link.is_dismissed:
			give_up()
		else:
			links.clear() # the scene stands as it is until there is a server again


## The engine then emits server_disconnected, or connection_failed if there was no session.
func give_up() -> void:
	if id > 1:
		_peer().peer_disconnected.emit(1)
	_peer().close()


func _remove_client(link: _Link) -> void:
	links.erase(link.member)
	_peer().peer_disconnected.emit(link.id)
	roster.members.erase(link.id)
	_Scene.new(_peer()).forget(link.id)
	for other: _Link in links.values():
		other.put(_Link.ROSTER, 0, _Roster.record(link.id, ""))


func _peer() -> MultiplayerPeer:
	return _weak_peer.get_ref()
