extends RefCounted
## Stands in for EditorExportPlugin, which only the editor has, and for the platform and preset that it gives.

const EXPORT_MESSAGE_ERROR: int = 3
const HELPERS: StringName = &"codesign/entitlements/app_sandbox/helper_executables"

var errors: Array = []
var shared_objects: Array = []
var helpers: Array = []


func get_export_platform() -> Object:
	return self


func get_export_preset() -> Object:
	return self


func add_message(type: int, _category: String, message: String) -> void:
	if type == EXPORT_MESSAGE_ERROR:
		errors.append(message)


func add_shared_object(path: String, _tags: PackedStringArray, target: String) -> void:
	shared_objects.append([path, target])


func _get(option: StringName) -> Variant:
	return helpers if option == HELPERS else null


func _set(option: StringName, value: Variant) -> bool:
	if option == HELPERS:
		helpers = value
	return option == HELPERS
