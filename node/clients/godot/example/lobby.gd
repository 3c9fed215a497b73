extends VBoxContainer
## Hosts, joins, saves and loads, and says how each went.

@onready var _invite: LineEdit = $Row/Invite
@onready var _notice: Label = $Notice


func _ready() -> void:
	($Row/Host as Button).pressed.connect(_host)
	($Row/Join as Button).pressed.connect(_join)
	_invite.text_submitted.connect(_join.unbind(1))
	GameState.loaded.connect(func() -> void: _notice.text = "You are in %s." % GameState.rooms.current_name)
	GameState.disconnected.connect(func() -> void: _notice.text = "The node is away…")
	GameState.invite_needed.connect(func() -> void: _notice.text = "Paste an invite, and press Join.")
	GameState.rooms.join_progress.connect(func(_stage: String, text: String) -> void: _notice.text = text)
	GameState.failed.connect(func(_reason: String, message: String) -> void: _notice.text = message)
	GameState.write_rejected.connect(func(_key: String, _reason: String) -> void: _notice.text = GameState.last_rejection.message)


func _unhandled_input(event: InputEvent) -> void:
	if event is InputEventMouseButton:
		_invite.release_focus()


func _unhandled_key_input(event: InputEvent) -> void:
	if event is not InputEventKey or not event.pressed or event.echo:
		return
	if event.keycode == KEY_F5:
		_report(await GameState.saves.create("quick"), "Saved.")
	elif event.keycode == KEY_F6:
		_report(await GameState.saves.restore("quick"), "Loaded.")


func _host() -> void:
	var result: WorldResult = await GameState.load_room_state("Island")
	if result.ok:
		result = await GameState.rooms.invite()
	if result.ok:
		_invite.text = result.data["invite"]
	_report(result, "Copy the invite, and send it to a friend. It lasts 7 days. " + str(result.data.get("advice", "")))


func _join() -> void:
	_invite.release_focus()
	_notice.text = "Joining…"
	_report(await GameState.rooms.join(_invite.text), "Joined.")


func _report(result: WorldResult, success: String) -> void:
	_notice.text = success if result.ok else result.message
