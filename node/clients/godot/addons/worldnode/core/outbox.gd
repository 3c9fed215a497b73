extends RefCounted
## The calls that have not been sent, in the order that the game made them. A call
## with steps runs alone, so that whatever follows a move lands where it leads.

const _Call := preload("call.gd")
const _Connection := preload("connection.gd")

const MAX_CALLS: int = 1 << 16
const MAX_BYTES: int = 1 << 25

var _connection: _Connection
var _calls: Array[_Call] = []
## Those before this index have gone.
var _next: int = 0
var _bytes: int = 0
var _busy: bool = false
## For each key, a waiting realtime write that a newer one may take the place of.
var _replaceable: Dictionary[String, _Call] = {}


func _init(connection: _Connection) -> void:
	_connection = connection


func size() -> int:
	return _calls.size() - _next


func is_clear() -> bool:
	return size() == 0 and not _busy


func has_writes() -> bool:
	return _calls.slice(_next).any(func(request: _Call) -> bool: return request.key != "")


func is_full() -> bool:
	return size() >= MAX_CALLS or _bytes >= MAX_BYTES


func add(request: _Call, replaceable: bool = false) -> void:
	if replaceable:
		_replaceable[request.key] = request
	elif request.key == "" or request.method in ["batch", "erase_prefix"]:
		_replaceable.clear()
	else:
		_replaceable.erase(request.key)
	_calls.append(request)
	_bytes += request.params.size()


func add_first(request: _Call) -> void:
	_calls.insert(_next, request)


## Gives a waiting realtime write a newer value and returns it, or returns null.
func replace(key: String, params: PackedByteArray) -> _Call:
	var waiting: _Call = _replaceable.get(key)
	if waiting != null:
		_bytes += params.size() - waiting.params.size()
		waiting.params = params
	return waiting


func pump() -> void:
	while size() > 0 and not _busy and _connection.has_room():
		var request: _Call = _calls[_next]
		_calls[_next] = null
		_next += 1
		if _next * 2 >= _calls.size():
			_calls = _calls.slice(_next)
			_next = 0
		_release(request)
		var why: WorldResult = request.guard.call() if request.guard.is_valid() else null
		if why != null:
			request.finish(why)
		elif request.steps.is_valid():
			_run(request)
		else:
			_connection.send(request)


## Fails the waiting calls for which chosen returns true.
func fail(why: WorldResult, chosen: Callable) -> void:
	var kept: Array[_Call] = []
	var failed: Array[_Call] = []
	for request: _Call in _calls.slice(_next):
		if chosen.call(request):
			failed.append(request)
			_release(request)
		else:
			kept.append(request)
	_calls = kept
	_next = 0
	for request: _Call in failed:
		request.finish(why)


## Fails the waiting writes, as far as the next move.
func fail_next_writes(why: WorldResult) -> void:
	var writes: Dictionary[_Call, bool] = {}
	for request: _Call in _calls.slice(_next):
		if request.method == "move":
			break
		if request.key != "":
			writes[request] = true
	fail(why, func(request: _Call) -> bool: return writes.has(request))


## Fails the first waiting move, and all that is meant for the places beyond it.
func fail_from_first_move(why: WorldResult) -> void:
	var beyond: Dictionary[_Call, bool] = {}
	for request: _Call in _calls.slice(_next):
		if request.method == "move" or not beyond.is_empty():
			beyond[request] = true
	fail(why, func(request: _Call) -> bool: return beyond.has(request))


func _release(request: _Call) -> void:
	_bytes -= request.params.size()
	if _replaceable.get(request.key) == request:
		_replaceable.erase(request.key)


func _run(request: _Call) -> void:
	_busy = true
	var result: WorldResult = await request.steps.call()
	_busy = false
	request.finish(result)
