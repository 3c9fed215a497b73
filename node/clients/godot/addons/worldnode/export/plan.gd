@tool
extends RefCounted
## Decides which binary an export carries. It uses nothing of the editor's, so any build of Godot can test it.

const _Binaries := preload("../core/binaries.gd")
const _Executable := preload("executable.gd")

## The system that is exported for, as Go spells it, or "" if it cannot start a node.
var system: String = ""
## The file to carry, or "".
var source: String = ""
## Why the game would have no node, with the way out, or "".
var problem: String = ""

var _read_head: Callable


## read_head takes a path, and returns the file's first bytes, or none if it is not there.
func _init(features: PackedStringArray, game_path: String, read_head: Callable = _head_of) -> void:
	_read_head = read_head
	for feature: String in _Binaries.SYSTEMS:
		if feature in features:
			system = _Binaries.SYSTEMS[feature]
	if system == "" or _is_only_a_pack(game_path):
		return
	if _setting("attach_api", features) != "" or _setting("attach_status_file", features) != "":
		return
	if _setting("host", features) != "" and _setting("always_guest", features) == "true":
		return
	var named: String = _Binaries.named(_setting("binary", features), system)
	if named == "" or named.begins_with("res://"): # any other path is one on the player's machine
		_choose(named, _architecture(features))
	if system != "darwin" and source != "" and source.get_file().nocasecmp_to(game_path.get_file()) == 0:
		problem = "The game's executable would be replaced by its node, since both are called %s. Export it under another name." % source.get_file()
		source = ""


static func _head_of(path: String) -> PackedByteArray:
	var file: FileAccess = FileAccess.open(path, FileAccess.READ)
	return file.get_buffer(_Executable.HEAD_BYTES) if file != null else PackedByteArray()


## Godot names the executable even when it goes on to zip a game for Windows or Linux. A zip for macOS may be either.
func _is_only_a_pack(game_path: String) -> bool:
	return game_path.get_extension() == "pck" or game_path.get_extension() == "zip" and system != "darwin"


func _setting(name: String, features: PackedStringArray) -> String:
	return str(ProjectSettings.get_setting_with_override_and_custom_features("worldnode/" + name, features)).strip_edges()


func _architecture(features: PackedStringArray) -> String:
	if system == "darwin" and _Binaries.UNIVERSAL in features:
		return _Binaries.UNIVERSAL
	for feature: String in _Binaries.ARCHITECTURES:
		if feature in features:
			return _Binaries.ARCHITECTURES[feature]
	return ""


func _choose(named: String, architecture: String) -> void:
	if architecture == "":
		problem = "The node runs on x86_64 and arm64 only. Choose one of those as the preset's Architecture."
		return
	var platform: String = "%s-%s" % [system, architecture]
	var needed: Array = ["darwin-amd64", "darwin-arm64"] if architecture == _Binaries.UNIVERSAL else [platform]
	var paths: Array[String] = [named]
	if named == "":
		paths = _Binaries.in_project(system, architecture)
	var misfits: String = ""
	for path: String in paths:
		var head: PackedByteArray = _read_head.call(path)
		var runs_on: Array[String] = _Executable.platforms(head)
		if needed.all(runs_on.has):
			source = path
			return
		if not head.is_empty():
			misfits += " %s is %s." % [path, "not a program" if runs_on.is_empty() else "for " + " and ".join(runs_on)]
	var way_out: String = "The addon's zip has one for every platform." if named == "" else "Or change the setting worldnode/binary for this platform."
	problem = "The game would have no node.%s Put the worldnode binary for %s at %s. %s" % [misfits, platform, paths[0], way_out]
