extends RefCounted
## Finds the binary, and keeps a node running on a data folder that no other copy of the game has.
##
## The node's own lock decides who has a folder. A node that ends before it is ready,
## on a folder where another one answers, is tried again on the next folder. If none answers
## and it has waited for the lock, the holder is starting or stopping, and it is tried on the same.

const _Binaries := preload("binaries.gd")
const _Connection := preload("connection.gd")
const _Settings := preload("settings.gd")
const _System := preload("system.gd")

const MAX_COPIES: int = 16
const MAX_RESTARTS: int = 3
## A node that has run for this long has its restarts forgiven.
const STEADY_MS: int = 60_000
## How long a node waits for a folder that another one has.
const LOCK_WAIT_MS: int = 1500

## The ready line of the running node, or empty.
var status: Dictionary = {}
## Once set, the sidecar has given up.
var problem: WorldResult
var data_folder: String

var _settings: _Settings
var _system: _System
var _binary: String
var _copy: int = 1
var _pid: int = -1
var _first_started: int
var _started: int
var _lived_ms: int
var _was_ready: bool = false
var _restarts: int = 0
var _probe: _Connection = _Connection.new()


## Returns the ready line in a status file's text, or nothing.
static func parse_status(text: String) -> Dictionary:
	var json: JSON = JSON.new()
	if json.parse(text) != OK or json.data is not Dictionary:
		return {}
	return json.data if json.data.get("api") is String and json.data.get("token") is String else {}


func _init(settings: _Settings, system: _System) -> void:
	_settings = settings
	_system = system
	_probe.opened.connect(_on_folder_taken)
	_probe.closed.connect(_on_probe_closed)


func start() -> void:
	if not _system.can_start_processes():
		_give_up("not_found", "this platform cannot start a node; set worldnode/host to the address of a host that serves guests")
		return
	var places: Array[String] = _places()
	var found: int = places.find_custom(_system.exists)
	if found < 0:
		var way_out: String = "export the game with the worldnode plugin enabled" if _system.is_exported() else "put it in addons/worldnode/bin"
		_give_up("not_found", "there is no worldnode binary; %s, or name it in the setting worldnode/binary. Looked for: %s" % [way_out, ", ".join(places)])
		return
	_binary = places[found]
	_system.make_executable(_binary)
	_first_started = Time.get_ticks_msec()
	_spawn()


func poll() -> void:
	_probe.poll()
	if _pid < 0:
		return
	if not _system.is_running(_pid):
		_on_exit()
	elif status.is_empty():
		status = parse_status(_system.read(_status_file()))
		if not status.is_empty():
			_was_ready = true
			_system.remove(_status_file())
		elif Time.get_ticks_msec() - _started > _settings.timeout_seconds * 1000:
			stop()
			_give_up("not_ready", "%s was not ready after %s s; raise worldnode/timeout_seconds if the machine is slow" % [_binary, _settings.timeout_seconds])


func stop() -> void:
	if _pid >= 0 and _system.is_running(_pid):
		_system.kill(_pid)
	_pid = -1
	status = {}


func _places() -> Array[String]:
	var os: String = _system.os()
	var export_folder: String = _Binaries.export_folder(os, _system.own_folder())
	var named: String = _Binaries.named(_settings.binary, os)
	var places: Array[String] = []
	if named != "":
		if _system.is_exported() and named.begins_with("res://"):
			places.append(export_folder.path_join(named.get_file()))
		places.append(_system.absolute(named))
		return places
	var file: String = _Binaries.file_name(os)
	if _system.is_exported():
		places.append(export_folder.path_join(file))
	for path: String in _Binaries.in_project(os, _system.architecture()):
		places.append(_system.absolute(path))
	for folder: String in [_system.own_folder()] + Array(_system.search_path().split(";" if os == "windows" else ":", false)):
		if folder.path_join(file) not in places:
			places.append(folder.path_join(file))
	return places


## Each game has a status file of its own, so that it never takes another's node for the one it started.
func _status_file() -> String:
	return "%s-starting-%d.json" % [data_folder, _system.own_pid()]


func _arguments() -> PackedStringArray:
	var arguments: PackedStringArray = [
		"run", "--data", data_folder, "--status-file", _status_file(), "--parent-pid", str(_system.own_pid()),
	]
	return arguments + _flags()


func _flags() -> PackedStringArray:
	return PackedStringArray(["--internet"] if _settings.internet else []) + _settings.extra_flags


func _spawn() -> void:
	# On Windows Godot quotes an argument without escaping it, so a last backslash would take in the next.
	var folder: String = _system.absolute(_settings.data_folder.strip_edges()).rstrip("/\\")
	data_folder = folder + ("" if _copy == 1 else "-%d" % _copy)
	_system.make_folder(data_folder.get_base_dir())
	_system.remove(_status_file())
	_started = Time.get_ticks_msec()
	_pid = _system.spawn(_binary, _arguments())
	if _pid < 0:
		_give_up_on_exit()


func _on_exit() -> void:
	_pid = -1
	status = {}
	_lived_ms = Time.get_ticks_msec() - _started
	if _was_ready: # another folder would be another player
		_restarts = 1 if _lived_ms > STEADY_MS else _restarts + 1
		if _restarts > MAX_RESTARTS:
			_give_up_on_exit()
		else:
			_spawn()
		return
	var holder: Dictionary = parse_status(_system.read(data_folder.path_join("status.json")))
	if holder.is_empty():
		_on_no_holder()
	else:
		_probe.open(holder["api"], {"token": holder["token"]})


func _on_folder_taken(_member: String) -> void:
	_probe.close(null)
	_copy += 1
	if _copy > MAX_COPIES:
		_give_up("taken", "%d copies of this game are running already; close one" % MAX_COPIES)
	else:
		_spawn()


func _on_probe_closed(why: WorldResult) -> void:
	if why.reason == "protocol":
		_on_folder_taken("")
	else:
		_on_no_holder()


func _on_no_holder() -> void:
	if _lived_ms >= LOCK_WAIT_MS and Time.get_ticks_msec() - _first_started < _settings.timeout_seconds * 1000:
		_spawn()
	else:
		_give_up_on_exit()


func _give_up_on_exit() -> void:
	var command: String = " ".join(PackedStringArray([_binary, "run", "--data", data_folder]) + _flags())
	_give_up("not_ready", "the node ended by itself, or is not executable; to see why, run: " + command)


func _give_up(reason: String, message: String) -> void:
	problem = WorldResult.refusal(reason, message)
