class_name WorldResult
extends RefCounted
## What a call came to. Branch on [member ok] and [member reason]; show [member message].

var ok: bool:
	get:
		return reason == ""
## One of the protocol's reasons, such as "forbidden", or "".
var reason: String = ""
var message: String = ""
## The fields of the method's result.
var data: Dictionary = {}


static func of(fields: Dictionary = {}) -> WorldResult:
	var result: WorldResult = WorldResult.new()
	result.data = fields
	return result


static func refusal(why: String, sentence: String) -> WorldResult:
	var result: WorldResult = WorldResult.new()
	result.reason = why
	result.message = sentence
	return result


func _to_string() -> String:
	return str(data) if ok else "%s: %s" % [reason, message]
