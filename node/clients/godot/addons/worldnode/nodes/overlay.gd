class_name WorldOverlay
extends CanvasLayer
## Shows the room, its members, traffic and the latest refusals, at the press of F3.

const _State := preload("../game_state.gd")

const _MAX_MEMBERS: int = 12
const _MAX_REFUSALS: int = 4

@export var toggle_key: Key = KEY_F3

## The GameState autoload, unless another is given before this enters the tree.
var state: _State

var _label: Label = Label.new()
var _refusals: Array[String] = []
var _problem: String = ""
var _wait: float = 0.0
var _asking: bool = false
var _traffic: Vector2 = Vector2.ZERO
var _last: Dictionary = {}
var _stream: Dictionary = {}


func _ready() -> void:
	if state == null:
		state = get_node("/root/GameState")
	state.write_rejected.connect(_on_rejected)
	state.failed.connect(func(_reason: String, message: String) -> void: _problem = message)
	process_mode = Node.PROCESS_MODE_ALWAYS
	layer = 128
	visible = false
	var panel: StyleBoxFlat = StyleBoxFlat.new()
	panel.bg_color = Color(0.05, 0.06, 0.08, 0.8)
	panel.set_content_margin_all(10)
	_label.add_theme_stylebox_override("normal", panel)
	_label.add_theme_font_size_override("font_size", 14)
	_label.auto_translate_mode = Node.AUTO_TRANSLATE_MODE_DISABLED
	add_child(_label)
	_label.set_anchors_and_offsets_preset(Control.PRESET_TOP_RIGHT, Control.PRESET_MODE_MINSIZE, 8)
	_label.grow_horizontal = Control.GROW_DIRECTION_BEGIN


func _input(event: InputEvent) -> void:
	if event is InputEventKey and event.pressed and not event.echo and event.keycode == toggle_key:
		visible = not visible
		_wait = 0.0


func _process(delta: float) -> void:
	_wait -= delta
	if visible and _wait <= 0:
		_wait = 1.0
		_label.text = _describe()
		if state.is_online() and not _asking:
			_measure()


func _measure() -> void:
	_asking = true
	_stream = (await state.request("stream.status")).data
	var room: Dictionary = (await state.request("inspect.room")).data
	room["time"] = Time.get_ticks_msec() / 1000.0
	if room.has("sent") and _last.has("sent") and room["time"] > _last["time"]:
		var bytes: Vector2 = Vector2(room["sent"] - _last["sent"], room["received"] - _last["received"])
		_traffic = bytes.max(Vector2.ZERO) / (room["time"] - _last["time"])
	_last = room
	_asking = false
	_label.text = _describe()


func _describe() -> String:
	if not state.is_online():
		return "worldnode: no node yet" if _problem == "" else "worldnode: " + _problem.left(160)
	var lines: Array[String] = [
		"%s / %s" % [state.rooms.current_name, state.current_map_id],
		"%d fps, up %.1f kB/s, down %.1f kB/s" % [Engine.get_frames_per_second(), _traffic.x / 1000, _traffic.y / 1000],
		"%d chunks near, %d far, %d entities" % [_stream.get("near", 0), _stream.get("far", 0), _stream.get("entities", 0)],
	]
	var online: Array[Dictionary] = state.members.list().filter(func(row: Dictionary) -> bool: return row["online"])
	for row: Dictionary in online.slice(0, _MAX_MEMBERS):
		lines.append(_describe_member(row["member"], row["role"]))
	if online.size() > _MAX_MEMBERS:
		lines.append("and %d more" % (online.size() - _MAX_MEMBERS))
	if _last.get("links", []).any(func(link: Dictionary) -> bool: return link.has("slowed_to")):
		lines.append("The upload budget is slowing realtime keys:\nraise --upload, set a realtime focus, or add a preferred host")
	return "\n".join(lines + _refusals)


func _describe_member(member: String, role: String) -> String:
	var facts: PackedStringArray = [role]
	if member == state.member_id:
		facts.append("you")
	if member == state.authority.member:
		facts.append("authority")
	for link: Dictionary in _last.get("links", []):
		if link["member"] == member:
			facts.append_array(_describe_link(link))
	return "%s: %s" % [state.members.name_of(member).left(32), ", ".join(facts)]


func _describe_link(link: Dictionary) -> PackedStringArray:
	var facts: PackedStringArray = [
		"%d ms" % link["rtt_ms"] if link.has("rtt_ms") else "slow",
		"relayed" if link.get("relayed", false) else "direct",
		"%s %.0f/s" % [link.get("carrier", "stream"), link.get("rate", 0)],
	]
	if link.has("loss"):
		facts.append("%.1f%% loss" % (100.0 * link["loss"]))
	if link.has("via"):
		facts.append("via " + state.members.name_of(link["via"]).left(32))
	if link.has("slowed_to"):
		facts.append("slowed to %.1f/s" % link["slowed_to"])
	return facts


func _on_rejected(key: String, reason: String) -> void:
	_refusals.push_front("refused %s: %s" % [key.left(48).c_escape(), reason])
	_refusals.resize(mini(_refusals.size(), _MAX_REFUSALS))
