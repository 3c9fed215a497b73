extends RefCounted
## The game's own writes: checked, shown at once, sent, and taken back if the node refuses them.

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
## The fixed parts of {key, value}, which is sent too often to encode whole.
var _before_key: PackedByteArray = PackedByteArray([0xa2]) + _writer.encode("key")
var _before_value: PackedByteArray = _writer.encode("value")


func _init(session: _Session) -> void:
	_session = session
	_gate = session.policy.gate
	_mirror = session.mirror


func channel_for(key: String) -> int:
	return _gate.channel_for(key, _mirror.shown.get(key))


func put(key: String, value: Variant) -> bool:
	var channel: int = channel_for(key)
	var encoded: WorldRaw = WorldRaw.new(_writer.encode(value))
	if not _passes(key, _value_problem(encoded)) or not _passes(key, _gate.check(key, channel)):
		return false
	var entry: _Mirror._Entry = _Mirror.entry(_Variants.copy(value), channel, _gate.member)
	return _send("set", _before_key + _writer.encode(key) + _before_value + encoded.cbor, {key: entry}, false)


func erase(key: String) -> bool:
	var channel: int = channel_for(key)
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
	var entry: _Mirror._Entry = _Mirror.entry(current.value, channel, _gate.member)
	return _send("promote" if channel == _Gate.DURABLE else "demote", _writer.encode({"key": key}), {key: entry}, true)


func batch(values: Dictionary, erasures: PackedStringArray) -> bool:
	var entries: Dictionary[String, _Mirror._Entry] = {}
	var writes: Array = []
	var size: int = 0
	for name: Variant in values:
		var encoded: WorldRaw = WorldRaw.new(_writer.encode(values[name]))
		if not _passes(str(name), _value_problem(encoded)):
			return false
		size += encoded.cbor.size()
		writes.append({"key": str(name), "value": encoded})
		entries[str(name)] = _Mirror.entry(_Variants.copy(values[name]), _Gate.DURABLE, _gate.member)
	for key: String in erasures:
		writes.append({"key": key, "erase": true})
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
	_mirror.write(entries, request.get_instance_id(), quietly)
	return true


func _on_answered(result: WorldResult, keys: Array[String], carrier: int, realtime: bool) -> void:
	_mirror.settle(keys, carrier)
	# A realtime value that was cut off is set again with the next connection.
	if not result.ok and not (realtime and result.reason == "unreachable"):
		for key: String in keys:
			rejected.emit(key, result)
