class_name WorldTagged
extends RefCounted
## A CBOR tag that has no Godot type, with its content. It is written back as it came.

var tag: int
var content: Variant


func _init(number: int = 0, value: Variant = null) -> void:
	tag = number
	content = value


func _to_string() -> String:
	return "%s(%s)" % [String.num_uint64(tag), content]
