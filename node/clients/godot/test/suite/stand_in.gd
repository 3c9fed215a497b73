extends "res://addons/worldnode/core/system.gd"
## A system whose processes and files are the test's. It answers with what it last heard.

var favour: Callable
var pid: int
var platform: String = "linux"
var exported: bool = false
var game_folder: String = "/game"
var present: Array[String] = []
var made_executable: Array[String] = []
var started: Array[PackedStringArray] = []
## The real pid of each process that was started, or 0 until it is known.
var pids: Array[int] = []

var _ended: Dictionary[int, bool] = {}
var _files: Dictionary[String, String] = {}
var _asking: bool = false


func can_start_processes() -> bool:
	return true


func os() -> String:
	return platform


func architecture() -> String:
	return "amd64"


func is_exported() -> bool:
	return exported


func own_pid() -> int:
	return pid


func own_folder() -> String:
	return game_folder


func search_path() -> String:
	return "C:/a;C:/b" if platform == "windows" else "/a::/b"


func absolute(path: String) -> String:
	return super(path) if exported else path.replace("res://", "/project/")


func exists(path: String) -> bool:
	return path in present


func read(path: String) -> String:
	return _files.get_or_add(path, "")


func remove(path: String) -> void:
	_files.erase(path)
	favour.call("remove", [path])


func make_folder(_path: String) -> void:
	pass


func make_executable(path: String) -> void:
	made_executable.append(path)


func spawn(binary: String, arguments: PackedStringArray) -> int:
	started.append(PackedStringArray([binary]) + arguments)
	pids.append(0)
	_files[arguments[2].path_join("status.json")] = ""
	_spawn(pids.size() - 1, arguments)
	return pids.size() - 1


func is_running(index: int) -> bool:
	if not _asking and pids[index] != 0:
		_catch_up(index)
	return not _ended.has(index)


func kill(index: int) -> void:
	if pids[index] != 0:
		favour.call("kill", [pids[index]])


func _spawn(index: int, arguments: PackedStringArray) -> void:
	pids[index] = int(await favour.call("spawn", [arguments]))


func _catch_up(index: int) -> void:
	_asking = true
	var running: bool = await favour.call("is_running", [pids[index]])
	for path: String in _files.keys():
		var text: String = await favour.call("read", [path])
		if _files.has(path):
			_files[path] = text
	if not running:
		_ended[index] = true
	_asking = false
