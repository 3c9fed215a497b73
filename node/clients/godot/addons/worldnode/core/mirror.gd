extends RefCounted
## The local copy of the room: what the node has confirmed, under the game's own
## unanswered writes. Changes are applied whole before the first is told.

signal changed(key: String, value: Variant, channel: int)
signal expired(key: String)

const _Adds := preload("adds.gd")
const _Variants := preload("../values/variants.gd")

## In the order of GameState.Channel.
const CHANNELS: Array[String] = ["realtime", "durable", "both"]


class _Entry:
	var value: Variant
	var channel: int
	var writer: String
	var erased: bool = false
	## It is "" for a realtime value, and for an own write.
	var version: String = ""
	## Whether it is an own write whose value is an amount to add.
	var is_add: bool = false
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
## Sends a request ahead of the calls that are waiting, and returns its answer.
var ask: Callable
## These count the reads that bring into view a change which own adds were hiding. They end in order.
var checks_begun: int = 0
var checks_ended: int = 0

var _own: Dictionary[String, _Entry] = {}
## For the keys whose latest own write is an add. Their entries in _own have the sum.
var _adds: Dictionary[String, _Adds] = {}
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
		var changes: Array = _commit
		_commit = []
		var keys: Array[String] = _apply(changes, confirmed)
		_note_covering(changes)
		if not held:
			_show(keys.filter(func(key: String) -> bool: return not _own.has(key)))
		for change: Dictionary in changes:
			if change.has("expired") and not held and not shown.has(change["key"]):
				expired.emit(change["key"])


func on_loaded() -> void:
	confirmed = _snapshot
	_snapshot = {}
	for key: String in _adds.keys():
		_check(key)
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
		if entries[key].is_add:
			_lay_add(key, entries[key])
		else:
			_adds.erase(key)
		_own[key] = entries[key]
		covering.erase(key) # it comes after all that the node has said
		_put(key, entries[key])
	if not quietly:
		_tell(entries)


## Whether the node is going to take an add to what the game sees, as far as can be told here.
func can_add(key: String, amount: Variant) -> bool:
	return _Adds.fits(_number(shown.get(key)), amount)


func settle(keys: Array[String], carrier: int, accepted: bool) -> void:
	var settled: Array[String] = []
	for key: String in keys:
		var own: _Entry = _own.get(key)
		if own != null and own.carrier == carrier:
			_own.erase(key)
			_adds.erase(key)
			covering.erase(key)
			if not own.forgotten:
				settled.append(key)
		elif _adds.has(key):
			_adds[key].settle(carrier, accepted)
			_resum(key)
			settled.append(key)
	if not held:
		_show(settled)


## Takes keys from the game's sight, and from nowhere else.
func forget(keys: Array[String], quietly: bool) -> void:
	var gone: Dictionary[String, _Entry] = {}
	for key: String in keys:
		if _own.has(key):
			_own[key].forgotten = true
			_adds.erase(key)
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
			to[key].version = change.get("version", "")
	return keys


func _note_covering(changes: Array) -> void:
	if _own.is_empty():
		return
	for change: Dictionary in changes:
		var key: String = str(change["key"])
		var own: _Entry = _own.get(key)
		if _adds.has(key):
			if change.get("writer") != own.writer or not _adds[key].explains(change.get("value")):
				_check(key)
		elif own != null and change.get("channel") != "realtime" and change.get("writer") != own.writer:
			covering[key] = own


static func _number(now: _Entry) -> Variant:
	return 0 if now == null or now.erased else now.value


## Notes an add, and turns its entry into that of the sum.
func _lay_add(key: String, added: _Entry) -> void:
	var under: _Entry = _own.get(key)
	if under == null or under.forgotten:
		_adds[key] = _Adds.new(_number(shown.get(key)))
	elif not _adds.has(key):
		_adds[key] = _Adds.new(_number(confirmed.get(key)), under.carrier, _number(under))
	_adds[key].add(added.value, added.carrier)
	added.value = _adds[key].sum()


## Replaces the own entry, since the one that is shown must stay as the game was told of it.
func _resum(key: String) -> void:
	var last: _Entry = _own[key]
	_own[key] = entry(_adds[key].sum(), last.channel, last.writer)
	_own[key].carrier = last.carrier


## Gives a key's adds a new base. A get sees every write that was sent before it, and those are answered
## first. It sees none that is sent after it, and those are all that is left when its answer comes.
func _check(key: String) -> void:
	var adds: _Adds = _adds[key]
	checks_begun += 1
	var now: WorldResult = await ask.call("get", {"key": key})
	if now.ok and _adds.get(key) == adds: # later ones have started from what the node last said, which may be newer
		adds.base = now.data.get("value", 0)
		_resum(key)
		if not held:
			_show([key])
	checks_ended += 1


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
