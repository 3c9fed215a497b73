extends "case.gd"
## What a link makes of frames that are reordered, missing or hostile, which loopback never brings. Its own frames go nowhere.

const Frame := preload("res://addons/worldnode/multiplayer/frame.gd")
const Link := preload("res://addons/worldnode/multiplayer/link.gd")
const Roster := preload("res://addons/worldnode/multiplayer/roster.gd")

const UNRELIABLE: int = MultiplayerPeer.TRANSFER_MODE_UNRELIABLE
const ORDERED: int = MultiplayerPeer.TRANSFER_MODE_UNRELIABLE_ORDERED
const RELIABLE: int = MultiplayerPeer.TRANSFER_MODE_RELIABLE


func test_a_link_orders_datagrams() -> void:
	var link: Link = _link()
	_give(link, Frame.Kind.DATAGRAM, 2, 0, _record(ORDERED, 1, 20))
	_give(link, Frame.Kind.DATAGRAM, 1, 0, _record(ORDERED, 1, 10) + _record(ORDERED, 2, 11) + _record(UNRELIABLE, 1, 12))
	equal(_taken(link), [20, 11, 12], "only a late ordered packet of the same channel is dropped")

	_give(link, Frame.Kind.DATAGRAM, 3, 7, _record(UNRELIABLE, 0, 31))
	equal(_taken(link), [], "a datagram that has overtaken the stream")
	_give(link, Frame.Kind.STREAM, 0, 0, _record(RELIABLE, 0, 30) + _record(RELIABLE, 0, 32))
	equal(_taken(link), [30, 31, 32], "its place in the stream")
	_give(link, Frame.Kind.DATAGRAM, 4, 1000, _record(UNRELIABLE, 0, 40))
	link.tick(Link.HOLD_MS, 1000)
	equal(_taken(link), [40], "one that has waited long enough")

	var filler: PackedByteArray = _record(UNRELIABLE, 0, 1, 1000)
	for i: int in 1000:
		_give(link, Frame.Kind.DATAGRAM, 5 + i, 0, filler)
	equal([_taken(link).size(), link.is_open], [Link.MAX_HELD_BYTES / (filler.size() + Frame.HEADER_BYTES), true], "a flood")
	link.tick(1001, 1000)
	check(not link.is_open, "silence ends it")


func test_a_link_ends_at_what_no_peer_would_send() -> void:
	var cases: Dictionary[String, Array] = {
		"a gap": [7, 0, _record(RELIABLE, 0, 1)],
		"an acknowledgement of nothing": [0, 1, PackedByteArray()],
		"more than the window": [0, 0, _record(RELIABLE, 0, 1, Link.WINDOW_BYTES)],
		"an unknown record": [0, 0, _record(9, 0, 1)],
		"an empty packet": [0, 0, _record(RELIABLE, 0, 1, 0)],
		"a packet of 4 GiB": [0, 0, PackedByteArray([RELIABLE, 0, 255, 255, 255, 255])],
	}
	for what: String in cases:
		var link: Link = _link()
		_give(link, Frame.Kind.STREAM, cases[what][0], cases[what][1], cases[what][2])
		equal([_taken(link), link.is_open], [[], false], what)

	var stalled: Link = _link()
	var packet: PackedByteArray = []
	packet.resize(Link.MAX_PACKET_BYTES)
	equal(range(4).map(func(_i: int) -> bool: return stalled.put(RELIABLE, 0, packet)), [true, true, true, false], "a backlog of 16 MiB")


func test_a_roster_keeps_ids_apart_and_is_bounded() -> void:
	var roster: Roster = Roster.new()
	roster.members[Roster.usual_id("bo")] = "someone with the same hash"
	equal(roster.admit("bo"), Roster.usual_id("bo") + 1, "a collision")
	for id: int in 1000:
		roster.apply(Roster.record(id, "cy"))
	equal([roster.members.size(), roster.members.has(0), roster.members.has(1)], [Roster.MAX_CLIENTS + 1, false, false], "a server that names too many")


func _link() -> Link:
	return Link.new(unstarted().messages, "bo", 1, 2)


func _record(type: int, channel: int, value: int, size: int = 1) -> PackedByteArray:
	var bytes: PackedByteArray = []
	bytes.resize(Link.RECORD_HEADER_BYTES + size)
	bytes.fill(value)
	bytes[0] = type
	bytes[1] = channel
	bytes.encode_u32(2, size)
	return bytes


func _give(link: Link, kind: Frame.Kind, first: int, second: int, body: PackedByteArray) -> void:
	link.receive(Frame.decode(Frame.encode(kind, link.token, first, second, body)))


func _taken(link: Link) -> Array:
	return Array(link.take()).map(func(packet: Link._Packet) -> int: return packet.bytes[0])
