class_name WorldRaw
extends RefCounted
## A value that no Variant can hold, kept as its CBOR: text with a NUL in it, or a
## map with two keys that Godot takes for one. It is written back as it came.

var cbor: PackedByteArray


func _init(encoded: PackedByteArray = PackedByteArray()) -> void:
	cbor = encoded


func _to_string() -> String:
	return "<cbor %s>" % cbor.hex_encode()
