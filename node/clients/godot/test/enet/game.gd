extends Node
## An ordinary game for ENet, which knows nothing of worldnode: a lobby with names, and a level that the server spawns.

const LEVEL := preload("level.tscn")
const PORT: int = 7000
const MAX_CLIENTS: int = 2

var nickname: String = ""
var nicknames: Dictionary[int, String] = {}
var screen: String = "menu"


func _ready() -> void:
	multiplayer.peer_connected.connect(_on_peer_connected)
	multiplayer.peer_disconnected.connect(_on_peer_disconnected)
	multiplayer.connected_to_server.connect(_on_connected)
	multiplayer.connection_failed.connect(_show_menu.bind("could not connect"))
	multiplayer.server_disconnected.connect(_show_menu.bind("the host has left"))


func host_game() -> Error:
	var peer := ENetMultiplayerPeer.new()
	var error := peer.create_server(PORT, MAX_CLIENTS)
	if error != OK:
		return error
	multiplayer.multiplayer_peer = peer
	nicknames[1] = nickname
	_start()
	return OK


func join_game(address: String) -> Error:
	var peer := ENetMultiplayerPeer.new()
	var error := peer.create_client(address, PORT)
	if error != OK:
		return error
	multiplayer.multiplayer_peer = peer
	screen = "connecting"
	return OK


func _start() -> void:
	screen = "playing"
	if multiplayer.is_server():
		$Stage.add_child(LEVEL.instantiate(), true)


func _show_menu(why: String) -> void:
	multiplayer.multiplayer_peer = null
	nicknames.clear()
	screen = "menu: " + why


func _on_connected() -> void:
	nicknames[multiplayer.get_unique_id()] = nickname
	_start()


func _on_peer_connected(id: int) -> void:
	_introduce.rpc_id(id, nickname)


func _on_peer_disconnected(id: int) -> void:
	nicknames.erase(id)


@rpc("any_peer", "reliable")
func _introduce(their_name: String) -> void:
	nicknames[multiplayer.get_remote_sender_id()] = their_name
