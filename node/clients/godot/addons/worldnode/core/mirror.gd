extends RefCounted
## The local copy of the room: what the node has confirmed, under the game's own
## unanswered writes. Changes are applied whole before the first is told.

signal changed(key: String, value: Variant, channel: int)

const _Variants := preload("../values/variants.gd")

## In the order of GameState.Channel.
const CHANNELS: Array[String] = ["realtime", "durable", "both"]


class _Entry:
	var value: Variant
	var channel: int
	var writer: String
	var erased: bool = false
	## Whether it is to be told again at the next load, changed or not.
	var due: bool = false
	## For an own write: the id of the call that carries it, and whether the game has since cleared it.
	var carrier: int
	var forgotten: bool = false

	func is_stored() -> bool:
		return CHANNELS[channel] != "realtime"


## What the game sees, which is just what it has been told.
var shown: Dictionary[String, _Entry] = {}
var confirmed: Dictionary[String, _Entry] = {}
## While set, what the node says is kept but not shown.
var held: bool = true
## The unanswered own writes under which another member's durable write has come. That may be the newer.
var covering: Dictionary[String, _Entry] = {}
## Takes a key, and returns whether it can be promoted and demoted.
var is_movable: Callable

var _own: Dictionary[String, _Entry] = {}
var _snapshot: Dictionary[String, _Entry] = {}
var _commit: Array = []


static func entry(value: Variant, channel: int, writer: String, erased: bool = false) -> _Entry:
	var made: _Entry = _Entry.new()
	made.value = value
	made.channel = channel
	made.writer = writer
	made.erased = erased
	return made


func on_changed(params: Dictionary) -> void:
	if params.get("first", false):
		_snapshot = {}
		_commit = []
	if params.get("snapshot", false):
		_apply(params["changes"], _snapshot)
		return
	_commit.append_array(params["changes"])
	if not params.get("more", false):
		var keys: Array[String] = _apply(_commit, confirmed)
		_note_covering(_commit)
		_commit = []
		if not held:
			_show(keys.filter(func(key: String) -> bool: return not _own.has(key)))


func on_loaded() -> void:
	confirmed = _snapshot
	_snapshot = {}
	if not held: # a move's snapshot comes after the earlier writes' answers, and before the later ones are sent
		covering = _own.duplicate()
		release()


## Whether any of these, which were in [member covering], is still unanswered and the game's latest.
func still_covers(writes: Dictionary[String, _Entry]) -> bool:
	for key: String in writes:
		if _own.get(key) == writes[key]:
			return true
	return false


func tell_again() -> void:
	for told: _Entry in shown.values():
		told.due = true


## Shows all that the node has said.
func release() -> void:
	held = false
	var keys: Dictionary[String, _Entry] = shown.duplicate()
	keys.merge(confirmed)
	keys.merge(_own)
	for own: _Entry in _own.values():
		own.forgotten = false
	_show(keys.keys())


## Shows the game's own writes until settle() is called with their carrier.
func write(entries: Dictionary[String, _Entry], carrier: int, quietly: bool) -> void:
	for key: String in entries:
		entries[key].carrier = carrier
		_own[key] = entries[key]
		covering.erase(key) # it comes after all that the node has said
		_put(key, entries[key])
	if not quietly:
		_tell(entries)


func settle(keys: Array[String], carrier: int) -> void:
	var settled: Array[String] = []
	for key: String in keys:
		var own: _Entry = _own.get(key)
		if own != null and own.carrier == carrier:
			_own.erase(key)
			covering.erase(key)
			if not own.forgotten:
				settled.append(key)
	if not held:
		_show(settled)


## Takes keys from the game's sight, and from nowhere else.
func forget(keys: Array[String], quietly: bool) -> void:
	var gone: Dictionary[String, _Entry] = {}
	for key: String in keys:
		if _own.has(key):
			_own[key].forgotten = true
		if shown.has(key):
			gone[key] = entry(null, shown[key].channel, "", true)
			shown.erase(key)
	if not quietly:
		_tell(gone)


func _apply(changes: Array, to: Dictionary[String, _Entry]) -> Array[String]:
	var keys: Array[String] = []
	for change: Dictionary in changes:
		var key: String = str(change["key"])
		keys.append(key)
		if change.get("erased", false):
			to.erase(key)
		else:
			to[key] = entry(change["value"], CHANNELS.find(change["channel"]), change.get("writer", ""))
	return keys


func _note_covering(changes: Array) -> void:
	if _own.is_empty():
		return
	for change: Dictionary in changes:
		var own: _Entry = _own.get(str(change["key"]))
		if own != null and change.get("channel") != "realtime" and change.get("writer") != own.writer:
			covering[str(change["key"])] = own


func _show(keys: Array) -> void:
	var news: Dictionary[String, _Entry] = {}
	for key: String in keys:
		var before: _Entry = shown.get(key)
		var now: _Entry = _own.get(key, confirmed.get(key))
		if now == null or now.erased:
			if before != null:
				news[key] = entry(null, before.channel, "", true)
				shown.erase(key)
			continue
		shown[key] = now
		if before == null or before.due or before != now and _differs(key, before, now):
			now.due = false
			news[key] = now
	_tell(news)


## A promotion or a demotion is news. The durable half of a write on both channels is not, after its realtime half.
func _differs(key: String, before: _Entry, now: _Entry) -> bool:
	return not _Variants.same(before.value, now.value) or before.is_stored() != now.is_stored() and is_movable.call(key)


func _put(key: String, now: _Entry) -> void:
	if now.erased:
		shown.erase(key)
	else:
		shown[key] = now


func _tell(news: Dictionary[String, _Entry]) -> void:
	for key: String in news:
		var told: _Entry = news[key]
		# A listener may have written the key meanwhile, and that has been told already.
		if shown.get(key) == (null if told.erased else told):
			changed.emit(key, _Variants.copy(told.value), told.channel)
