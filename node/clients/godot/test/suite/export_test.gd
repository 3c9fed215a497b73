extends "case.gd"
## Which binary an export carries, and what the export plugin asks of the editor.

const Executable := preload("res://addons/worldnode/export/executable.gd")
const Exporter := preload("exporter.gd")
const Plan := preload("res://addons/worldnode/export/plan.gd")

const BIN: String = "res://addons/worldnode/bin/"
## The headers of each format, in hexadecimal, as far as the architecture.
const HEADS: Dictionary = {
	"linux-amd64": "7f454c46 02010100 00000000 00000000 0200 3e00",
	"linux-arm64": "7f454c46 02010100 00000000 00000000 0200 b700",
	"windows-amd64": "4d5a {to 0x3c} 40000000 50450000 6486",
	"windows-arm64": "4d5a {to 0x3c} 40000000 50450000 64aa",
	"darwin-arm64": "cffaedfe 0c000001",
	"darwin-universal": "cafebabe 00000002 01000007 00000003 00004000 00000100 0000000e 0100000c",
	"text": "76657273696f6e",
}

## The project's files, each as one of HEADS.
var _files: Dictionary = {}


func test_a_programs_header_names_its_platform() -> void:
	var real: PackedByteArray = Marshalls.base64_to_raw(await favour("head_of_binary"))
	equal(Array(Executable.platforms(real), TYPE_NIL, &"", null), [(await favour("machine"))["platform"]], "the node that the tests run")
	for damaged: String in ["", "7f", "4d5a" + "ff".repeat(100), "cafebabe"]:
		check(Executable.platforms(damaged.hex_decode()).is_empty(), "%s is taken for a program" % damaged)


func test_each_export_carries_its_own_platforms_binary() -> void:
	for row: Array in [
		["linux x86_64", "linux-amd64/worldnode"], ["linux arm64", "linux-arm64/worldnode"],
		["windows x86_64", "windows-amd64/worldnode.exe"], ["windows arm64", "windows-arm64/worldnode.exe"],
		["macos universal", "darwin-universal/worldnode"], ["macos arm64", "darwin-universal/worldnode"],
	]:
		_files[BIN + row[1]] = row[1].get_base_dir()
		_carries(_plan(row[0]), BIN + row[1])
	_carries(_plan("macos universal", "/out/game.zip"), BIN + "darwin-universal/worldnode")
	_refuses(_plan("linux x86_64", "/out/worldnode"), "Export it under another name")
	_refuses(_plan("windows x86_32"), "x86_64 and arm64 only")

	_files = {BIN + "worldnode": "linux-amd64", BIN + "darwin-arm64/worldnode": "darwin-arm64"}
	_carries(_plan("linux x86_64"), BIN + "worldnode")
	_carries(_plan("macos arm64"), BIN + "darwin-arm64/worldnode")
	_refuses(_plan("linux arm64"), "bin/worldnode is for linux-amd64. Put the worldnode binary for linux-arm64 at %slinux-arm64/worldnode" % BIN)
	_refuses(_plan("windows x86_64"), "for windows-amd64 at %swindows-amd64/worldnode.exe" % BIN)
	_files = {BIN + "darwin-universal/worldnode": "darwin-arm64", BIN + "worldnode": "text"}
	_refuses(_plan("macos universal"), "darwin-universal/worldnode is for darwin-arm64. %sworldnode is not a program" % BIN)


func test_an_export_follows_the_settings_of_its_platform() -> void:
	_files = {"res://tools/wn.exe": "windows-amd64", BIN + "worldnode": "linux-amd64"}
	var settings: Dictionary = {"binary.windows": "tools/wn", "binary.macos": "res://absent", "binary.packaged": "/usr/bin/worldnode", "attach_status_file.server": "/run/status.json"}
	settings.merge({"host.linux": "wss://play.example/v1", "always_guest.kiosk": true})
	for setting: String in settings:
		ProjectSettings.set_setting("worldnode/" + setting, settings[setting])
	_carries(_plan("windows x86_64"), "res://tools/wn.exe")
	_carries(_plan("linux x86_64"), BIN + "worldnode")
	_refuses(_plan("macos universal"), "at res://absent. Or change the setting worldnode/binary")
	for features: String in ["linux arm64 packaged", "linux arm64 server", "linux arm64 kiosk", "web wasm32", "android arm64"]:
		_carries(_plan(features), "")
	for pack: String in ["/out/patch.pck", "/out/patch.zip"]:
		_carries(_plan("linux arm64", pack), "")
	for setting: String in settings:
		ProjectSettings.set_setting("worldnode/" + setting, null)


func test_the_plugin_hands_the_binary_or_an_error_to_the_editor() -> void:
	ProjectSettings.set_setting("worldnode/binary", "res://test/program")
	var linux: Exporter = _begin("linux x86_64", "user://game.x86_64")
	equal([linux.shared_objects, linux.errors], [[["res://test/program", ""]], []], "for Linux")
	FileAccess.open("user://program", FileAccess.WRITE).store_string("as Godot has copied it")
	linux.call("_export_end")
	equal(FileAccess.get_unix_permissions("user://program") & 0b111_111_111, 0b111_101_101, "its permissions")

	var windows: Exporter = _begin("windows x86_64", "user://game.exe")
	check(windows.errors.size() == 1 and "res://test/program.exe" in windows.errors[0], "errors: %s" % [windows.errors])
	check(not FileAccess.file_exists(windows.shared_objects[0][0]), "the export would succeed")

	ProjectSettings.set_setting("worldnode/binary", "res://test/universal")
	var mac: Exporter = _begin("macos universal", "user://game.app")
	equal([mac.helpers, mac.shared_objects, mac.errors], [["/their/helper", "res://test/universal"], [], []], "for macOS")
	mac.call("_export_end")
	equal(mac.helpers, ["/their/helper"], "the preset afterwards")
	ProjectSettings.set_setting("worldnode/binary", "")


func test_a_binary_that_has_lost_its_permissions_is_made_executable() -> void:
	FileAccess.open("user://unpacked", FileAccess.WRITE).store_string("a program")
	FileAccess.set_unix_permissions("user://unpacked", 0b110_100_100)
	unstarted()._session.dialer.system.make_executable("user://unpacked")
	equal(FileAccess.get_unix_permissions("user://unpacked") & 0b111_111_111, 0b111_100_100, "its permissions")


func _head(kind: String) -> PackedByteArray:
	return HEADS[kind].replace("{to 0x3c}", "00".repeat(0x3a)).replace(" ", "").hex_decode()


func _plan(features: String, path: String = "/out/game") -> Plan:
	return Plan.new(features.split(" "), path, func(file: String) -> PackedByteArray: return _head(_files[file]) if _files.has(file) else PackedByteArray())


func _carries(plan: Plan, source: String) -> void:
	equal([plan.source, plan.problem], [source, ""], "the plan")


func _refuses(plan: Plan, words: String) -> void:
	check(plan.source == "" and words in plan.problem, "want a refusal with %s, got %s%s" % [words, plan.source, plan.problem])


## Runs the plugin's own text on the stand-in.
func _begin(features: String, path: String) -> Exporter:
	var folder: String = "res://addons/worldnode/export/"
	var script: GDScript = GDScript.new()
	var text: String = FileAccess.get_file_as_string(folder + "export_plugin.gd").replace("preload(\"", "preload(\"" + folder)
	script.source_code = text.replace("extends EditorExportPlugin", "extends \"res://test/suite/exporter.gd\"").replace("EditorExportPlatform.", "")
	equal(script.reload(), OK, "compiling")
	var plugin: Exporter = script.new()
	plugin.helpers = ["/their/helper"]
	plugin.call("_export_begin", features.split(" "), false, path, 0)
	return plugin
