extends RefCounted
## Compares and copies values as the node would: by content, type and bits.

const _Writer := preload("writer.gd")


static func same(a: Variant, b: Variant) -> bool:
	var type: int = typeof(a)
	if type != typeof(b):
		return false
	match type:
		TYPE_NIL, TYPE_BOOL, TYPE_INT, TYPE_STRING, TYPE_PACKED_BYTE_ARRAY:
			return a == b
		TYPE_ARRAY, TYPE_DICTIONARY:
			if a.size() != b.size():
				return false
		TYPE_OBJECT:
			pass
		_:
			if hash(a) != hash(b): # unlike ==, the hash takes every NaN alike
				return false
	if var_to_bytes(a) == var_to_bytes(b): # quick, but upset by the order of keys and by links
		return true
	var writer: _Writer = _Writer.new()
	return writer.encode(a) == writer.encode(b)


static func copy(value: Variant) -> Variant:
	var type: int = typeof(value)
	if type == TYPE_ARRAY or type == TYPE_DICTIONARY:
		return value.duplicate(true)
	return value.duplicate() if type >= TYPE_PACKED_BYTE_ARRAY else value
