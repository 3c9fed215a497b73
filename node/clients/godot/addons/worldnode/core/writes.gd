extends RefCounted
## The game's own writes: checked, shown at once, sent, and taken back if the node refuses them.
##
## A write that the game is shown as durable asks the node to store it. So it is stored or refused,
## even if it was made before the room's table was known, or that table lacks the game's route.

signal rejected(key: String, why: WorldResult)

const _Call := preload("call.gd")
const _Gate := preload("gate.gd")
const _Mirror := preload("mirror.gd")
const _Session := preload("session.gd")
const _Variants := preload("../values/variants.gd")
const _Writer := preload("../values/writer.gd")

const MAX_VALUE_BYTES: int = 256 << 10
const MAX_BATCH_BYTES: int = 900 << 10
const MAX_BATCH_WRITES: int = 4096

var _session: _Session
var _gate: _Gate
var _mirror: _Mirror
var _writer: _Writer = _Writer.new()
## The keys that the game has demoted, which its routes do not make durable again.
var _demoted: Dictionary[String, bool] = {}
## The revision of the game's routes that its realtime values were last held against.
var _revision: int = 0
## The fixed parts of {channel?, key, value}, which is sent too often to encode whole.
var _before_key: PackedByteArray = PackedByteArray([0xa2]) + _writer.encode("key")
var _before_stored_key: PackedByteArray = PackedByteArray([0xa3]) + _writer.encode("channel") + _writer.encode("durable") + _writer.encode("key")
var _before_value: PackedByteArray = _writer.encode("value")


func _init(session: _Session) -> void:
	_session = session
	_gate = session.policy.gate
	_mirror = session.mirror


func channel_for(key: String) -> int:
	var current: _Mirror._Entry = _mirror.shown.get(key)
	var channel: int = _gate.channel_for(key, current)
	if channel != _Gate.REALTIME or not _session.policy.routes.declares_stored(key, _gate.table):
		return channel
	# On a durable row, a realtime value has been demoted by some member.
	var is_demoted: bool = current != null and (_demoted.has(key) or _gate.channel_for(key, null) == _Gate.DURABLE)
	return channel if is_demoted else _Gate.DURABLE


func put(key: String, value: Variant) -> bool:
	return _put(key, value, channel_for(key))


## Stores the game's realtime values that its newest routes say are durable. Call it before the gate has those routes.
func store_declared() -> void:
	if _revision == _session.policy.routes.revision:
		return
	_revision = _session.policy.routes.revision
	for key: String in _mirror.shown.keys():
		var entry: _Mirror._Entry = _mirror.shown.get(key)
		if entry != null and not entry.is_stored() and entry.writer in ["", _gate.member] and channel_for(key) == _Gate.DURABLE:
			_put(key, entry.value, _Gate.DURABLE)


func erase(key: String) -> bool:
	var channel: int = _gate.channel_for(key, _mirror.shown.get(key))
	if not _passes(key, _gate.check(key, channel)):
		return false
	return _send("erase", _writer.encode({"key": key}), {key: _Mirror.entry(null, channel, _gate.member, true)}, not _mirror.shown.has(key))


## Promotes or demotes a key. Either one is a durable write.
func shift(key: String, channel: int) -> bool:
	var current: _Mirror._Entry = _mirror.shown.get(key)
	if not _passes(key, _gate.check(key, _Gate.DURABLE)):
		return false
	if current == null:
		return _passes(key, WorldResult.refusal("not_found", "the key has no value to promote or demote"))
	if not _gate.is_movable(key):
		return _passes(key, WorldResult.refusal("invalid", "the key's route keeps it on its channel; make the route promotable"))
	if current.channel == channel:
		return true
	if channel == _Gate.REALTIME:
		_demoted[key] = true
	var entry: _Mirror._Entry = _Mirror.entry(current.value, channel, _gate.member)
	return _send("promote" if channel == _Gate.DURABLE else "demote", _writer.encode({"key": key}), {key: entry}, false)


func batch(values: Dictionary, erasures: PackedStringArray) -> bool:
	var entries: Dictionary[String, _Mirror._Entry] = {}
	var writes: Array = []
	var size: int = 0
	for name: Variant in values:
		var encoded: WorldRaw = WorldRaw.new(_writer.encode(values[name]))
		if not _passes(str(name), _value_problem(encoded)):
			return false
		size += encoded.cbor.size()
		writes.append({"key": str(name), "value": encoded, "channel": "durable"})
		entries[str(name)] = _Mirror.entry(_Variants.copy(values[name]), _Gate.DURABLE, _gate.member)
	for key: String in erasures:
		writes.append({"key": key, "erase": true, "channel": "durable"})
		entries[key] = _Mirror.entry(null, _Gate.DURABLE, _gate.member, true)
	for key: String in entries:
		size += key.to_utf8_buffer().size()
		if not _passes(key, _gate.check(key, _Gate.DURABLE)):
			return false
		if channel_for(key) == _Gate.REALTIME and _gate.channel_for(key, null) == _Gate.REALTIME:
			return _passes(key, WorldResult.refusal("invalid", "a batch holds only durable keys; set this one by itself"))
		if size > MAX_BATCH_BYTES or writes.size() > MAX_BATCH_WRITES:
			return _passes(key, WorldResult.refusal("too_large", "a batch holds at most 4,096 writes and 900 KiB; split it"))
	return writes.is_empty() or _send("batch", _writer.encode({"writes": writes}), entries, false)


func _put(key: String, value: Variant, channel: int) -> bool:
	var encoded: WorldRaw = WorldRaw.new(_writer.encode(value))
	if not _passes(key, _value_problem(encoded)) or not _passes(key, _gate.check(key, channel)):
		return false
	var head: PackedByteArray = _before_key if channel == _Gate.REALTIME else _before_stored_key
	var entry: _Mirror._Entry = _Mirror.entry(_Variants.copy(value), channel, _gate.member)
	return _send("set", head + _writer.encode(key) + _before_value + encoded.cbor, {key: entry}, false)


func _value_problem(encoded: WorldRaw) -> WorldResult:
	if _writer.problem != "":
		return WorldResult.refusal("invalid", "the value cannot be stored: " + _writer.problem)
	if encoded.cbor.size() > MAX_VALUE_BYTES:
		return WorldResult.refusal("too_large", "the value has %d bytes and the limit is 256 KiB; put it in a blob" % encoded.cbor.size())
	return null


func _passes(key: String, why: WorldResult) -> bool:
	if why != null:
		rejected.emit(key, why)
	return why == null


func _send(method: String, params: PackedByteArray, entries: Dictionary[String, _Mirror._Entry], quietly: bool) -> bool:
	var keys: Array[String] = entries.keys()
	for key: String in keys:
		if entries[key].channel != _Gate.REALTIME and _session.place.is_too_late(key):
			return _passes(key, WorldResult.refusal("no_room", "the node has left that room or map already; write before the move"))
	var realtime: bool = method == "set" and entries[keys[0]].channel == _Gate.REALTIME
	var request: _Call = _session.outbox.replace(keys[0], params) if realtime else null
	if request == null:
		if not _passes(keys[0], _session.refusal()):
			return false
		request = _Call.new(method, params)
		request.key = keys[0]
		request.finished.connect(_on_answered.bind(keys, request.get_instance_id(), realtime))
		_session.submit(request, realtime)
	for key: String in keys:
		if entries[key].erased or entries[key].is_stored():
			_demoted.erase(key)
	_mirror.write(entries, request.get_instance_id(), quietly)
	return true


func _on_answered(result: WorldResult, keys: Array[String], carrier: int, realtime: bool) -> void:
	_mirror.settle(keys, carrier)
	# A realtime value that was cut off is set again with the next connection.
	if not result.ok and not (realtime and result.reason == "unreachable"):
		for key: String in keys:
			rejected.emit(key, result)
