extends "case.gd"

const Reader := preload("res://addons/worldnode/values/reader.gd")
const Writer := preload("res://addons/worldnode/values/writer.gd")

var _reader: Reader = Reader.new()
var _writer: Writer = Writer.new()


func test_every_script_compiles() -> void:
	var folders: Array[String] = ["res://addons", "res://example", "res://guide", "res://test"]
	while not folders.is_empty():
		var folder: String = folders.pop_back()
		for child: String in DirAccess.get_directories_at(folder):
			folders.append(folder.path_join(child))
		for file: String in DirAccess.get_files_at(folder):
			if file.ends_with(".gd") and (file not in ["plugin.gd", "export_plugin.gd"] or ClassDB.class_exists("EditorPlugin")): # those extend the editor's classes
				check(load(folder.path_join(file)) != null, file)


func test_fixtures_decode_and_encode_to_the_same_bytes() -> void:
	var decoded: Dictionary = {}
	for file: String in ["values", "frames"]:
		for fixture: Dictionary in JSON.parse_string(FileAccess.get_file_as_string("res://test/%s.json" % file)):
			var value: Variant = _reader.decode(fixture["cbor"].hex_decode())
			check(not _reader.failed, fixture["name"])
			equal(_writer.encode(value).hex_encode(), fixture["cbor"], fixture["name"])
			decoded[fixture["name"]] = value
			if value is WorldLink:
				equal(value.cid, JSON.parse_string(fixture["json"])["$cid"], fixture["name"])
				equal(WorldLink.parse(value.cid).bytes, value.bytes, fixture["name"])
	equal(decoded["transform"], Transform3D(Vector3(1, 2, 3), Vector3(4, 5, 6), Vector3(7, 8, 9), Vector3(10, 11, 12)), "transform")
	equal(decoded["mixed array"], [1, 1.0, "1", null, [true]], "mixed array")
	equal(decoded["text beyond ASCII"], "café 世界 🐺", "text")
	equal(decoded["past 2^53"], 9007199254740993, "large integer")
	equal(decoded["largest half precision"], 65504.0, "half")
	check(WorldLink.parse("bafkrei!") == null, "a broken CID")


func test_floats_keep_their_bits() -> void:
	for bits: int in range(0, 0x7c01, 7):
		var bytes: PackedByteArray = [0xf9, bits >> 8, bits & 255]
		check(_writer.encode(_reader.decode(bytes)) == bytes, "half %x" % bits)
	var random: RandomNumberGenerator = RandomNumberGenerator.new()
	for i: int in 3000:
		var bytes: PackedByteArray = PackedInt32Array([random.randi(), random.randi()]).to_byte_array()
		for x: float in [bytes.decode_double(0), bytes.decode_float(0)]:
			check(is_nan(x) or _reader.decode(_writer.encode(x)) == x, "bits " + bytes.hex_encode())


func test_what_godot_cannot_hold_is_written_back_as_it_came() -> void:
	var odd: Array[String] = [
		"63610062", "a2f9000001f9800002", "d9b70382011b0000000100000000", "dbffffffffffffffff01",
		"d9b78001", "d9b7828101", "d9b790816161", "d9b7a0820281f5", "d9b7a082181880", "d9b7a1830404a10102", "d9b7a08219270f80",
	]
	for hex: String in odd:
		var value: Variant = _reader.decode(hex.hex_decode())
		check(value is WorldRaw or value is WorldTagged, "%s became %s" % [hex, value])
		equal(_writer.encode(value).hex_encode(), hex, "written back")
	for hex: String in ["", "18", "6261", "9b7fffffffffffffff", "a101", "0000", "9f", "1bffffffffffffffff", "81".repeat(100)]:
		_reader.decode(hex.hex_decode())
		check(_reader.failed, "%s was taken" % hex)


func test_every_variant_reaches_another_player_exactly() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var names: Array[StringName] = [&"a", &"b"]
	var scores: Dictionary[StringName, Vector2i] = {&"ana": Vector2i(1, 2)}
	var none: Array[int] = []
	var turn: Basis = Basis.from_euler(Vector3(0.1, 0.2, 0.3))
	var values: Array = [
		null, true, 1, 1.0, 0.1, -INF, NAN, 9223372036854775807, "", "é\r\n", &"name", ^"a/b:c", ^"",
		Vector2(0.1, 2), Vector2i(1, -2), Vector3(0.1, 0.2, NAN), Vector3i(1, 2, 3), Vector4(1, 2, 3, 0.4), Vector4i(1, 2, 3, 4),
		Rect2(0.1, 2, 3, 4), Rect2i(1, 2, 3, 4), Transform2D(0.3, Vector2(1, 2)), Plane(0.1, 2, 3, 4), turn, Quaternion(turn),
		AABB(Vector3.ONE, Vector3(1, 2, 3)), Transform3D(turn, Vector3(1, 2, 3)), Projection.create_perspective(70, 1.5, 0.1, 99),
		Color(0.1, 0.2, 0.3, 0.4), PackedByteArray([0, 255]), PackedInt32Array([-1, 2]), PackedInt64Array([1 << 60]),
		PackedFloat32Array([0.1]), PackedFloat64Array([0.1]), PackedStringArray(["a", ""]), PackedVector2Array([Vector2(0.1, 2)]),
		PackedVector3Array([Vector3.UP]), PackedColorArray([Color.TEAL]), PackedVector4Array([Vector4.ONE]), PackedInt32Array(),
		names, scores, none, {1: "a", "1": [names], Vector3i.ONE: {}, "$v3": 2},
	]
	var heard: Array = record(ana)
	for i: int in values.size():
		check(ana.set_state("state:%d" % i, values[i]), "setting %d" % i)
	ana.set_state("state:last", {hp = 7})
	await until("the values", bo.has_state.bind("state:last"))
	await ana.flush()
	for i: int in values.size():
		var got: Variant = bo.get_state("state:%d" % i, "absent")
		equal(got, values[i], "value %d" % i)
		equal(_writer.encode(got), _writer.encode(values[i]), "bits of %d" % i)
	equal(heard.size(), values.size() + 1, "signals, with no echo")
	equal(bo.get_state("state:last"), {"hp": 7}, "a StringName key")


func test_objects_and_oversize_values_are_refused() -> void:
	var state: State = unstarted()
	var heard: Array = record(state)
	var endless: Array = []
	endless.append(endless)
	for value: Variant in [self, {"a": [Resource.new()]}, record, finished, RID(), endless]:
		check(not state.set_state("state:x", value), "a value was taken")
		heard_only(heard, [["rejected", "state:x", "invalid"]], "refusal")
	endless.clear()
	state.set_state("state:x", "x".repeat(300_000))
	heard_only(heard, [["rejected", "state:x", "too_large"]], "a large value")
	check(not state.has_state("state:x"), "a refused value is there")
