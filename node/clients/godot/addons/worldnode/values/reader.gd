extends RefCounted
## Decodes the CBOR that a node sends, whose lengths are all definite.

const _Tags := preload("tags.gd")

const MAX_DEPTH: int = 64

## Whether the last input was cut short or malformed.
var failed: bool = false

var _bytes: PackedByteArray
var _at: int = 0
var _scratch: PackedByteArray = [0, 0, 0, 0, 0, 0, 0, 0]


func decode(bytes: PackedByteArray) -> Variant:
	_bytes = bytes
	_at = 0
	failed = false
	var value: Variant = _value(0)
	failed = failed or _at != bytes.size()
	return null if failed else value


func _value(depth: int) -> Variant:
	if failed or _at >= _bytes.size() or depth > MAX_DEPTH:
		return _fail()
	var start: int = _at
	var major: int = _bytes[_at] >> 5
	var info: int = _bytes[_at] & 31
	var n: int = info
	_at += 1
	if info >= 24:
		var width: int = 1 << (info - 24)
		if info > 27 or _at + width > _bytes.size():
			return _fail()
		_scratch.fill(0)
		for i: int in width:
			_scratch[i] = _bytes[_at + width - 1 - i]
		n = _scratch.decode_s64(0)
		_at += width
	if major < 6 and n < 0 or major >= 2 and major <= 5 and n > _bytes.size() - _at:
		return _fail()
	match major:
		3:
			return _text(start, n)
		7:
			return _simple(info, n)
		0:
			return n
		1:
			return ~n
		2:
			_at += n
			return _bytes.slice(_at - n, _at)
		4:
			var items: Array = []
			for i: int in n:
				items.append(_value(depth + 1))
			return items
		5:
			var map: Dictionary = {}
			for i: int in n:
				var key: Variant = _value(depth + 1)
				map[key] = _value(depth + 1)
			if map.size() != n:
				return WorldRaw.new(_bytes.slice(start, _at))
			return map
	return _tagged(n, _value(depth + 1))


func _text(start: int, size: int) -> Variant:
	if size == 0:
		return ""
	var utf8: PackedByteArray = _bytes.slice(_at, _at + size)
	_at += size
	if utf8.has(0):
		return WorldRaw.new(_bytes.slice(start, _at))
	if utf8[0] == 0xef: # Godot drops a byte order mark that comes first
		utf8.insert(0, 0x20)
		return utf8.get_string_from_utf8().substr(1)
	return utf8.get_string_from_utf8()


func _tagged(tag: int, content: Variant) -> Variant:
	if tag == _Tags.LINK and content is PackedByteArray and not content.is_empty():
		var link: WorldLink = WorldLink.new()
		link.bytes = content.slice(1)
		return link
	var built: Variant = _Tags.build(tag, content)
	return WorldTagged.new(tag, content) if typeof(built) == TYPE_NIL else built


func _simple(info: int, bits: int) -> Variant:
	match info:
		20, 21:
			return info == 21
		22:
			return null
		25:
			var exponent: int = bits >> 10 & 31
			var size: float = (bits & 0x3ff) * pow(2.0, -24)
			if exponent == 31:
				size = NAN if bits & 0x3ff else INF
			elif exponent > 0:
				size = (bits & 0x3ff | 0x400) * pow(2.0, exponent - 25)
			return -size if bits & 0x8000 else size
		26:
			return _scratch.decode_float(0)
		27:
			return _scratch.decode_double(0)
	return _fail()


func _fail() -> Variant:
	failed = true
	return null
