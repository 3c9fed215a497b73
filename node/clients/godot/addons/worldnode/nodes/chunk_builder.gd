extends RefCounted
## Turns one chunk's binary shapes into StaticBody3D nodes, a few shapes at a time.

const HEADER_BYTES: int = 24
const BOX: int = 6
const TRIANGLE: int = 9
const PILLAR: int = 10
## A physics engine indexes a body all at once, so each is kept small.
const SOLIDS_IN_A_BODY: int = 32
const TRIANGLES_IN_A_BODY: int = 256
## Ground may have no thickness, which a physics engine cannot hold.
const THINNEST: float = 0.05
## The corners of a box's faces, clockwise from outside. Bits 0, 1 and 2 choose max for x, y and z.
const BOX_FACES: Array[int] = [
	2, 3, 7, 2, 7, 6, 0, 4, 5, 0, 5, 1, 0, 2, 6, 0, 6, 4, 1, 5, 7, 1, 7, 3, 0, 1, 3, 0, 3, 2, 4, 6, 7, 4, 7, 5,
]
## The same for a pillar, whose top corners come before its bottom ones.
const PILLAR_FACES: Array[int] = [0, 2, 1, 3, 4, 5, 0, 1, 4, 0, 4, 3, 1, 2, 5, 1, 5, 4, 2, 0, 3, 2, 3, 5]

var size: int
var layer: int = 1
var draws: bool = false
var material: Material

var _floats: PackedFloat32Array
var _at: int = 0
var _boxes_end: int
var _triangles_end: int
var _faces: PackedVector3Array = []


## Returns false if the bytes are not shapes of a version that it knows.
func read(bytes: PackedByteArray) -> bool:
	if bytes.size() < HEADER_BYTES or bytes.slice(0, 4).get_string_from_ascii() != "WNCL":
		return false
	size = bytes.decode_u32(8)
	_boxes_end = bytes.decode_u32(12) * BOX
	_triangles_end = _boxes_end + bytes.decode_u32(16) * TRIANGLE
	if bytes.size() != HEADER_BYTES + 4 * (_triangles_end + bytes.decode_u32(20) * PILLAR):
		return false
	_floats = bytes.slice(HEADER_BYTES).to_float32_array()
	return true


func is_done() -> bool:
	return _at == _floats.size()


func next_body() -> StaticBody3D:
	var body: StaticBody3D = StaticBody3D.new()
	body.collision_layer = layer
	body.collision_mask = 0
	_faces = []
	if _at >= _boxes_end and _at < _triangles_end:
		_add_triangles(body)
	else:
		var end: int = _boxes_end if _at < _boxes_end else _floats.size()
		for i: int in SOLIDS_IN_A_BODY:
			if _at == end:
				break
			elif _at < _boxes_end:
				_add_box(body)
			else:
				_add_pillar(body)
	if draws:
		body.add_child(_mesh())
	return body


func _point() -> Vector3:
	_at += 3
	return Vector3(_floats[_at - 3], _floats[_at - 2], _floats[_at - 1])


func _add_box(body: StaticBody3D) -> void:
	var low: Vector3 = _point()
	var high: Vector3 = _point()
	low = low.min(high - Vector3.ONE * THINNEST)
	var shape: BoxShape3D = BoxShape3D.new()
	shape.size = high - low
	_add(body, shape, (low + high) / 2)
	if draws:
		for corner: int in BOX_FACES:
			_faces.append(low + shape.size * Vector3(corner & 1, corner >> 1 & 1, corner >> 2))


func _add_pillar(body: StaticBody3D) -> void:
	var corners: PackedVector3Array = [_point(), _point(), _point()]
	var bottom: float = minf(_floats[_at], minf(corners[0].y, minf(corners[1].y, corners[2].y)) - THINNEST)
	_at += 1
	for i: int in 3:
		corners.append(Vector3(corners[i].x, bottom, corners[i].z))
	var shape: ConvexPolygonShape3D = ConvexPolygonShape3D.new()
	shape.points = corners
	_add(body, shape, Vector3.ZERO)
	if draws:
		for corner: int in PILLAR_FACES:
			_faces.append(corners[corner])


func _add_triangles(body: StaticBody3D) -> void:
	var end: int = mini(_triangles_end, _at + TRIANGLES_IN_A_BODY * TRIANGLE)
	while _at < end:
		var corners: PackedVector3Array = [_point(), _point(), _point()]
		corners.reverse() # Godot's front is clockwise
		_faces.append_array(corners)
	var shape: ConcavePolygonShape3D = ConcavePolygonShape3D.new()
	shape.backface_collision = true
	shape.set_faces(_faces)
	_add(body, shape, Vector3.ZERO)
	if draws:
		var backs: PackedVector3Array = _faces.duplicate()
		backs.reverse()
		_faces = _faces + backs


func _add(body: StaticBody3D, shape: Shape3D, at: Vector3) -> void:
	var holder: int = body.create_shape_owner(body)
	body.shape_owner_set_transform(holder, Transform3D(Basis.IDENTITY, at))
	body.shape_owner_add_shape(holder, shape)


func _mesh() -> MeshInstance3D:
	var normals: PackedVector3Array = []
	for i: int in range(0, _faces.size(), 3):
		var normal: Vector3 = Plane(_faces[i], _faces[i + 1], _faces[i + 2]).normal
		normals.append_array([normal, normal, normal])
	var arrays: Array = []
	arrays.resize(Mesh.ARRAY_MAX)
	arrays[Mesh.ARRAY_VERTEX] = _faces
	arrays[Mesh.ARRAY_NORMAL] = normals
	var mesh: ArrayMesh = ArrayMesh.new()
	mesh.add_surface_from_arrays(Mesh.PRIMITIVE_TRIANGLES, arrays)
	var instance: MeshInstance3D = MeshInstance3D.new()
	instance.mesh = mesh
	instance.material_override = material
	return instance
