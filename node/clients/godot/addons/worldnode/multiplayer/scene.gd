extends RefCounted
## Undoes what a session has left in the scene, which Godot does only for a peer that disconnects for good.
##
## SceneMultiplayer takes an id to mean one game for ever. It caches node paths and spawns by id, and a synchronizer
## ignores whatever is numbered below the last that it heard. Here ids come back, and 1 passes from game to game.

const _Listeners := preload("listeners.gd")

var _api: SceneMultiplayer
var _root: Node


## The engine does not tell a peer who uses it, but it does listen to the peer's signals.
func _init(peer: MultiplayerPeer) -> void:
	for connection: Dictionary in peer.peer_connected.get_connections():
		var listener: Object = (connection["callable"] as Callable).get_object()
		if listener is SceneMultiplayer:
			_api = listener
			_root = (Engine.get_main_loop() as SceneTree).root.get_node_or_null(_api.root_path)


## Returns the ids that the engine knows, which on a client include the other clients.
func peers() -> PackedInt32Array:
	return _api.get_peers() + _api.get_authenticating_peers() if _api != null else PackedInt32Array()


## Returns the API that a function's object uses, for a peer that has yet to be given to one.
static func api_of(function: Callable) -> MultiplayerAPI:
	var node: Node = function.get_object() as Node
	return node.multiplayer if node != null and node.is_inside_tree() else (Engine.get_main_loop() as SceneTree).get_multiplayer()


func replace_peer(next: MultiplayerPeer) -> void:
	if _api != null:
		_api.multiplayer_peer = next


## Tells the game that its own id has left, so that it drops what it keeps under that id as it does for any other.
## A server's own listeners are passed over: with ENet they never hear of peer 1.
func tell_of_own_leaving(id: int, servers: _Listeners) -> void:
	for connection: Dictionary in _api.peer_disconnected.get_connections() if _api != null else []:
		var listener: Callable = connection["callable"]
		if listener.is_valid() and (servers == null or not servers.includes(connection)):
			if connection["flags"] & CONNECT_DEFERRED:
				listener.call_deferred(id)
			elif not connection["flags"] & CONNECT_ONE_SHOT:
				listener.call(id)


## Frees what this game's spawners have spawned, and empties the caches. The engine has freed the others' as their peers left.
func clear() -> void:
	for spawner: Node in _find("MultiplayerSpawner"):
		# A spawner has no list to read, but it watches each of its nodes for the despawn.
		for connection: Dictionary in spawner.get_incoming_connections():
			var watched: Signal = connection["signal"]
			var node: Node = watched.get_object() as Node
			if watched.get_name() == &"tree_exiting" and node != null and (connection["callable"] as Callable).is_custom():
				if node.get_parent() == spawner.get_node_or_null((spawner as MultiplayerSpawner).spawn_path):
					node.queue_free()
	remove_freed()
	if _api != null:
		_api.clear()


## Takes the nodes that wait to be freed out of the tree, so that their names can be used again in this frame.
func remove_freed() -> void:
	for node: Node in _find(""):
		if is_instance_valid(node) and node.is_queued_for_deletion() and node.is_inside_tree():
			node.get_parent().remove_child(node)


## Lets the synchronizers of a peer that has left listen to it from the start, should it come back.
func forget(id: int) -> void:
	for synchronizer: Node in _find("MultiplayerSynchronizer"):
		if synchronizer.get_multiplayer_authority() == id:
			synchronizer.set_multiplayer_authority(0, false)
			synchronizer.set_multiplayer_authority(id, false)


func _find(type: String) -> Array[Node]:
	if not is_instance_valid(_root):
		return []
	return _root.find_children("*", type, true, false).filter(func(node: Node) -> bool: return node.multiplayer == _api)
