extends RefCounted
## Keeps the game in a room and a map: through the first connection, its moves and every reconnection.
##
## From the start of a move until the last one has ended, the mirror is held and the
## inbox waits, so that the game hears of a place only once it has all of it.

signal loaded
signal disconnected
signal failed(why: WorldResult)
signal invite_needed
signal notified(method: String, params: Dictionary)

const _Call := preload("call.gd")
const _Connection := preload("connection.gd")
const _Dialer := preload("dialer.gd")
const _Inbox := preload("inbox.gd")
const _Mirror := preload("mirror.gd")
const _Outbox := preload("outbox.gd")
const _Owned := preload("owned.gd")
const _Place := preload("place.gd")
const _Policy := preload("policy.gd")
const _Writer := preload("../values/writer.gd")

## The methods whose results are, like a message, the effect of other members' writes.
const EFFECTS: Array[String] = ["claim", "message.request"]

var dialer: _Dialer = _Dialer.new()
var connection: _Connection = dialer.connection
var outbox: _Outbox = _Outbox.new(connection)
var mirror: _Mirror = _Mirror.new()
var policy: _Policy = _Policy.new(connection)
var place: _Place = _Place.new(mirror, policy.gate)
## Why the session has ended, or null.
var problem: WorldResult

## Where the node's view is.
var _view_room: String = ""
var _view_map: String = ""
var _watch: int = -1
var _moves: int = 0
## Set until a new connection's view is back where the last one was.
var _is_returning: bool = false
## Set while the keys of a load are told.
var _is_telling: bool = false
var _inbox: _Inbox = _Inbox.new(mirror)
var _next_sweep: int = 0
var _owned: _Owned = _Owned.new(connection, mirror, policy)
var _writer: _Writer = _Writer.new()


func _init() -> void:
	mirror.is_movable = policy.gate.is_movable
	mirror.ask = connection.ask
	connection.opened.connect(_on_opened)
	connection.closed.connect(_on_closed)
	connection.notified.connect(_on_notified)
	dialer.failed.connect(_on_failed)
	_inbox.notified.connect(notified.emit)


## A guest may bring an invite. With neither that nor a credential, it stays stopped.
func start(invite: String = "") -> void:
	if dialer.running:
		return
	problem = null
	dialer.start(invite)
	if dialer.guest != null and not dialer.guest.can_connect():
		problem = WorldResult.refusal("no_room", "this game is a guest, and is in no room until it calls rooms.join with an invite")
		dialer.stop(problem)
		_abandon()
		_ask_for_invite.call_deferred(problem)


func stop() -> void:
	problem = WorldResult.refusal("not_ready", "GameState has been stopped; call start()")
	dialer.stop(problem)
	_abandon()


func poll() -> void:
	dialer.poll()
	_inbox.pump()
	outbox.pump()
	if dialer.running and dialer.is_overdue() and Time.get_ticks_msec() >= _next_sweep:
		_next_sweep = Time.get_ticks_msec() + 1000
		var why: WorldResult = WorldResult.refusal("unreachable", "the node has been away for too long to wait")
		outbox.fail(why, func(waiting: _Call) -> bool: return waiting.is_decision or waiting.key == "" and waiting.method != "move")
		outbox.fail_from_first_move(why)


func is_settled() -> bool:
	return connection.is_open and _moves == 0 and _view_room != "" and not mirror.held


## Returns why no call can be taken now, or null.
func refusal() -> WorldResult:
	if problem == null and outbox.is_full():
		return WorldResult.refusal("not_ready", "too many calls are waiting for the node; try again when it has caught up")
	return problem


func submit(request: _Call, replaceable: bool = false) -> _Call:
	var why: WorldResult = refusal()
	if why != null:
		request.finish(why)
	elif request.result == null:
		outbox.add(request, replaceable)
		outbox.pump()
	return request


func ask(method: String, params: Dictionary = {}) -> WorldResult:
	var result: WorldResult = await submit(_new_call(method, params)).wait()
	if not result.ok or method not in EFFECTS:
		return result
	if method == "claim" and result.data["map"] not in ["", _view_map]:
		return _Inbox.lapsed()
	return await _inbox.pass_result(method, result.data)


## Returns a decision's result once the mirror shows the writes that led to it.
func pass_decision(result: WorldResult) -> WorldResult:
	await _inbox.pass_result("decision", result.data) # it stands even if the connection is lost meanwhile
	return result


## Returns the room and the map in which a decision on this key would be made, after the calls so far.
func whereabouts(key: String) -> WorldResult:
	var request: _Call = _Call.new()
	request.key = key
	request.is_decision = true
	request.steps = func() -> WorldResult: return WorldResult.of({"room": _view_room, "map": _view_map})
	return await submit(request).wait()


## Returns null if the node's view is still in a place that whereabouts() gave.
func refusal_unless_at(where: Dictionary) -> WorldResult:
	if where["room"] == _view_room and where["map"] == _view_map:
		return null
	return WorldResult.refusal("no_room", "the game has changed room or map since the update began; nothing was changed")


## Sends a request that gets no reply, after the calls before it. Returns why it cannot, or null.
## A focus or an unreliable message is replaced by the next and depends on no write, so it goes at once or not at all.
func tell(method: String, params: Dictionary) -> WorldResult:
	var request: _Call = _new_call(method, params)
	request.wants_reply = false
	var is_lossy: bool = method in ["stream.focus", "realtime.focus"] or method == "message.send" and is_same(params.get("reliable"), false)
	if not is_lossy or request.result != null:
		submit(request)
	elif connection.has_room():
		connection.send(request)
	return request.result if request.result != null and not request.result.ok else null


## Runs a coroutine in its turn, with nothing sent past it.
func alone(steps: Callable) -> _Call:
	var request: _Call = _Call.new()
	request.steps = steps
	return submit(request)


## Like alone(), for steps that may change the view's room or map.
func move(steps: Callable) -> _Call:
	return submit(_new_move(steps))


func enter_map(id: String) -> WorldResult:
	# A game that enters the map which a key names would otherwise have that key told again for ever.
	var is_echo: bool = _is_telling and id == place.map
	var warned: bool = refusal() == null and not is_echo and place.warn_of_map(id)
	var request: _Call = move(connection.ask.bind("map.enter", {"map": id}))
	if warned and id == place.map:
		mirror.tell_again()
	elif warned:
		mirror.held = true
		place.switch_map(id)
	return await request.wait()


func enter_room(reference: String) -> WorldResult:
	var named: bool = place.room != "" and reference.nocasecmp_to(policy.room_name) == 0
	var leaving: bool = refusal() == null and not named and reference not in ["", place.room, place.next_room]
	if leaving:
		place.warn_of_room(reference)
	mirror.tell_again()
	var request: _Call = move(_enter_or_create.bind(reference))
	if leaving:
		mirror.held = true
		policy.assume_new_room()
		place.leave_room()
	return await request.wait()


## It is deferred, so that the first scene can listen, or can join and hear nothing.
func _ask_for_invite(why: WorldResult) -> void:
	if problem == why:
		invite_needed.emit()


## The call has failed already if its parameters cannot be sent.
func _new_call(method: String, params: Dictionary) -> _Call:
	var request: _Call = _Call.new(method, _writer.encode_params(params))
	if _writer.problem != "":
		request.finish(WorldResult.refusal("invalid", "%s cannot be sent: %s" % [method, _writer.problem]))
	elif request.params.size() > _Connection.MAX_REQUEST_BYTES:
		request.finish(WorldResult.refusal("too_large", "%s has more than 4 MiB of parameters; put large data in a blob" % method))
	return request


func _new_move(steps: Callable) -> _Call:
	var request: _Call = _Call.new("move")
	request.steps = _make_move.bind(steps)
	request.finished.connect(_on_moved)
	_moves += 1
	return request


func _make_move(steps: Callable) -> WorldResult:
	var result: WorldResult = await steps.call()
	await policy.refresh(_view_room != "")
	if not result.ok:
		outbox.fail_next_writes(result)
	return result


## Any listener may start another move, which then finishes this one's work.
func _on_moved(_result: WorldResult) -> void:
	_moves -= 1
	if _moves > 0 or _view_room == "" and not connection.is_open:
		return
	place.arrive_in_room(_view_room)
	if _moves == 0 and _view_room != "":
		place.arrive_in_map(_view_map)
	if _moves > 0 or not connection.is_open:
		return
	place.is_loaded = _view_room != ""
	if place.is_loaded and dialer.guest != null:
		dialer.guest.remember_map(_view_map)
	_is_telling = true
	mirror.release()
	_is_telling = false
	if place.is_loaded and _moves == 0:
		loaded.emit()
	_inbox.pump()


func _enter_or_create(reference: String) -> WorldResult:
	if _view_room != "" and (reference in ["", _view_room] or reference.nocasecmp_to(policy.room_name) == 0):
		return await connection.ask("room.status")
	var result: WorldResult = await connection.ask("room.enter", {"room": reference} if reference != "" else {})
	var is_id: bool = reference.begins_with("baf") and reference.length() >= 8
	if result.reason == "not_found" and not is_id:
		result = await connection.ask("room.create", {"name": reference, "routes": policy.new_table().to_toml()})
	return result


func _on_opened(member: String) -> void:
	if member != policy.gate.member: # another player's node, with other rooms
		_view_room = ""
		_owned.forget()
	policy.gate.member = member
	outbox.add_first(_new_move(_resume))
	outbox.pump()


## Puts a new connection's view where the last one was.
func _resume() -> WorldResult:
	var last_room: String = _view_room
	var last_map: String = _view_map
	var wanted_map: String = last_map if last_room != "" else dialer.guest.map() if dialer.guest != null else ""
	_is_returning = true
	_watch = (await connection.ask("watch", {"prefix": ""})).data.get("watch", -1)
	var result: WorldResult = await connection.ask("room.enter", {"room": last_room} if last_room != "" else {})
	if result.ok and wanted_map not in ["", _view_map]:
		result = await connection.ask("map.enter", {"map": wanted_map})
	if not connection.is_open:
		_view_room = last_room
		_view_map = last_map
		return WorldResult.of()
	_is_returning = false
	if not result.ok:
		_view_room = ""
		mirror.confirmed.clear()
		_owned.forget()
		push_warning("worldnode: the game is in no room: " + result.message)
	await _owned.restore()
	return result


func _on_closed(why: WorldResult) -> void:
	if _watch < 0:
		return
	_watch = -1
	if not _is_returning:
		_owned.forget()
		if place.room == _view_room:
			_owned.remember(place.map == _view_map)
	mirror.held = true
	disconnected.emit()
	_inbox.clear(why)
	# The next connection numbers its requests anew, so an old reply could answer the wrong one.
	outbox.fail(why, func(waiting: _Call) -> bool: return waiting.method == "message.reply")


func _on_failed(why: WorldResult) -> void:
	problem = why
	var is_join: bool = dialer.guest != null and dialer.guest.invite != "" # whose caller is told
	_abandon()
	if not is_join:
		failed.emit(why)


func _abandon() -> void:
	_on_closed(problem)
	outbox.fail(problem, func(_request: _Call) -> bool: return true)
	if place.room == _view_room:
		mirror.release() # takes back the writes that never went
		mirror.held = true


func _on_notified(method: String, params: Dictionary) -> void:
	policy.on_notified(method, params)
	if method.begins_with("state.") and params.get("watch") == _watch:
		if method == "state.loaded":
			mirror.on_loaded()
		else:
			mirror.on_changed(params)
		return
	if method == "room.changing" or method == "map.changing":
		_on_view_moved(params.get("room", _view_room), params.get("map", _view_map))
	if _inbox.is_full():
		connection.end(WorldResult.refusal("unreachable", "too much came from the node during a move"))
	else:
		_inbox.add_notification(method, params)


func _on_view_moved(room: String, map: String) -> void:
	mirror.held = true
	if room != _view_room or map != _view_map:
		_inbox.leave(room != _view_room)
	_view_room = room
	_view_map = map
	if room == "":
		mirror.confirmed.clear()
	if _moves == 0: # a tool has made the node leave the room
		move(connection.ask.bind("node.status"))
