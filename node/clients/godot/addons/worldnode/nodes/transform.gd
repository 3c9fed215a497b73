class_name WorldTransform
extends Node
## Shares its parent's global transform through a key. The parent is a Node3D or a Node2D.
##
## One game sends. The others show it a little in the past, between the two values around that time.
## Values that come seldom, as they do from outside the realtime focus, are shown later by the time between them.

const _State := preload("../game_state.gd")

const _MAX_SAMPLES: int = 64
## A gap between values is taken for a lower rate, and not for a rest, if it is under this: half a second and some jitter.
const _SLOW_GAP: float = 0.75
## So is one under this if it is like the gap before. An upload budget slows a key to one value in 2 seconds at most.
const _SLOWEST_GAP: float = 2.5

## "{member}" stands for this player's id.
@export var key: String = "player:pos:{member}"
## Whether this game moves the parent, or else follows the key. It can change at any time.
@export var sending: bool = false
@export_range(1.0, 60.0, 1.0, "suffix:Hz") var rate: float = 20.0
## How far in the past a follower is. Two of the sender's intervals hide a late value.
@export_range(0.0, 1.0, 0.01, "suffix:s") var delay: float = 0.1
## A longer step than this is a jump, and is not smoothed. 0 smooths all.
@export var teleport_distance: float = 0.0
## While it is sending, positions further than this from the parent come only twice a second. 0 sets no realtime focus.
@export_range(0.0, 1000.0, 1.0, "or_greater") var realtime_radius: float = 0.0

## The GameState autoload, unless another is given before this enters the tree.
var state: _State

var _clock: float = 0.0
var _next_send: float = 0.0
## When the last value came, and how long that was after the one before.
var _arrived: float = 0.0
var _gap: float = 0.0
## Each sample is shown [member delay] after its time.
var _times: Array[float] = []
var _samples: Array = []


func _enter_tree() -> void:
	if state == null:
		state = get_node("/root/GameState")
	state.state_changed.connect(_on_state_changed)


func _exit_tree() -> void:
	state.state_changed.disconnect(_on_state_changed)
	state.unfocus_realtime(self)
	if sending and "{member}" in key and state.has_state(_key()):
		state.erase_state(_key())


func _ready() -> void:
	_on_state_changed(_key(), state.get_state(_key()), _State.Channel.REALTIME)
	_follow()


func _notification(what: int) -> void:
	if what == NOTIFICATION_DISABLED and state != null:
		state.unfocus_realtime(self)


func _process(delta: float) -> void:
	_clock += delta
	if sending and realtime_radius > 0:
		state.focus_realtime(get_parent().get("global_position"), realtime_radius, self)
	else:
		state.unfocus_realtime(self)
	if sending:
		_send()
	else:
		_follow()


func _key() -> String:
	return key.replace("{member}", state.member_id)


func _send() -> void:
	_times.clear()
	_samples.clear()
	if _clock < _next_send or not state.room_state_loaded:
		return
	_next_send = maxf(_next_send + 1.0 / rate, _clock)
	var now: Variant = get_parent().get("global_transform")
	var last: Variant = state.get_state(_key())
	if typeof(last) != typeof(now) or last != now:
		state.set_state(_key(), now)


func _on_state_changed(changed: String, value: Variant, _channel: _State.Channel) -> void:
	if sending or changed != _key() or not _fits(value):
		return
	if not _samples.is_empty() and teleport_distance > 0 and _samples.back().origin.distance_to(value.origin) > teleport_distance:
		_times.clear()
		_samples.clear()
	var gap: float = _clock - _arrived
	_add(_clock if _samples.is_empty() else _schedule(gap), value)
	_arrived = _clock
	_gap = gap


## Returns the time for a value that has come so long after the last, and fits the samples before it to that.
func _schedule(gap: float) -> float:
	var time: float = _clock
	if gap > maxf(delay, 2.0 / rate):
		var start: float = _clock - minf(delay, 1.0 / rate)
		if _times.back() < start: # it has stood still, and only now sets off
			_add(start, _samples.back())
		if gap < _SLOW_GAP or gap < _SLOWEST_GAP and absf(gap - _gap) < gap / 4:
			time = start + gap
	if _times.back() > _clock and time < _times.back() + gap / 2: # the rate has risen, so play what is left twice as fast
		for i: int in _times.size():
			_times[i] = lerpf(_clock - delay, _times[i], 0.5)
		time = maxf(time, _times.back() + gap / 2)
	return time


## Any member can write anything under the key.
func _fits(value: Variant) -> bool:
	if value is Transform3D:
		return get_parent() is Node3D and value.is_finite() and value.basis.determinant() != 0
	return value is Transform2D and get_parent() is Node2D and value.is_finite() and value.determinant() != 0


func _add(time: float, value: Variant) -> void:
	_times.append(time)
	_samples.append(value)
	if _times.size() > _MAX_SAMPLES:
		_times.pop_front()
		_samples.pop_front()


func _follow() -> void:
	var time: float = _clock - delay
	while _times.size() > 1 and _times[1] <= time:
		_times.pop_front()
		_samples.pop_front()
	if _samples.is_empty():
		return
	var shown: Variant = _samples[0]
	if _times.size() > 1 and time > _times[0]:
		shown = shown.interpolate_with(_samples[1], inverse_lerp(_times[0], _times[1], time))
	get_parent().set("global_transform", shown)
