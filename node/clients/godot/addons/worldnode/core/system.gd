extends RefCounted
## All that the sidecar asks of the operating system, so that tests can stand in for it.


func can_start_processes() -> bool:
	return OS.has_feature("pc")


func is_windows() -> bool:
	return OS.has_feature("windows")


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
	if path.begins_with("res://") and not OS.has_feature("editor"):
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


## Returns a pid or -1. On Unix a program that cannot be run has a pid too, and ends at once.
func spawn(binary: String, arguments: PackedStringArray) -> int:
	return OS.create_process(binary, arguments)


## Only knows of this process's own children.
func is_running(pid: int) -> bool:
	return OS.is_process_running(pid)


func kill(pid: int) -> void:
	OS.kill(pid)
