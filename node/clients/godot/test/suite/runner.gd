extends Node
## Runs the tests that godot.test.js names, and carries their favours to it.

signal _answered

var _socket: WebSocketPeer = WebSocketPeer.new()
var _last_id: int = 0
var _answers: Dictionary[int, Variant] = {}


func _ready() -> void:
	process_mode = Node.PROCESS_MODE_ALWAYS
	RenderingServer.render_loop_enabled = false
	_socket.inbound_buffer_size = 1 << 22
	_socket.outbound_buffer_size = 1 << 22
	_socket.connect_to_url(OS.get_cmdline_user_args()[0])
	while _socket.get_ready_state() != WebSocketPeer.STATE_OPEN:
		await get_tree().process_frame
	var kind: String = "debug" if OS.is_debug_build() else "release"
	_send(0, "report", ["Godot %s, %s, %s" % [Engine.get_version_info()["string"], OS.get_name(), kind]])


func _process(_delta: float) -> void:
	_socket.poll()
	while _socket.get_available_packet_count() > 0:
		var frame: Dictionary = JSON.parse_string(_socket.get_packet().get_string_from_utf8())
		if frame.has("script"):
			_run(frame["script"], frame["method"])
		else:
			_answers[int(frame["id"])] = frame.get("result")
			_answered.emit()


func favour(what: String, args: Array = []) -> Variant:
	_last_id += 1
	var id: int = _last_id
	_send(id, what, args)
	while not _answers.has(id):
		await _answered
	var answer: Variant = _answers[id]
	_answers.erase(id)
	return answer


func _send(id: int, what: String, args: Array) -> void:
	_socket.send_text(JSON.stringify({"id": id, "name": what, "args": args}))


func _run(path: String, method: String) -> void:
	var case: Node = (load(path) as GDScript).new()
	case.process_mode = Node.PROCESS_MODE_PAUSABLE
	add_child(case)
	case.call("run", method)
	var report: Dictionary = await Signal(case, "finished")
	get_tree().paused = false
	case.queue_free()
	await get_tree().process_frame
	await get_tree().process_frame
	printerr("end of test") # errors come by another way than the report, and may be later
	_send(0, "report", [report])
