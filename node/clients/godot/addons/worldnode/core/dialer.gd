extends RefCounted
## Keeps a connection open to the sidecar or to an attached node, trying again with backoff.

## It has given up, and does nothing more until it is started again.
signal failed(why: WorldResult)

const _Connection := preload("connection.gd")
const _Settings := preload("settings.gd")
const _Sidecar := preload("sidecar.gd")
const _System := preload("system.gd")

const FIRST_PAUSE_MS: int = 50
const LONGEST_PAUSE_MS: int = 2000

var connection: _Connection = _Connection.new()
var settings: _Settings = _Settings.new()
var system: _System = _System.new()
var sidecar: _Sidecar
var running: bool = false
## The api and token that were dialled last.
var target: Dictionary = {}

var _was_open: bool
var _down_since: int
var _last_try: int
var _next_try: int
var _pause: int
var _last_problem: WorldResult


func _init() -> void:
	connection.opened.connect(_on_opened)
	connection.closed.connect(_on_closed)


func start() -> void:
	running = true
	_was_open = false
	_down_since = Time.get_ticks_msec()
	_last_try = _down_since
	_next_try = 0
	_pause = FIRST_PAUSE_MS
	_last_problem = WorldResult.refusal("unreachable", "no node has answered")
	sidecar = null if settings.attaches() else _Sidecar.new(settings, system)
	if sidecar != null:
		sidecar.start()


func stop(why: WorldResult) -> void:
	running = false
	connection.close(why)
	if sidecar != null:
		sidecar.stop()


## Whether the connection has been lost for longer than a call should wait.
func is_overdue() -> bool:
	return _was_open and not connection.is_open and _is_late(Time.get_ticks_msec())


func poll() -> void:
	if not running:
		return
	if sidecar != null:
		sidecar.poll()
		if sidecar.problem != null:
			_fail(sidecar.problem)
			return
		if sidecar.status.is_empty() and not _was_open: # the sidecar has its own deadline
			_down_since = Time.get_ticks_msec()
	connection.poll()
	if not running or connection.is_active():
		return
	# It goes by the last try, since the game may have stood at a breakpoint or been loading.
	if not _was_open and _is_late(_last_try):
		_fail(_last_problem)
	elif Time.get_ticks_msec() >= _next_try:
		_dial()


func _is_late(time: int) -> bool:
	return time - _down_since > settings.timeout_seconds * 1000


func _find() -> Dictionary:
	if sidecar != null:
		return sidecar.status
	if settings.attach_status_file == "":
		return {"api": settings.attach_api.strip_edges(), "token": settings.attach_token.strip_edges()}
	var path: String = system.absolute(settings.attach_status_file.strip_edges())
	var status: Dictionary = _Sidecar.parse_status(system.read(path))
	if status.is_empty():
		_last_problem = WorldResult.refusal("not_found", "there is no node's status in %s; start one with: worldnode run" % path)
	return status


func _dial() -> void:
	_last_try = Time.get_ticks_msec()
	_next_try = _last_try + FIRST_PAUSE_MS
	var found: Dictionary = _find()
	if not found.is_empty():
		target = found
		connection.open(target["api"], target["token"])


func _on_opened(_member: String) -> void:
	_was_open = true
	_pause = FIRST_PAUSE_MS
	_down_since = -1


func _on_closed(why: WorldResult) -> void:
	if _down_since < 0:
		_down_since = Time.get_ticks_msec()
	_next_try = Time.get_ticks_msec() + _pause
	_pause = mini(_pause * 2, LONGEST_PAUSE_MS)
	_last_problem = why
	# A node that has just restarted on the same port has a new token.
	var stale: bool = why.reason == "unauthorized" and _find().get("token") != target["token"]
	if why.reason in ["protocol", "unauthorized", "invalid"] and not stale:
		_fail(why)


func _fail(why: WorldResult) -> void:
	stop(why)
	failed.emit(why)
