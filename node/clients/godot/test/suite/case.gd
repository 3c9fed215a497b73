extends Node
## What every test has: checks, waiting, and games on real nodes.

signal finished(report: Dictionary)

const State := preload("res://addons/worldnode/game_state.gd")
const Runner := preload("runner.gd")

## It is long, because it only matters when a test fails.
const PATIENCE_MS: int = 60_000

var _checks: int = 0
var _failures: Array[String] = []
var _expected: Array[String] = []


func run(method: String) -> void:
	await get_tree().process_frame
	get_tree().create_timer(PATIENCE_MS * 2 / 1000.0).timeout.connect(_give_up)
	await Callable(self, method).call()
	_finish()


func check(passed: bool, what: String) -> void:
	_checks += 1
	if not passed:
		_failures.append(what)


## Compares by Godot's own text for a value, which shows its types and sorts its keys.
func equal(got: Variant, want: Variant, what: String) -> void:
	check(var_to_str(got) == var_to_str(want), "%s: got %s, want %s" % [what, var_to_str(got).left(600), var_to_str(want).left(600)])


func succeeds(result: WorldResult, what: String) -> Dictionary:
	check(result.ok, "%s: %s" % [what, result])
	return result.data


## The test fails unless an error or a warning with this text is logged, and on any other.
func expect_log(text: String) -> void:
	_expected.append(text)


func until(what: String, condition: Callable) -> void:
	var deadline: int = Time.get_ticks_msec() + PATIENCE_MS
	while not condition.call():
		if Time.get_ticks_msec() > deadline:
			check(false, "gave up waiting for " + what)
			_finish()
		await get_tree().process_frame
	check(true, what)


func favour(what: String, args: Array = []) -> Variant:
	return await (get_parent() as Runner).favour(what, args)


## Starts or restarts a node, and returns the path of its status file. The one called "host" is a `worldnode host` of the room Castle.
func start_node(who: String) -> String:
	var path: String = status_file_of(who)
	var status: Dictionary = await favour("start", [who])
	FileAccess.open(path, FileAccess.WRITE).store_string(JSON.stringify(status))
	return path


func status_file_of(who: String) -> String:
	return "user://%s.json" % who


func unstarted() -> State:
	var state: State = State.new()
	add_child(state)
	return state


## Returns a game that has yet to connect to its new node.
func starting(who: String, state: State = null) -> State:
	var status_file: String = await start_node(who)
	state = state if state != null else unstarted()
	state.settings.attach_status_file = status_file
	state.start()
	return state


func game(who: String) -> State:
	var state: State = await starting(who)
	succeeds(await state.flush(), "starting " + who)
	return state


## Returns a game that has joined the host's room.
func guest(who: String, host: State, role: String = "peer") -> State:
	var state: State = await starting(who)
	var invite: Dictionary = succeeds(await host.rooms.invite(role), "inviting")
	succeeds(await state.rooms.join(invite["invite"]), "joining")
	return state


## Returns a game in the room of the node called "host".
func player(who: String, state: State = null) -> State:
	state = await starting(who, state)
	succeeds(await state.rooms.join((await favour("cli", ["host", "invite"]))["invite"]), "joining")
	return state


func host_game(who: String) -> State:
	var state: State = await starting(who)
	succeeds(await state.rooms.create("Castle"), "creating a room")
	return state


## Returns a list that gains each of the fixed signals as it comes.
func record(state: State) -> Array:
	var heard: Array = []
	state.state_changed.connect(func(key: String, value: Variant, channel: int) -> void: heard.append([key, value, channel]))
	state.write_rejected.connect(func(key: String, reason: String) -> void: heard.append(["rejected", key, reason]))
	state.map_changing.connect(func(map: String) -> void: heard.append(["map", map]))
	state.room_changing.connect(func(room: String) -> void: heard.append(["room", room]))
	return heard


## Checks what has been heard, and forgets it.
func heard_only(heard: Array, want: Array, what: String) -> void:
	equal(heard, want, what)
	heard.clear()


func _give_up() -> void:
	check(false, "the test never ended")
	_finish()


func _finish() -> void:
	finished.emit({"checks": _checks, "failures": _failures, "expected": _expected})
