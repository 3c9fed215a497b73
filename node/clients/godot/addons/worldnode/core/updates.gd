extends RefCounted
## Optimistic concurrency control: read, compute, and write if nothing has changed. The game's updates take
## turns, behind its earlier decisions, so that each sees what those wrote and they do not defeat each other.

const _Call := preload("call.gd")
const _Session := preload("session.gd")
const _Writer := preload("../values/writer.gd")
const _Writes := preload("writes.gd")

const MAX_TRIES: int = 256
## The first tries follow each other at once. Later ones wait a random time, up to a limit that doubles as far as LONGEST_PAUSE_MS.
const PROMPT_TRIES: int = 2
const LONGEST_PAUSE_MS: float = 64.0

var _session: _Session
var _writes: _Writes
var _writer: _Writer = _Writer.new()
## The game may have seeded the global one.
var _random: RandomNumberGenerator = RandomNumberGenerator.new()
## The turn of the latest update, which is finished when that has ended.
var _last_turn: _Call


func _init(session: _Session, writes: _Writes) -> void:
	_session = session
	_writes = writes


func run(keys: PackedStringArray, change: Callable) -> WorldResult:
	var earlier: Array[_Call] = [_last_turn, _writes.last_decision]
	var turn: _Call = _Call.new()
	_last_turn = turn
	var result: WorldResult = await _session.whereabouts(keys[0] if not keys.is_empty() else "")
	for other: _Call in earlier:
		if other != null:
			await other.wait()
	if result.ok:
		result = await _repeat(keys, change, _session.refusal_unless_at.bind(result.data))
	turn.finish.call_deferred(result) # so that this update's caller hears of it before the next begins
	return result


## Only a conflict is tried again. After any other failure the batch may have been written.
func _repeat(keys: PackedStringArray, change: Callable, guard: Callable) -> WorldResult:
	for tries: int in range(1, MAX_TRIES + 1):
		var result: WorldResult = await _attempt(keys, change, guard)
		if result.reason != "conflict":
			return result
		if tries >= PROMPT_TRIES:
			var pause_ms: float = _random.randf() * minf(2.0 ** (tries - PROMPT_TRIES), LONGEST_PAUSE_MS)
			await (Engine.get_main_loop() as SceneTree).create_timer(pause_ms / 1000, true, false, true).timeout
	return WorldResult.refusal("conflict", "the keys changed under each of %d tries, and nothing was written; keep a busy number in a counter" % MAX_TRIES)


## It asks the node and not the mirror, which may show a write that has no version yet. Each key but the last
## is read twice: if none has changed in between, they all had those values at once (a double collect).
func _attempt(keys: PackedStringArray, change: Callable, guard: Callable) -> WorldResult:
	var reads: Array[_Call] = []
	for key: String in keys + keys.slice(0, maxi(keys.size() - 1, 0)):
		var read: _Call = _Call.new("get", _writer.encode({"key": key}))
		read.guard = guard
		reads.append(_session.submit(read))
	var values: Dictionary = {}
	var versions: Dictionary = {}
	for i: int in reads.size():
		var now: WorldResult = await reads[i].wait()
		if not now.ok:
			return now
		var key: String = keys[i % keys.size()]
		if versions.get_or_add(key, now.data.get("version", "")) != now.data.get("version", ""):
			return WorldResult.refusal("conflict", "")
		if now.data["found"]:
			values[key] = now.data["value"]
	var writes: Variant = change.call(values) if change.is_valid() else null
	if writes is not Array:
		return WorldResult.refusal("invalid", "the function of an update must return an Array of writes, which may be empty, and must not await")
	if writes.is_empty():
		return WorldResult.of({"written": false})
	var result: WorldResult = await _writes.outcome(_writes.commit(writes, versions, guard))
	return WorldResult.of({"written": true}) if result.ok else result
