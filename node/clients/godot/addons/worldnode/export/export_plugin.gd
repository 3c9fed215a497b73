@tool
extends EditorExportPlugin
## Puts the node in an exported game: beside the executable, or on macOS in Contents/Helpers.

const _Plan := preload("plan.gd")

## Godot copies the files in this option to Contents/Helpers, signs them and makes them executable, with or without
## the sandbox. It would take a shared object for a library, and give a universal one no helper's entitlements.
const _HELPERS: String = "codesign/entitlements/app_sandbox/helper_executables"
## A plugin's error does not fail an export, and a file that cannot be copied does.
const _NO_FILE: String = "res://addons/worldnode/bin/no node for this export"

## What is left to do when the export ends.
var _finish: Callable


func _get_name() -> String:
	return "worldnode"


func _export_begin(features: PackedStringArray, _is_debug: bool, path: String, _flags: int) -> void:
	var plan: _Plan = _Plan.new(features, path)
	var source: String = plan.source
	if plan.problem != "":
		get_export_platform().add_message(EditorExportPlatform.EXPORT_MESSAGE_ERROR, "worldnode", plan.problem)
		source = _NO_FILE
	if source == "":
		return
	if plan.system == "darwin":
		_add_helper(source)
		return
	add_shared_object(source, PackedStringArray(), "")
	if plan.system == "linux":
		_finish = _make_executable.bind(path.get_base_dir().path_join(source.get_file()))


func _export_end() -> void:
	if _finish.is_valid():
		_finish.call()
	_finish = Callable()


## The preset has the helper only while it is exported. Godot may save it meanwhile, so one may be left from before.
func _add_helper(source: String) -> void:
	var preset: Object = get_export_preset()
	var listed: Array = Array(preset.get(_HELPERS))
	var theirs: Array = listed.filter(func(helper: String) -> bool: return helper != source and helper != _NO_FILE)
	preset.set(_HELPERS, theirs + [source])
	_finish = preset.set.bind(_HELPERS, theirs)


## Godot copies a shared object without its permissions. Windows has none to give, and there a zip gets them from Godot.
func _make_executable(path: String) -> void:
	if FileAccess.file_exists(path):
		FileAccess.set_unix_permissions(path, 0b111_101_101)
