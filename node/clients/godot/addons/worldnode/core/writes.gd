extends RefCounted
## The game's own writes: checked, shown at once, sent, and taken back if the node refuses them.
##
## A write that the game is shown as durable asks the node to store it. So it is stored or refused,
## even if it was made before the room's table was known, or that table lacks the game's route.
## In the same way, a write that the game has declared private is sealed or refused.
##
## A decision, which is a batch that expects versions or an add with a bound, is not shown: it takes effect when it is answered.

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

## The refusals that are a decision's answer, and no fault.
const VERDICTS: Array[String] = ["conflict", "out_of_range"]

var last_decision: _Call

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
	return _send("erase", _writer.encode({"key": key}), key, _Mirror.entry(null, channel, _gate.member, true), not _mirror.shown.has(key))


## Only the node runs the gate on a prefix, so the keys come back if it refuses.
func erase_prefix(prefix: String) -> _Call:
	if prefix == "":
		return _refused(prefix, WorldResult.refusal("invalid", "the prefix is empty, which would erase every key"))
	if _session.place.is_too_late_under(prefix):
		return _refused(prefix, _too_late())
	var entries: Dictionary[String, _Mirror._Entry] = {}
	for key: String in _mirror.shown:
		if key.begins_with(prefix):
			entries[key] = _Mirror.entry(null, _mirror.shown[key].channel, _gate.member, true)
	var request: _Call = _Call.new("erase_prefix", _writer.encode({"prefix": prefix}))
	request.key = prefix
	request.finished.connect(_on_prefix_answered.bind(prefix, entries.keys(), request.get_instance_id()))
	if _session.submit(request).result == null:
		_show(entries, request, false)
	return request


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
	return _send("promote" if channel == _Gate.DURABLE else "demote", _writer.encode({"key": key}), key, entry)


func batch(values: Dictionary, erasures: PackedStringArray) -> bool:
	var writes: Array = []
	for name: Variant in values:
		writes.append({"key": str(name), "value": values[name]})
	for key: String in erasures:
		writes.append({"key": key, "erase": true})
	return writes.is_empty() or commit(writes).stands()


## Makes writes that have the protocol's form, as one commit, if the keys in versions still have those.
func commit(writes: Array, versions: Dictionary = {}, guard: Callable = Callable()) -> _Call:
	var encoded: Array[Dictionary] = []
	var size: int = 0
	for write: Variant in writes:
		if write is not Dictionary or not write.has("key"):
			return _refused("", WorldResult.refusal("invalid", "each write is a Dictionary, with a key and one of value, erase and add"))
		var fields: Dictionary = write.merged({"key": str(write["key"]), "channel": "durable"}, true)
		var why: WorldResult = null
		if _session.policy.routes.declares_private(fields["key"]):
			fields["read"] = "author"
		if fields.has("value"):
			fields["value"] = WorldRaw.new(_writer.encode(write["value"]))
			why = _value_problem(fields["value"])
			size += fields["value"].cbor.size()
		size += fields["key"].to_utf8_buffer().size()
		why = why if why != null else _durable_problem(fields["key"])
		if why == null and (size > MAX_BATCH_BYTES or writes.size() > MAX_BATCH_WRITES):
			why = WorldResult.refusal("too_large", "a batch holds at most 4,096 writes and 900 KiB; split it")
		if why != null:
			return _refused(fields["key"], why)
		encoded.append(fields)
	var params: Dictionary = {"writes": encoded}
	if not versions.is_empty():
		params["expect"] = versions.keys().map(func(key: Variant) -> Dictionary: return {"key": str(key), "version": versions[key]})
	return _make("batch", params, writes, guard)


## Either bound may be null.
func add(key: String, amount: int, least: Variant, most: Variant) -> _Call:
	var why: WorldResult = _durable_problem(key)
	if why == null and _session.policy.routes.declares_private(key):
		why = WorldResult.refusal("invalid", "the key is private, and every member would see an amount that is added to it; set the new number, or use update")
	if why != null:
		return _refused(key, why)
	var params: Dictionary = {"key": key, "amount": amount, "min": least, "max": most, "channel": "durable"}
	return _make("add", params, [{"key": key, "add": amount, "min": least, "max": most}], Callable())


## Waits for what commit() or add() has returned.
func outcome(request: _Call) -> WorldResult:
	var result: WorldResult = await request.wait()
	if request.is_decision and (result.ok or result.reason in VERDICTS):
		return await _session.pass_decision(result)
	return result


func _durable_problem(key: String) -> WorldResult:
	var why: WorldResult = _gate.check(key, _Gate.DURABLE)
	if why == null and channel_for(key) == _Gate.REALTIME and _gate.channel_for(key, null) == _Gate.REALTIME:
		return WorldResult.refusal("invalid", "a batch, an add or a lifetime needs a durable key; declare a route for this one, or set it by itself")
	return why


## Sends durable writes that have been checked, and shows them unless they are a decision.
func _make(method: String, params: Dictionary, writes: Array, guard: Callable) -> _Call:
	var encoded: PackedByteArray = _writer.encode_params(params)
	var keys: Array[String] = []
	var is_decision: bool = params.has("expect")
	for write: Dictionary in writes:
		keys.append(str(write["key"]))
		is_decision = is_decision or write.get("min") != null or write.get("max") != null
	if _writer.problem != "" or keys.is_empty():
		return _refused("", WorldResult.refusal("invalid", "the writes cannot be sent: " + (_writer.problem if not keys.is_empty() else "there are none")))
	for key: String in keys:
		if _session.place.is_too_late(key):
			return _refused(key, _too_late())
	var request: _Call = _Call.new(method, encoded)
	request.key = keys[0]
	request.guard = guard
	request.is_decision = is_decision
	request.finished.connect(_on_answered.bind(keys, request.get_instance_id(), VERDICTS if is_decision else []))
	if _session.submit(request).result == null:
		if is_decision:
			last_decision = request
		else:
			_show(_entries(writes), request, false)
	return request


## It leaves out an add that the node is going to refuse.
func _entries(writes: Array) -> Dictionary[String, _Mirror._Entry]:
	var entries: Dictionary[String, _Mirror._Entry] = {}
	for write: Dictionary in writes:
		var key: String = str(write["key"])
		if not write.has("add"):
			entries[key] = _Mirror.entry(_Variants.copy(write.get("value")), _Gate.DURABLE, _gate.member, not write.has("value"))
		elif _mirror.can_add(key, write["add"]):
			entries[key] = _Mirror.entry(write["add"], _Gate.DURABLE, _gate.member)
			entries[key].is_add = true
	return entries


func _put(key: String, value: Variant, channel: int) -> bool:
	var encoded: WorldRaw = WorldRaw.new(_writer.encode(value))
	if not _passes(key, _value_problem(encoded)) or not _passes(key, _gate.check(key, channel)):
		return false
	var head: PackedByteArray = _before_key if channel == _Gate.REALTIME else _before_stored_key
	var params: PackedByteArray = head + _writer.encode(key) + _before_value + encoded.cbor
	if _session.policy.routes.declares_private(key):
		params[0] += 1 # the map has one more field
		params.append_array(_writer.encode("read") + _writer.encode("author"))
	return _send("set", params, key, _Mirror.entry(_Variants.copy(value), channel, _gate.member))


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


## Returns a call that has failed.
func _refused(key: String, why: WorldResult) -> _Call:
	var request: _Call = _Call.new()
	request.finish(why)
	rejected.emit(key, why)
	return request


func _too_late() -> WorldResult:
	return WorldResult.refusal("no_room", "the node has left that room or map already; write before the move")


## Sends and shows a write to one key.
func _send(method: String, params: PackedByteArray, key: String, entry: _Mirror._Entry, quietly: bool = false) -> bool:
	if entry.channel != _Gate.REALTIME and _session.place.is_too_late(key):
		return _passes(key, _too_late())
	var realtime: bool = method == "set" and entry.channel == _Gate.REALTIME
	var request: _Call = _session.outbox.replace(key, params) if realtime else null
	if request == null:
		if not _passes(key, _session.refusal()):
			return false
		var keys: Array[String] = [key]
		request = _Call.new(method, params)
		request.key = key
		# A realtime value that was cut off is set again with the next connection.
		request.finished.connect(_on_answered.bind(keys, request.get_instance_id(), ["unreachable"] if realtime else []))
		_session.submit(request, realtime)
	_show({key: entry}, request, quietly)
	return true


func _show(entries: Dictionary[String, _Mirror._Entry], request: _Call, quietly: bool) -> void:
	for key: String in entries:
		if entries[key].erased or entries[key].is_stored():
			_demoted.erase(key)
	_mirror.write(entries, request.get_instance_id(), quietly)


## A failure is reported as a rejection, unless its reason is among the unreported.
func _on_answered(result: WorldResult, keys: Array[String], carrier: int, unreported: Array) -> void:
	_mirror.settle(keys, carrier, result.ok)
	if not result.ok and result.reason not in unreported:
		for key: String in keys:
			rejected.emit(key, result)


func _on_prefix_answered(result: WorldResult, prefix: String, keys: Array[String], carrier: int) -> void:
	_mirror.settle(keys, carrier, result.ok)
	if not result.ok:
		rejected.emit(prefix, result)
