extends "case.gd"

const StandIn := preload("stand_in.gd")


func test_each_copy_of_a_game_gets_its_own_node() -> void:
	var machine: Dictionary = await favour("machine")
	var first: State = _copy(machine)
	first.start()
	first.set_state("state:who", "first")
	succeeds(await first.flush(), "the first copy")
	var system: StandIn = first._session.dialer.system
	var folder: String = machine["folder"] + "/my data"
	equal(system.started[0].slice(0, 4), PackedStringArray(["/game/worldnode", "run", "--data", folder]), "the command")
	var second: State = _copy(machine)
	second.start()
	succeeds(await second.flush(), "the second copy")
	equal(second._session.dialer.sidecar.data_folder, folder + "-2", "its folder")
	check(second.member_id != first.member_id and not second.has_state("state:who"), "they share a node")

	var member: String = first.member_id
	await favour("kill", [system.pids[0]])
	await until("a restart", func() -> bool: return system.pids.size() == 2 and first.is_online())
	await first.stop()
	var again: State = _copy(machine)
	again.start()
	await again.flush()
	equal(await favour("is_running", [system.pids[1]]), false, "running after stop")
	equal([again.member_id, again.get_state("state:who")], [member, "first"], "the next first copy")


func test_the_internet_setting_is_a_flag_until_the_game_turns_it_off() -> void:
	var state: State = _copy(await favour("machine"))
	state.start()
	succeeds(await state.flush(), "starting")
	var sidecar: RefCounted = state._session.dialer.sidecar
	check("--internet" not in sidecar._arguments(), "it is on by default")
	state.settings.read(["--worldnode-internet=true"])
	check("--internet" in sidecar._arguments(), "the setting is not passed on")
	succeeds(await state.rooms.set_internet(false), "turning it off")
	check("--internet" not in sidecar._arguments(), "a restart would turn it on again")


func test_a_copy_waits_for_the_holder_of_its_folder_to_be_ready() -> void:
	var machine: Dictionary = await favour("machine")
	var first: State = _copy(machine)
	first.start()
	succeeds(await first.flush(), "the first copy")
	var folder: String = machine["folder"] + "/my data"
	var status: String = await favour("read", [folder + "/status.json"])
	await favour("remove", [folder + "/status.json"])
	var second: State = _copy(machine)
	var system: StandIn = second._session.dialer.system
	second.settings.data_folder += "\\"
	second.start()
	await until("another try", func() -> bool: return system.started.size() > 1 or second._session.problem != null)
	await favour("write", [folder + "/status.json", status])
	succeeds(await second.flush(), "the second copy")
	equal(second._session.dialer.sidecar.data_folder, folder + "-2", "its folder")


func test_a_game_that_stands_still_while_starting_still_connects() -> void:
	var early: State = await starting("ana")
	early.settings.timeout_seconds = 0.1
	_stand_still(200)
	succeeds(await early.flush(), "after a first frame that outlasts the timeout")

	var state: State = await starting("bo")
	state.set_process(false)
	state._session.poll()
	var socket: WebSocketPeer = state._session.connection._socket
	await until("the node to stop waiting for a hello", func() -> bool:
		socket.poll()
		return socket.get_ready_state() == WebSocketPeer.STATE_CLOSED)
	state.set_process(true)
	succeeds(await state.flush(), "after a pause in the handshake")


func test_a_node_that_ends_early_is_an_error() -> void:
	var machine: Dictionary = await favour("machine")
	var stale: Dictionary = await favour("start", ["gone"])
	await favour("stop", ["gone"])
	await favour("write", [machine["folder"] + "/my data/status.json", JSON.stringify(stale)])
	var state: State = _copy(machine)
	state.settings.extra_flags = ["--no-such-flag"]
	state.set_state("state:x", 1)
	var heard: Array = record(state)
	await _fails(state, "not_ready", "--no-such-flag")
	equal(state._session.dialer.system.get("started").size(), 1, "tries, beside a stale status file")
	check(heard.has(["rejected", "state:x", "not_ready"]) and not state.has_state("state:x"), "the waiting write: %s" % [heard])
	check(not state.set_state("state:x", 2), "a write with no node")


func test_a_node_that_keeps_dying_or_is_never_ready_is_an_error() -> void:
	var machine: Dictionary = await favour("machine")
	var state: State = _copy(machine)
	var system: StandIn = state._session.dialer.system
	state.loaded.connect(func() -> void: favour("kill", [system.pids.back()]))
	expect_log("the node ended by itself")
	state.start()
	await until("giving up", func() -> bool: return state._session.problem != null)
	equal(system.pids.size(), 4, "starts")
	state.settings.extra_flags = ["--status-file=" + machine["folder"] + "/elsewhere.json"]
	state.settings.timeout_seconds = 0.5
	await _fails(state, "not_ready", "was not ready after 0.5 s")


func test_settings_are_registered_and_overridden() -> void:
	var state: State = unstarted()
	state.settings.register()
	equal(ProjectSettings.get_setting("worldnode/data_folder"), "user://worldnode", "a default")
	state.settings.read(["--worldnode-extra-flags=--name=Ana", "--worldnode-timeout-seconds=5", "--other"])
	equal([state.settings.extra_flags, state.settings.timeout_seconds, state.settings.autostart], [PackedStringArray(["--name=Ana"]), 5.0, false], "overrides")


func test_a_platforms_setting_counts_while_the_base_has_its_default() -> void:
	var here: String = "." + OS.get_name().to_lower()
	var overrides: Dictionary = {"binary" + here: "res://tools/wn", "timeout_seconds" + here: 7.0, "data_folder.elsewhere": "user://other"}
	for setting: String in overrides:
		ProjectSettings.set_setting("worldnode/" + setting.get_basename(), null) # as it is in project.godot
		ProjectSettings.set_setting("worldnode/" + setting, overrides[setting])
	var state: State = unstarted()
	for setting: String in overrides:
		ProjectSettings.set_setting("worldnode/" + setting, null)
	equal([state.settings.binary, state.settings.timeout_seconds, state.settings.data_folder], ["res://tools/wn", 7.0, "user://worldnode"], "settings")


func test_the_binary_is_looked_for_in_order() -> void:
	var machine: Dictionary = await favour("machine")
	var state: State = _copy(machine)
	var system: StandIn = state._session.dialer.system
	system.present = []
	await _fails(state, "not_found", "/project/addons/worldnode/bin/linux-amd64/worldnode, /project/addons/worldnode/bin/worldnode, /game/worldnode, /a/worldnode, /b/worldnode")
	system.platform = "darwin"
	await _fails(state, "not_found", "Looked for: /project/addons/worldnode/bin/darwin-universal/worldnode, /project/addons/worldnode/bin/darwin-amd64/worldnode")
	system.platform = "windows"
	await _fails(state, "not_found", "bin/windows-amd64/worldnode.exe, /project/addons/worldnode/bin/worldnode.exe, /game/worldnode.exe, C:/a/worldnode.exe, C:/b/worldnode.exe")
	state.settings.read(["--worldnode-binary=res://tools/wn"])
	await _fails(state, "not_found", "Looked for: /project/tools/wn.exe")


func test_an_exported_game_starts_the_node_that_it_carries() -> void:
	for row: Array in [
		["linux", "/game", "", "/game/worldnode"],
		["windows", "C:/My Game", "", "C:/My Game/worldnode.exe"],
		["darwin", "/My Game.app/Contents/MacOS", "", "/My Game.app/Contents/Helpers/worldnode"],
		["windows", "C:/My Game", "tools/wn", "C:/My Game/wn.exe"],
		["darwin", "/My Game.app/Contents/MacOS", "res://tools/wn", "/My Game.app/Contents/Helpers/wn"],
	]:
		var state: State = _copy(await favour("machine"))
		var system: StandIn = state._session.dialer.system
		system.exported = true
		system.platform = row[0]
		system.game_folder = row[1]
		state.settings.binary = row[2]
		system.present.assign(["/a/worldnode", "C:/a/worldnode.exe", row[3]])
		state.start()
		succeeds(await state.flush(), "starting")
		equal([system.started[0][0], system.made_executable[0]], [row[3], row[3]], "the binary")
		await state.stop()


func test_attaching_to_the_wrong_thing_is_an_error() -> void:
	var state: State = unstarted()
	state.settings.attach_api = await favour("newer_node")
	await _fails(state, "protocol", "protocol 2 and this addon speaks 1; upgrade the addon")
	state.settings.attach_api = (await favour("start", ["ana"]))["api"]
	state.settings.attach_token = "wrong"
	await _fails(state, "unauthorized", "token")
	await favour("stop", ["ana"])
	state.settings.timeout_seconds = 0.3
	await _fails(state, "unreachable", "no node answers")
	state.settings.attach_api = "localhost"
	await _fails(state, "invalid", "is not an address")
	state.settings.attach_status_file = "user://absent.json"
	await _fails(state, "not_found", "absent.json")


func test_the_real_system_starts_a_node_or_says_that_it_cannot() -> void:
	var state: State = unstarted()
	var machine: Dictionary = await favour("machine")
	state.settings.binary = machine["binary"]
	state.settings.data_folder = machine["folder"]
	state.settings.extra_flags = ["--loopback", "--log-level=error"]
	if OS.has_feature("web"):
		await _fails(state, "not_found", "this platform cannot start a node")
		return
	state.start()
	succeeds(await state.flush(), "starting")
	await state.stop()


func _stand_still(ms: int) -> void:
	var end: int = Time.get_ticks_msec() + ms
	while Time.get_ticks_msec() < end:
		pass


func _copy(machine: Dictionary) -> State:
	var system: StandIn = StandIn.new()
	system.favour = Callable(get_parent(), "favour")
	system.pid = int(machine["pid"])
	system.present = ["/game/worldnode", "/a/worldnode"]
	var state: State = unstarted()
	state._session.dialer.system = system
	state.settings.data_folder = machine["folder"] + "/my data"
	return state


func _fails(state: State, reason: String, words: String) -> void:
	expect_log(words)
	var told: Array = []
	state.failed.connect(func(why: String, _message: String) -> void: told.append(why), CONNECT_ONE_SHOT)
	state.start()
	var result: WorldResult = await state.load_room_state()
	check(result.reason == reason and words in result.message, "want %s with %s, got %s" % [reason, words, result])
	await until("the signal", func() -> bool: return told == [reason])
