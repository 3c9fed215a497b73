extends RefCounted
## Tells apart the listeners that a game has connected as the server, to hear of its clients.
##
## An ENet server stays one, so a game connects them once and for good. Here it may become a client, which must add no avatars,
## or host again, which connects them again.

## Weak, since the API holds the peer, which holds this.
var _api: WeakRef
var _earlier: Array


## Whatever is connected from now on is the server's.
func _init(api: MultiplayerAPI, peer: MultiplayerPeer) -> void:
	_api = weakref(api)
	_earlier = _connections(api) + _connections(peer)


func includes(connection: Dictionary) -> bool:
	var is_the_engines: bool = (connection["callable"] as Callable).get_object() is MultiplayerAPI
	return not is_the_engines and connection["flags"] & CONNECT_PERSIST == 0 and connection not in _earlier


func disconnect_from(peer: MultiplayerPeer) -> void:
	var api: MultiplayerAPI = _api.get_ref()
	var all: Array = _connections(peer) + (_connections(api) if api != null and api.multiplayer_peer == peer else [])
	for connection: Dictionary in all.filter(includes):
		(connection["signal"] as Signal).disconnect(connection["callable"])


static func _connections(source: Object) -> Array:
	return source.get_signal_connection_list(&"peer_connected") + source.get_signal_connection_list(&"peer_disconnected")
