extends RefCounted
## Encodes Variants as deterministic CBOR. Nothing but data is ever encoded.

const _Tags := preload("tags.gd")

const MAX_DEPTH: int = 32

## Why the last value was refused, or "".
var problem: String = ""

var _out: StreamPeerBuffer = StreamPeerBuffer.new()
var _scratch: PackedByteArray = [0, 0, 0, 0]


func _init() -> void:
	_out.big_endian = true


func encode(value: Variant) -> PackedByteArray:
	problem = ""
	_out.clear()
	_value(value, 0)
	return _out.data_array


## Encodes a request's parameters. Godot's own spellings of text and lists are made
## plain, since the node reads them, except in the values that it only stores.
func encode_params(params: Dictionary) -> PackedByteArray:
	problem = ""
	_out.clear()
	_value(_plain(params, 0), -3)
	return _out.data_array


func _plain(v: Variant, depth: int) -> Variant:
	if depth > 3:
		return v
	match typeof(v):
		TYPE_STRING_NAME:
			return str(v)
		TYPE_ARRAY, TYPE_PACKED_STRING_ARRAY:
			var list: Array = []
			for item: Variant in v:
				list.append(_plain(item, depth + 1))
			return list
		TYPE_DICTIONARY:
			var map: Dictionary = {}
			for key: Variant in v:
				map[str(key)] = v[key] if str(key) == "value" else _plain(v[key], depth + 1)
			return map
	return v


func _value(v: Variant, depth: int) -> void:
	if problem != "":
		return
	var type: int = typeof(v)
	match type:
		TYPE_STRING:
			var text: PackedByteArray = v.to_utf8_buffer()
			_head(3, text.size())
			_out.put_data(text)
		TYPE_FLOAT:
			_float(v)
		TYPE_INT:
			_head(0 if v >= 0 else 1, v if v >= 0 else ~v)
		TYPE_NIL:
			_out.put_u8(0xf6)
		TYPE_BOOL:
			_out.put_u8(0xf5 if v else 0xf4)
		TYPE_PACKED_BYTE_ARRAY:
			_head(2, v.size())
			_out.put_data(v)
		TYPE_ARRAY:
			_array(v, depth)
		TYPE_DICTIONARY:
			_dictionary(v, depth)
		TYPE_OBJECT:
			_object(v, depth)
		_:
			if not _Tags.FLAT.has(type):
				problem = "a %s means nothing to another game; send data that names it" % type_string(type)
				return
			var tag: int = _Tags.FLAT[type][0]
			_head(6, tag)
			_array(_Tags.flatten(v), depth + 1 if tag >= 0xb780 else 0)


func _array(items: Array, depth: int) -> void:
	var type: int = _kept(items.get_typed_builtin())
	if type != TYPE_NIL:
		_head(6, _Tags.TYPED_ARRAY)
		_head(4, 2)
		_head(0, type)
		depth += 2
	if _fits(depth):
		_head(4, items.size())
		for item: Variant in items:
			_value(item, depth + 1)


func _dictionary(map: Dictionary, depth: int) -> void:
	var key_type: int = _kept(map.get_typed_key_builtin())
	var value_type: int = _kept(map.get_typed_value_builtin())
	if key_type != TYPE_NIL or value_type != TYPE_NIL:
		_head(6, _Tags.TYPED_DICTIONARY)
		_head(4, 3)
		_head(0, key_type)
		_head(0, value_type)
		depth += 2
	if not _fits(depth):
		return
	var whole: StreamPeerBuffer = _out
	var by_key: Dictionary = {}
	_out = StreamPeerBuffer.new()
	_out.big_endian = true
	for key: Variant in map:
		_out.clear()
		# Godot takes &"hp" and "hp" for one key, and makes the first of {hp = 7}.
		_value(str(key) if key is StringName and key_type == TYPE_NIL else key, depth + 1)
		by_key[_out.data_array.hex_encode()] = map[key]
	_out = whole
	var order: Array = by_key.keys()
	order.sort()
	_head(5, order.size())
	for hex: String in order:
		_out.put_data(hex.hex_decode())
		_value(by_key[hex], depth + 1)


func _object(v: Variant, depth: int) -> void:
	if not is_instance_valid(v):
		_out.put_u8(0xf6)
	elif v is WorldRaw:
		_out.put_data(v.cbor)
	elif v is WorldLink:
		_head(6, _Tags.LINK)
		_value(PackedByteArray([0]) + v.bytes, depth)
	elif v is WorldTagged:
		if _fits(depth):
			_head(6, v.tag)
			_value(v.content, depth + 1)
	else:
		problem = "it holds a %s, and objects are never sent; store a path or a Dictionary of its fields" % v.get_class()


func _kept(type: int) -> int:
	return TYPE_NIL if type == TYPE_OBJECT else type


func _fits(depth: int) -> bool:
	if depth >= MAX_DEPTH:
		problem = "it is nested more than %d deep, or holds itself" % MAX_DEPTH
	return problem == ""


## Takes n as unsigned.
func _head(major: int, n: int) -> void:
	if n < 0 or n > 0xffffffff:
		_out.put_u8(major << 5 | 27)
		_out.put_64(n)
	elif n < 24:
		_out.put_u8(major << 5 | n)
	elif n <= 0xff:
		_out.put_u16((major << 5 | 24) << 8 | n)
	elif n <= 0xffff:
		_out.put_u8(major << 5 | 25)
		_out.put_u16(n)
	else:
		_out.put_u8(major << 5 | 26)
		_out.put_u32(n)


func _float(x: float) -> void:
	var half: int = 0x7e00
	if not is_nan(x):
		_scratch.encode_float(0, x)
		if _scratch.decode_float(0) != x:
			_out.put_u8(0xfb)
			_out.put_double(x)
			return
		half = _half(_scratch.decode_u32(0))
	if half < 0:
		_out.put_u8(0xfa)
		_out.put_float(x)
	else:
		_out.put_u8(0xf9)
		_out.put_u16(half)


## Returns the 16 bits that hold a 32-bit float exactly, or -1 if none do.
func _half(bits: int) -> int:
	var sign_bit: int = bits >> 16 & 0x8000
	var exponent: int = (bits >> 23 & 0xff) - 127
	var fraction: int = bits & 0x7fffff
	if bits & 0x7fffffff == 0:
		return sign_bit
	if exponent == 128:
		return sign_bit | 0x7c00
	if exponent > 15 or exponent < -24:
		return -1
	if exponent >= -14:
		return sign_bit | (exponent + 15) << 10 | fraction >> 13 if fraction & 0x1fff == 0 else -1
	var shift: int = -1 - exponent
	fraction |= 0x800000
	return sign_bit | fraction >> shift if fraction & ((1 << shift) - 1) == 0 else -1
