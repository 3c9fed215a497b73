extends RefCounted
## JSON-RPC in CBOR over one WebSocket at a time: the handshake, requests and replies.

signal opened(member: String)
## Comes once for each open(), unless close() ends it, and before the calls in flight fail.
signal closed(why: WorldResult)
signal notified(method: String, params: Dictionary)

const _Call := preload("call.gd")
const _Reader := preload("../values/reader.gd")
const _Writer := preload("../values/writer.gd")

const PROTOCOL: int = 1
## Godot's defaults are 64 KiB and 4,096 packets, past which a web build drops data silently.
const INBOUND_BYTES: int = (1 << 25) - 1
const OUTBOUND_BYTES: int = (1 << 23) - 1
const MAX_PACKETS: int = 1 << 16
const MAX_REQUEST_BYTES: int = 1 << 22
## A host ends the connection at a frame of over 2 MiB. This leaves room for the id and the method.
const MAX_GUEST_REQUEST_BYTES: int = (1 << 21) - 256
const MAX_IN_FLIGHT: int = 4096
const HANDSHAKE_MS: int = 10_000
## What a host means by the reasons with which it closes a guest's connection.
const DISMISSALS: Dictionary[String, String] = {
	"unauthorized": "the host does not know this player any more; ask for a new invite",
	"invalid": "that is not an invite, or it is damaged; copy all of it again",
	"not_found": "the host is not in that room; ask for an invite to one of its rooms",
	"forbidden": "the host may not admit anyone to that room",
	"invite_expired": "the invite has expired; ask for a new one",
	"invite_spent": "the invite has been used up; ask for a new one",
	"invite_revoked": "the invite has been revoked; ask for a new one",
	"banned": "this player has been banned from the room",
	"too_many": "the host has no place for another connection of this player's",
	"rate_limited": "this game has asked more of the host than it allows",
}

var is_open: bool = false
## The result of the last hello that was accepted.
var welcome: Dictionary = {}
## If above 0, the connection ends once it has been silent for this long, though it was asked. A line that has died,
## as when a phone changes network, closes no socket.
var silence_ms: int = 0

var _socket: WebSocketPeer
var _api: String
var _proof: Dictionary
var _deadline: int
var _heard_at: int
## When a silent line was asked for a sign of life, or -1.
var _asked_at: int = -1
var _last_id: int = 0
var _in_flight: Dictionary[int, _Call] = {}
var _reader: _Reader = _Reader.new()
var _writer: _Writer = _Writer.new()
## The start of a frame as far as its id, and for each method the part from there to its parameters.
var _with_id: PackedByteArray = PackedByteArray([0xa3]) + _writer.encode("id")
var _middles: Dictionary[String, PackedByteArray] = {}


static func other_protocol(theirs: Variant) -> WorldResult:
	var spoken: String = str(theirs).trim_suffix(".0").left(20)
	var older: String = "the addon" if spoken.to_int() > PROTOCOL else "the worldnode binary"
	var sentence: String = "the node speaks protocol %s and this addon speaks %d; upgrade %s"
	return WorldResult.refusal("protocol", sentence % [spoken, PROTOCOL, older])


## proof has the fields of the hello that say who this is: a token, or a guest's.
func open(api: String, proof: Dictionary) -> void:
	_api = api
	_proof = proof
	_deadline = Time.get_ticks_msec() + HANDSHAKE_MS
	_socket = WebSocketPeer.new()
	_socket.inbound_buffer_size = INBOUND_BYTES
	_socket.outbound_buffer_size = OUTBOUND_BYTES
	_socket.max_queued_packets = MAX_PACKETS
	var error: Error = _socket.connect_to_url(api) if api.begins_with("ws://") or api.begins_with("wss://") else ERR_INVALID_PARAMETER
	if error == FAILED: # a native build can hear at once that nobody listens
		end(_why_closed(""))
	elif error != OK:
		end(WorldResult.refusal("invalid", "\"%s\" is not an address such as ws://127.0.0.1:4100/v1" % api.c_escape()))


func close(why: WorldResult) -> void:
	if _socket != null:
		_socket.close()
	_socket = null
	is_open = false
	var lost: Array[_Call] = _in_flight.values()
	_in_flight.clear()
	for request: _Call in lost:
		request.finish(why)


func is_active() -> bool:
	return _socket != null


func is_idle() -> bool:
	return _in_flight.is_empty()


func has_room() -> bool:
	if not is_open or _in_flight.size() >= MAX_IN_FLIGHT or _socket.get_ready_state() != WebSocketPeer.STATE_OPEN:
		return false
	return _socket.get_current_outbound_buffered_amount() < OUTBOUND_BYTES - MAX_REQUEST_BYTES - 1024


func send(request: _Call) -> void:
	if request.params.size() > MAX_GUEST_REQUEST_BYTES and not _proof.has("token"):
		request.finish(WorldResult.refusal("too_large", "%s has more than a guest's 2 MiB of parameters; put large data in a blob" % request.method))
		return
	if not request.wants_reply:
		_put(PackedByteArray([0xa2]), request.method, request.params)
		request.finish(WorldResult.of())
		return
	_last_id += 1
	_in_flight[_last_id] = request
	_put(_with_id + _writer.encode(_last_id), request.method, request.params)


## Sends a request at once, and returns its answer.
func ask(method: String, params: Dictionary = {}) -> WorldResult:
	if not is_open:
		return WorldResult.refusal("unreachable", "the connection to the node was lost")
	var request: _Call = _Call.new(method, _writer.encode_params(params))
	send(request)
	return await request.wait()


func poll() -> void:
	var socket: WebSocketPeer = _socket
	if socket == null:
		return
	socket.poll()
	var has_slept: bool = Time.get_ticks_msec() - _heard_at > HANDSHAKE_MS and OS.has_feature("web")
	var bytes: int = 0
	while socket == _socket and socket.get_available_packet_count() > 0:
		# A hidden page is not polled while its socket goes on filling, and may have lost what lies beyond this.
		if has_slept and (bytes > INBOUND_BYTES >> 1 or socket.get_available_packet_count() > MAX_PACKETS >> 1):
			end(WorldResult.refusal("unreachable", "too much came while the page was hidden"))
			return
		var packet: PackedByteArray = socket.get_packet()
		bytes += packet.size()
		_receive(packet)
	if bytes > 0:
		_heard_at = Time.get_ticks_msec()
		_asked_at = -1
	if socket != _socket:
		return
	if socket.get_ready_state() == WebSocketPeer.STATE_CLOSED:
		end(_why_closed(socket.get_close_reason()))
	elif not is_open and Time.get_ticks_msec() > _deadline:
		end(WorldResult.refusal("unreachable", "%s did not answer as a node does" % _api))
	elif is_open and silence_ms > 0:
		_watch_line()


## The time runs from the asking, so a game that has stood still blames nobody.
func _watch_line() -> void:
	var now: int = Time.get_ticks_msec()
	if _asked_at < 0 and (now - _heard_at) * 3 > silence_ms:
		_asked_at = now
		ask("room.clock")
	elif _asked_at >= 0 and (now - _asked_at) * 3 > silence_ms * 2:
		end(WorldResult.refusal("unreachable", "%s has stopped answering" % _api))


func _put(head: PackedByteArray, method: String, params: PackedByteArray) -> void:
	if not _middles.has(method):
		_middles[method] = _writer.encode("method") + _writer.encode(method) + _writer.encode("params")
	if _socket.get_ready_state() == WebSocketPeer.STATE_OPEN and _socket.send(head + _middles[method] + params) != OK:
		_socket.close(-1) # the next poll fails what is in flight


func _receive(packet: PackedByteArray) -> void:
	var is_json: bool = not packet.is_empty() and packet[0] == 0x7b # as the node's greeting is
	var frame: Variant = JSON.parse_string(packet.get_string_from_utf8()) if is_json else _reader.decode(packet)
	if frame is not Dictionary or frame.get("params", {}) is not Dictionary:
		end(WorldResult.refusal("unreachable", "%s sent something that is not a frame" % _api))
	elif not frame.has("method"):
		_answer(frame)
	elif is_open:
		notified.emit(str(frame["method"]), frame.get("params", {}))
	elif str(frame["method"]) == "hello":
		_greet(frame.get("params", {}).get("protocol"))


func _answer(frame: Dictionary) -> void:
	var id: Variant = frame.get("id")
	if id is not int or not _in_flight.has(id):
		return
	var request: _Call = _in_flight[id]
	_in_flight.erase(id)
	if frame.has("error"):
		var error: Dictionary = frame["error"]
		request.finish(WorldResult.refusal(error.get("data", {}).get("reason", "invalid"), str(error.get("message"))))
	else:
		request.finish(WorldResult.of(frame.get("result", {})))


func _greet(protocol: Variant) -> void:
	if protocol is not float or protocol != PROTOCOL:
		end(other_protocol(protocol))
		return
	var socket: WebSocketPeer = _socket
	var hello: _Call = _Call.new("hello", _writer.encode(_proof.merged({"protocol": PROTOCOL, "mirror": true})))
	send(hello)
	var result: WorldResult = await hello.wait()
	if socket != _socket:
		return
	if result.ok:
		is_open = true
		welcome = result.data
		opened.emit(result.data["member"])
	else:
		end(result)


## Godot hides the packets that came just before a close, so a refused hello may show only here.
func _why_closed(reason: String) -> WorldResult:
	var was_slow: bool = reason == "unauthorized" and Time.get_ticks_msec() > _deadline # it is about a game that stood still
	if reason == "protocol":
		return other_protocol("unknown")
	if reason == "unauthorized" and _proof.has("token") and not was_slow:
		return WorldResult.refusal(reason, "the node refused the token; it has a new one at each start, in its status file")
	if DISMISSALS.has(reason) and not _proof.has("token") and not was_slow:
		return WorldResult.refusal(reason, DISMISSALS[reason])
	return WorldResult.refusal("unreachable", ("the connection to %s was lost" if is_open else "no node answers at %s") % _api)


## Ends the connection as a loss does, so that the dialer makes another.
func end(why: WorldResult) -> void:
	_socket.close()
	_socket = null
	is_open = false
	closed.emit(why)
	close(why)
