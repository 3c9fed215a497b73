extends RefCounted
## One end of the connection between a client and the server, over the room's messages.
##
## Reliable packets share one byte stream, with a sliding window for flow control. The nodes deliver it in order or say that they
## could not, so nothing is sent again: a gap ends the link. Unreliable packets go in datagrams. Both hold records,
## each a type (1 byte), a channel (1), a size (4) and that many bytes.

const _Frame := preload("frame.gd")
const _Messages := preload("../api/messages.gd")

## A record's type is a [enum MultiplayerPeer.TransferMode], or else this: a peer's id (4 bytes) and its member, or none if it has left.
const ROSTER: int = 3
const RECORD_HEADER_BYTES: int = 6
const MAX_PACKET_BYTES: int = 1 << 22
const MAX_BACKLOG_BYTES: int = 1 << 24
## Well under what a host keeps for a guest that is not reading.
const WINDOW_BYTES: int = 1 << 18
const MAX_BODY_BYTES: int = 1 << 16
## Small packets share a datagram up to this size, which a QUIC datagram holds.
const DATAGRAM_BYTES: int = 1000
const MAX_HELD_BYTES: int = 1 << 18
## How long a datagram waits for reliable packets that it has overtaken, such as the spawn of the node that it is for.
const HOLD_MS: int = 50
const HEARTBEAT_MS: int = 1000


class _Packet:
	var from: int
	var type: int
	var channel: int
	var bytes: PackedByteArray


class _Held:
	var frame: _Frame
	var until: int


var member: String
var token: int
## The peer id of the other end.
var id: int
## Once it is false nothing more is sent or received, but what has come can still be taken.
var is_open: bool = true
## Whether either end has told the other not to come back.
var is_dismissed: bool = false

var _messages: _Messages
## The link's clock, which stands still while the game does.
var _now: int = 0
var _heard_at: int = 0
var _spoke_at: int = 0

## The outgoing stream: the other end has read it up to _acked, and _backlog follows _sent.
var _acked: int = 0
var _sent: int = 0
var _backlog: PackedByteArray = []
## The datagram that is being filled, and the length of the stream when it was begun.
var _datagram: PackedByteArray = []
var _datagram_after: int = 0
var _datagrams_sent: int = 0

## The incoming stream: _unparsed ends at _received. It had come up to _read at the last take(), and the other end knows of _reported.
var _reported: int = 0
var _read: int = 0
var _received: int = 0
var _unparsed: PackedByteArray = []
var _held: Array[_Held] = []
var _held_bytes: int = 0
## For each channel, the newest datagram from which an ordered packet has been taken.
var _newest: Dictionary[int, int] = {}


func _init(messages: _Messages, to_member: String, with_token: int, peer_id: int) -> void:
	_messages = messages
	member = to_member
	token = with_token
	id = peer_id


## Sends a frame reliably, and ends the link if it does not arrive.
func send(kind: _Frame.Kind, first: int = 0, second: int = 0, body: PackedByteArray = PackedByteArray()) -> void:
	_spoke_at = _now
	var result: WorldResult = await _messages.send(member, _Messages.PEER_FRAME, _Frame.encode(kind, token, first, second, body))
	if not result.ok:
		is_open = false


## Queues a record until the next flush(). Returns false if the other end is so far behind that the link has been closed.
func put(type: int, channel: int, bytes: PackedByteArray) -> bool:
	if not is_open:
		return true
	var record: PackedByteArray = [type, channel, 0, 0, 0, 0]
	record.encode_u32(2, bytes.size())
	record.append_array(bytes)
	if type < MultiplayerPeer.TRANSFER_MODE_RELIABLE and record.size() <= MAX_BODY_BYTES:
		var written: int = _sent + _backlog.size()
		if written != _datagram_after or _datagram.size() + record.size() > DATAGRAM_BYTES:
			_send_datagram()
		_datagram_after = written
		_datagram.append_array(record)
	elif _backlog.size() + record.size() <= MAX_BACKLOG_BYTES:
		_backlog.append_array(record)
	else:
		close()
	return is_open


func flush() -> void:
	_send_datagram()
	var size: int = mini(_backlog.size(), _acked + WINDOW_BYTES - _sent)
	for at: int in range(0, size, MAX_BODY_BYTES):
		_send_stream(_backlog.slice(at, mini(at + MAX_BODY_BYTES, size)))
	if size > 0:
		_backlog = _backlog.slice(size)
	elif _now - _spoke_at >= HEARTBEAT_MS or _read - _reported >= MAX_BODY_BYTES:
		_send_stream(PackedByteArray())


func tick(elapsed_ms: int, timeout_ms: int) -> void:
	_now += elapsed_ms
	if _now - _heard_at > timeout_ms:
		close()


## Sends what the window allows, and says goodbye.
func close(dismiss: bool = false) -> void:
	if is_open:
		flush()
		send(_Frame.Kind.BYE, int(dismiss))
		is_open = false
		is_dismissed = dismiss


## Forgets what has come and has not been taken.
func discard() -> void:
	_unparsed.clear()
	_held.clear()
	_held_bytes = 0


func receive(frame: _Frame) -> void:
	if not is_open:
		return
	_heard_at = _now
	match frame.kind:
		_Frame.Kind.BYE:
			is_open = false
			is_dismissed = frame.first == 1
		_Frame.Kind.STREAM:
			var fits: bool = _received + frame.body.size() <= _reported + WINDOW_BYTES
			if frame.first != _received or not fits or frame.second < _acked or frame.second > _sent:
				close()
				return
			_acked = frame.second
			_received += frame.body.size()
			_unparsed.append_array(frame.body)
		_Frame.Kind.DATAGRAM:
			if frame.body.size() <= MAX_BODY_BYTES:
				_hold(frame)


## Returns the records that have come, in the order that they were put as far as that can be told.
func take() -> Array[_Packet]:
	var packets: Array[_Packet] = []
	var start: int = _received - _unparsed.size()
	var at: int = 0
	while true:
		_release(start + at, packets)
		var packet: _Packet = _parse(_unparsed, at)
		if packet == null:
			break
		packets.append(packet)
		at += RECORD_HEADER_BYTES + packet.bytes.size()
	if at > 0:
		_unparsed = _unparsed.slice(at)
	_read = _received
	return packets


func _send_stream(body: PackedByteArray) -> void:
	if is_open:
		_reported = _read
		_sent += body.size()
		send(_Frame.Kind.STREAM, _sent - body.size(), _read, body)


func _send_datagram() -> void:
	if is_open and not _datagram.is_empty():
		_datagrams_sent += 1
		_messages.send_peer_datagram(member, _Frame.encode(_Frame.Kind.DATAGRAM, token, _datagrams_sent, _datagram_after, _datagram))
	_datagram.clear()


func _hold(frame: _Frame) -> void:
	var held: _Held = _Held.new()
	held.frame = frame
	held.until = _now + HOLD_MS
	_held.append(held)
	_held_bytes += _Frame.HEADER_BYTES + frame.body.size()
	while _held_bytes > MAX_HELD_BYTES:
		_pop_held()


func _pop_held() -> _Frame:
	var held: _Held = _held.pop_front()
	_held_bytes -= _Frame.HEADER_BYTES + held.frame.body.size()
	return held.frame


## Adds the packets of the datagrams that were written before this offset of the stream, or have waited long enough.
func _release(offset: int, packets: Array[_Packet]) -> void:
	while not _held.is_empty() and (_held[0].frame.second <= offset or _held[0].until <= _now):
		var frame: _Frame = _pop_held()
		var at: int = 0
		var packet: _Packet = _parse(frame.body, at)
		while packet != null:
			if packet.type == MultiplayerPeer.TRANSFER_MODE_UNRELIABLE:
				packets.append(packet)
			elif packet.type == MultiplayerPeer.TRANSFER_MODE_UNRELIABLE_ORDERED and frame.first >= _newest.get(packet.channel, 0):
				_newest[packet.channel] = frame.first
				packets.append(packet)
			at += RECORD_HEADER_BYTES + packet.bytes.size()
			packet = _parse(frame.body, at)


## Returns null if the record at this offset is not whole. One that no peer would send also closes the link.
func _parse(bytes: PackedByteArray, at: int) -> _Packet:
	var start: int = at + RECORD_HEADER_BYTES
	if start > bytes.size():
		return null
	var size: int = bytes.decode_u32(at + 2)
	if bytes[at] > ROSTER or size == 0 or size > MAX_PACKET_BYTES:
		close()
		return null
	if start + size > bytes.size():
		return null
	var packet: _Packet = _Packet.new()
	packet.from = id
	packet.type = bytes[at]
	packet.channel = bytes[at + 1]
	packet.bytes = bytes.slice(start, start + size)
	return packet
