class_name WorldLink
extends RefCounted
## A link to a blob. A key whose value holds one keeps that blob in the room.

const _BASE32: String = "abcdefghijklmnopqrstuvwxyz234567"

## The CID in binary.
var bytes: PackedByteArray
## The CID as text, such as "bafkrei…".
var cid: String:
	get:
		var text: String = "b"
		var held: int = 0
		var bits: int = 0
		for byte: int in bytes:
			held = (held << 8 | byte) & 0xfff
			bits += 8
			while bits >= 5:
				bits -= 5
				text += _BASE32[held >> bits & 31]
		return text + (_BASE32[held << (5 - bits) & 31] if bits > 0 else "")


## Returns null unless the text is a CID in base32.
static func parse(text: String) -> WorldLink:
	var link: WorldLink = WorldLink.new()
	var held: int = 0
	var bits: int = 0
	for letter: String in text.substr(1):
		held = (held << 5 | maxi(_BASE32.find(letter), 0)) & 0xfff
		bits += 5
		if bits >= 8:
			bits -= 8
			link.bytes.append(held >> bits & 255)
	return link if link.bytes.size() >= 36 and link.cid == text else null


func _to_string() -> String:
	return cid
