extends RefCounted
## GameState.messages: values that are sent once and never stored.
##
## A message goes to "room", "map", "simulator", "room_simulator" or a member's id.

signal received(name: String, value: Variant, from: String)
## A message whose sender waits. Call reply with the answer, which may be null.
signal requested(name: String, value: Variant, from: String, reply: Callable)
## A message for the [WorldMultiplayerPeer], which [signal received] leaves out.
signal peer_frame_received(frame: PackedByteArray, from: String)
## A [WorldMultiplayerPeer] is about to send and receive those messages, in place of any earlier one.
signal peer_opening(peer: MultiplayerPeer, as_server: bool)

const _Session := preload("../core/session.gd")

## The name of the messages that carry Godot's high-level multiplayer.
const PEER_FRAME: String = "worldnode:peer"

var _session: _Session
## Counts lost connections. A request can be answered only on the one that brought it.
var _losses: int = 0


func _init(session: _Session) -> void:
	_session = session
	session.notified.connect(_on_notified)
	session.disconnected.connect(_on_disconnected)


## Its data has delivered, the count of games that have it.
func send(to: String, name: String, value: Variant = null) -> WorldResult:
	return await _session.ask("message.send", {"to": to, "name": name, "value": value})


## For what the next message will replace, such as a player's input. It may be lost, late or out of order, and waits for no
## earlier call. It is dropped while the game is moving or the node is away.
func send_unreliable(to: String, name: String, value: Variant = null) -> void:
	if not _session.is_settled():
		return
	var why: WorldResult = _session.tell("message.send", {"to": to, "name": name, "value": value, "reliable": false})
	if why != null:
		push_error("worldnode: " + why.message)


## For the [WorldMultiplayerPeer]. It is as [method send_unreliable], but the game is not told if the member has just left.
func send_peer_datagram(to: String, frame: PackedByteArray) -> void:
	if _session.is_settled() and _session.connection.has_room():
		_session.connection.ask("message.send", {"to": to, "name": PEER_FRAME, "value": frame, "reliable": false})


## Its data has from and value, of the first reply.
func request(to: String, name: String, value: Variant = null, timeout_s: float = 10.0) -> WorldResult:
	return await _session.ask("message.request", {"to": to, "name": name, "value": value, "timeout_s": timeout_s})


func _reply(value: Variant, id: Variant, losses: int) -> void:
	if losses != _losses:
		return
	var result: WorldResult = await _session.ask("message.reply", {"request": id, "value": value})
	if result.reason in ["invalid", "too_large"]:
		push_error("worldnode: " + result.message)


func _on_disconnected() -> void:
	_losses += 1


func _on_notified(method: String, params: Dictionary) -> void:
	if method != "message":
		return
	if params.has("request"):
		requested.emit(str(params["name"]), params.get("value"), params["from"], _reply.bind(params["request"], _losses))
	elif is_same(params["name"], PEER_FRAME) and params.get("value") is PackedByteArray:
		peer_frame_received.emit(params["value"], params["from"])
	else:
		received.emit(str(params["name"]), params.get("value"), params["from"])
