extends RefCounted
## All that the sidecar asks of the operating system, so that tests can stand in for it.

const _Binaries := preload("binaries.gd")


func can_start_processes() -> bool:
	return OS.has_feature("pc")


## Returns "windows", "darwin" or "linux".
func os() -> String:
	return _Binaries.SYSTEMS.get(OS.get_name().to_lower(), "linux")


func architecture() -> String:
	return _Binaries.ARCHITECTURES.get(Engine.get_architecture_name(), Engine.get_architecture_name())


func is_exported() -> bool:
	return not OS.has_feature("editor")


func own_pid() -> int:
	return OS.get_process_id()


func own_folder() -> String:
	return OS.get_executable_path().get_base_dir()


func search_path() -> String:
	return OS.get_environment("PATH")


## An exported game's res:// is inside its pack, where nothing can be run, so it means the game's folder.
func absolute(path: String) -> String:
	if path.is_relative_path():
		path = "res://" + path
	if path.begins_with("res://") and is_exported():
		return own_folder().path_join(path.trim_prefix("res://"))
	return ProjectSettings.globalize_path(path)


func exists(path: String) -> bool:
	return FileAccess.file_exists(path)


func read(path: String) -> String:
	return FileAccess.get_file_as_string(path) if FileAccess.file_exists(path) else ""


func remove(path: String) -> void:
	if FileAccess.file_exists(path):
		DirAccess.remove_absolute(path)


func make_folder(path: String) -> void:
	DirAccess.make_dir_recursive_absolute(path)


## Godot's asset installer, and many other ways to copy a game, drop a file's permissions.
func make_executable(path: String) -> void:
	if os() == "windows":
		return
	var permissions: int = FileAccess.get_unix_permissions(path)
	if permissions & (FileAccess.UNIX_EXECUTE_OWNER | FileAccess.UNIX_EXECUTE_GROUP | FileAccess.UNIX_EXECUTE_OTHER) == 0:
		FileAccess.set_unix_permissions(path, permissions | FileAccess.UNIX_EXECUTE_OWNER)


## Returns a pid or -1. On Unix a program that cannot be run has a pid too, and ends at once.
func spawn(binary: String, arguments: PackedStringArray) -> int:
	return OS.create_process(binary, arguments)


## Only knows of this process's own children.
func is_running(pid: int) -> bool:
	return OS.is_process_running(pid)


func kill(pid: int) -> void:
	OS.kill(pid)
