extends RefCounted
## The CBOR tags of Godot's types, and their flat forms. Those below 0xb780 are the
## node's own; it passes the others through as unknown tags.

const LINK: int = 42
const TYPED_ARRAY: int = 0xb7a0
const TYPED_DICTIONARY: int = 0xb7a1

## For each type: its tag, the type of its content's items, and their count (-1 for any).
const FLAT: Dictionary = {
	TYPE_VECTOR2: [0xb700, TYPE_FLOAT, 2],
	TYPE_VECTOR3: [0xb701, TYPE_FLOAT, 3],
	TYPE_VECTOR4: [0xb702, TYPE_FLOAT, 4],
	TYPE_VECTOR2I: [0xb703, TYPE_INT, 2],
	TYPE_VECTOR3I: [0xb704, TYPE_INT, 3],
	TYPE_VECTOR4I: [0xb705, TYPE_INT, 4],
	TYPE_QUATERNION: [0xb706, TYPE_FLOAT, 4],
	TYPE_COLOR: [0xb707, TYPE_FLOAT, 4],
	TYPE_BASIS: [0xb708, TYPE_FLOAT, 9],
	TYPE_TRANSFORM2D: [0xb709, TYPE_FLOAT, 6],
	TYPE_TRANSFORM3D: [0xb70a, TYPE_FLOAT, 12],
	TYPE_RECT2: [0xb70b, TYPE_FLOAT, 4],
	TYPE_AABB: [0xb70c, TYPE_FLOAT, 6],
	TYPE_PLANE: [0xb70d, TYPE_FLOAT, 4],
	TYPE_STRING_NAME: [0xb780, TYPE_STRING, 1],
	TYPE_NODE_PATH: [0xb781, TYPE_STRING, 1],
	TYPE_RECT2I: [0xb782, TYPE_INT, 4],
	TYPE_PROJECTION: [0xb783, TYPE_FLOAT, 16],
	TYPE_PACKED_INT32_ARRAY: [0xb790, TYPE_INT, -1],
	TYPE_PACKED_INT64_ARRAY: [0xb791, TYPE_INT, -1],
	TYPE_PACKED_FLOAT32_ARRAY: [0xb792, TYPE_FLOAT, -1],
	TYPE_PACKED_FLOAT64_ARRAY: [0xb793, TYPE_FLOAT, -1],
	TYPE_PACKED_STRING_ARRAY: [0xb794, TYPE_STRING, -1],
	TYPE_PACKED_VECTOR2_ARRAY: [0xb795, TYPE_VECTOR2, -1],
	TYPE_PACKED_VECTOR3_ARRAY: [0xb796, TYPE_VECTOR3, -1],
	TYPE_PACKED_COLOR_ARRAY: [0xb797, TYPE_COLOR, -1],
	TYPE_PACKED_VECTOR4_ARRAY: [0xb798, TYPE_VECTOR4, -1],
}

static var _types: Dictionary[int, int] = {}


static func flatten(v: Variant) -> Array:
	match typeof(v):
		TYPE_VECTOR2, TYPE_VECTOR2I:
			return [v.x, v.y]
		TYPE_VECTOR3, TYPE_VECTOR3I:
			return [v.x, v.y, v.z]
		TYPE_VECTOR4, TYPE_VECTOR4I, TYPE_QUATERNION:
			return [v.x, v.y, v.z, v.w]
		TYPE_COLOR:
			return [v.r, v.g, v.b, v.a]
		TYPE_BASIS:
			return flatten(v.x) + flatten(v.y) + flatten(v.z)
		TYPE_TRANSFORM2D:
			return flatten(v.x) + flatten(v.y) + flatten(v.origin)
		TYPE_TRANSFORM3D:
			return flatten(v.basis) + flatten(v.origin)
		TYPE_RECT2, TYPE_RECT2I, TYPE_AABB:
			return flatten(v.position) + flatten(v.size)
		TYPE_PLANE:
			return [v.x, v.y, v.z, v.d]
		TYPE_PROJECTION:
			return flatten(v.x) + flatten(v.y) + flatten(v.z) + flatten(v.w)
		TYPE_STRING_NAME, TYPE_NODE_PATH:
			return [str(v)]
	return type_convert(v, TYPE_ARRAY)


## Returns the Variant that a tag stands for, or null. Any member can write any
## content under the tags that the node does not know, so it is checked first.
static func build(tag: int, content: Variant) -> Variant:
	if content is not Array or content.is_typed():
		return null
	var items: Array = content
	if tag == TYPED_ARRAY:
		return _typed_array(items)
	if tag == TYPED_DICTIONARY:
		return _typed_dictionary(items)
	if _types.is_empty():
		for known: int in FLAT:
			_types[FLAT[known][0]] = known
	if not _types.has(tag):
		return null
	var type: int = _types[tag]
	var form: Array = FLAT[type]
	if form[2] != -1 and form[2] != items.size() or not _all_are(items, form[1]):
		return null
	if form[1] == TYPE_INT and type != TYPE_PACKED_INT64_ARRAY and not items.is_empty():
		if items.min() < -0x80000000 or items.max() > 0x7fffffff:
			return null
	return _assemble(type, items)


static func _assemble(type: int, n: Array) -> Variant:
	match type:
		TYPE_VECTOR2:
			return Vector2(n[0], n[1])
		TYPE_VECTOR3:
			return _v3(n, 0)
		TYPE_VECTOR4:
			return _v4(n, 0)
		TYPE_VECTOR2I:
			return Vector2i(n[0], n[1])
		TYPE_VECTOR3I:
			return Vector3i(n[0], n[1], n[2])
		TYPE_VECTOR4I:
			return Vector4i(n[0], n[1], n[2], n[3])
		TYPE_QUATERNION:
			return Quaternion(n[0], n[1], n[2], n[3])
		TYPE_COLOR:
			return Color(n[0], n[1], n[2], n[3])
		TYPE_BASIS:
			return Basis(_v3(n, 0), _v3(n, 3), _v3(n, 6))
		TYPE_TRANSFORM2D:
			return Transform2D(Vector2(n[0], n[1]), Vector2(n[2], n[3]), Vector2(n[4], n[5]))
		TYPE_TRANSFORM3D:
			return Transform3D(_v3(n, 0), _v3(n, 3), _v3(n, 6), _v3(n, 9))
		TYPE_RECT2:
			return Rect2(n[0], n[1], n[2], n[3])
		TYPE_RECT2I:
			return Rect2i(n[0], n[1], n[2], n[3])
		TYPE_AABB:
			return AABB(_v3(n, 0), _v3(n, 3))
		TYPE_PLANE:
			return Plane(n[0], n[1], n[2], n[3])
		TYPE_PROJECTION:
			return Projection(_v4(n, 0), _v4(n, 4), _v4(n, 8), _v4(n, 12))
		TYPE_STRING_NAME, TYPE_NODE_PATH:
			return type_convert(n[0], type)
	return type_convert(n, type)


static func _v3(n: Array, at: int) -> Vector3:
	return Vector3(n[at], n[at + 1], n[at + 2])


static func _v4(n: Array, at: int) -> Vector4:
	return Vector4(n[at], n[at + 1], n[at + 2], n[at + 3])


static func _typed_array(parts: Array) -> Variant:
	if parts.size() != 2 or parts[1] is not Array or not _all_are(parts[1], parts[0]):
		return null
	return Array(parts[1], parts[0], &"", null)


static func _typed_dictionary(parts: Array) -> Variant:
	if parts.size() != 3 or parts[2] is not Dictionary:
		return null
	var map: Dictionary = parts[2]
	if not _all_are(map.keys(), parts[0]) or not _all_are(map.values(), parts[1]):
		return null
	return Dictionary(map, parts[0], &"", null, parts[1], &"", null)


static func _all_are(items: Array, type: Variant) -> bool:
	if type is not int or type < 0 or type >= TYPE_MAX or type == TYPE_OBJECT:
		return false
	if type != TYPE_NIL:
		for item: Variant in items:
			if typeof(item) != type:
				return false
	return true
