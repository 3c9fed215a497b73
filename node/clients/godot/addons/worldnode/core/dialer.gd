extends RefCounted
## Keeps a connection open to the sidecar, to an attached node or to a host, trying again with backoff.

## It has given up, and does nothing more until it is started again.
signal failed(why: WorldResult)

const _Connection := preload("connection.gd")
const _Guest := preload("guest.gd")
const _Settings := preload("settings.gd")
const _Sidecar := preload("sidecar.gd")
const _System := preload("system.gd")

const FIRST_PAUSE_MS: int = 50
const LONGEST_PAUSE_MS: int = 2000
## A guest's pauses are longer, and have jitter, because all of a host's guests lose it at the same moment.
const GUEST_PAUSE_FACTOR: float = 5.0
## The reasons that a guest may meet and still get in later.
const PASSING: Array[String] = ["unreachable", "not_ready", "no_room", "rate_limited", "too_many"]

var connection: _Connection = _Connection.new()
var settings: _Settings = _Settings.new()
var system: _System = _System.new()
var sidecar: _Sidecar
## Null unless the game is a guest.
var guest: _Guest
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


## Whether the settings make this game a guest.
func is_for_guest() -> bool:
	return settings.host.strip_edges() != "" and not settings.attaches() and (settings.always_guest or not system.can_start_processes())


## A guest may bring an invite.
func start(invite: String = "") -> void:
	running = true
	_was_open = false
	_down_since = Time.get_ticks_msec()
	_last_try = _down_since
	_next_try = 0
	_pause = FIRST_PAUSE_MS
	_last_problem = WorldResult.refusal("unreachable", "no node has answered")
	guest = _Guest.new(settings.host, system.absolute(settings.data_folder.rstrip("/") + "-guest")) if is_for_guest() else null
	sidecar = null if settings.attaches() or guest != null else _Sidecar.new(settings, system)
	connection.silence_ms = roundi(settings.timeout_seconds * 1000) if guest != null else 0
	if sidecar != null:
		sidecar.start()
	elif guest != null:
		guest.invite = invite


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
	if guest != null:
		_dial_host()
		return
	var found: Dictionary = _find()
	if not found.is_empty():
		target = found
		connection.open(target["api"], {"token": target["token"]})


func _dial_host() -> void:
	var why: WorldResult = guest.refusal_to_keep() if guest.invite != "" else null
	if why != null:
		_fail(why)
	else:
		connection.open(guest.api, guest.proof(guest.invite))


func _on_opened(_member: String) -> void:
	if guest != null:
		if guest.invite != "": # it is not brought again, or a host that has lost this member would admit a new one
			guest.admitted(guest.invite, str(connection.welcome.get("guest", "")))
			guest.invite = ""
		target = {"api": guest.api, "token": guest.credential()}
	_was_open = true
	_pause = FIRST_PAUSE_MS
	_down_since = -1


func _on_closed(why: WorldResult) -> void:
	var was_up: bool = _down_since < 0
	if was_up:
		_down_since = Time.get_ticks_msec()
	var factor: float = GUEST_PAUSE_FACTOR * randf_range(0.5, 1.0) if guest != null else 1.0
	_next_try = Time.get_ticks_msec() + roundi(_pause * factor)
	_pause = mini(_pause * 2, LONGEST_PAUSE_MS)
	_last_problem = why
	if _is_final(why, was_up):
		_fail(why)


## Whether another try would only end in the same way.
func _is_final(why: WorldResult, was_up: bool) -> bool:
	if guest != null: # a connection that has made way for the same guest's newer ones would, by coming back, push out the next
		return why.reason not in PASSING or was_up and why.reason == "too_many"
	# A node that has just restarted on the same port has a new token.
	var stale: bool = why.reason == "unauthorized" and _find().get("token") != target["token"]
	return why.reason in ["protocol", "unauthorized", "invalid"] and not stale


func _fail(why: WorldResult) -> void:
	stop(why)
	failed.emit(why)
