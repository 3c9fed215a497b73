@tool
extends RefCounted
## The project settings under worldnode/. An argument after "--", such as
## --worldnode-data-folder=DIR, overrides one for a single run.

const NAMES: Array[String] = [
	"autostart", "binary", "data_folder", "internet", "extra_flags", "host", "always_guest",
	"attach_status_file", "attach_api", "attach_token", "timeout_seconds",
]

var autostart: bool = true
var binary: String = ""
var data_folder: String = "user://worldnode"
var internet: bool = false
var extra_flags: PackedStringArray = []
var host: String = ""
var always_guest: bool = false
var attach_status_file: String = ""
var attach_api: String = ""
var attach_token: String = ""
var timeout_seconds: float = 30.0


static func register() -> void:
	var defaults: RefCounted = new()
	for name: String in NAMES:
		var path: String = "worldnode/" + name
		var value: Variant = defaults.get(name)
		if not ProjectSettings.has_setting(path):
			ProjectSettings.set_setting(path, value)
		ProjectSettings.set_initial_value(path, value)
		ProjectSettings.set_as_basic(path, true)
		ProjectSettings.add_property_info({"name": path, "type": typeof(value)})


func read(arguments: PackedStringArray) -> void:
	register() # Godot does not save a setting that has its default, though it saves that setting's overrides
	for name: String in NAMES:
		set(name, ProjectSettings.get_setting_with_override("worldnode/" + name))
		var flag: String = "--worldnode-%s=" % name.replace("_", "-")
		for argument: String in arguments:
			if argument.begins_with(flag):
				_override(name, argument.trim_prefix(flag))


func attaches() -> bool:
	return attach_status_file != "" or attach_api != ""


func _override(name: String, text: String) -> void:
	match name:
		"autostart", "internet", "always_guest":
			set(name, text.to_lower() == "true")
		"timeout_seconds":
			timeout_seconds = text.to_float()
		"extra_flags":
			extra_flags = extra_flags + PackedStringArray([text])
		_:
			set(name, text)
