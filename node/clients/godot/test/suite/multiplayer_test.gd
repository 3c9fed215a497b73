extends "case.gd"
## Godot's high-level multiplayer over real nodes. Each player runs the guide's arena under a MultiplayerAPI of its own.

const Extras := preload("../arena/extras.gd")
const Frame := preload("res://addons/worldnode/multiplayer/frame.gd")
const Roster := preload("res://addons/worldnode/multiplayer/roster.gd")


class Player:
	var state: State
	var api: SceneMultiplayer = SceneMultiplayer.new()
	var peer: WorldMultiplayerPeer
	var arena: Node
	var extras: Extras
	var heard: Array = []

	func id() -> int:
		return api.get_unique_id()

	func avatar(of: int) -> Node2D:
		return arena.get_node_or_null("Avatars/%d" % of)

	func names(under: String) -> Array:
		var found: Array = arena.get_node(under).get_children().map(func(node: Node) -> String: return node.name)
		found.sort()
		return found

	func hear(what: String) -> void:
		heard.append(what)


var _roots: Array[NodePath] = []


func _exit_tree() -> void:
	for root: NodePath in _roots:
		get_tree().set_multiplayer(null, root)


func test_the_arena_has_a_late_joiner_and_outlives_its_server() -> void:
	var ana: Player = _play(await host_game("ana"), true)
	var bo: Player = _play(await guest("bo", ana.state))
	await _meet([ana, bo], ana)
	ana.extras.crates.spawn("Barrel").call("spawn", "Apple")
	ana.extras.weather = "rain"
	await _check_play([ana, bo], 1)

	var cy: Player = _play(await guest("cy", ana.state))
	await _meet([ana, bo, cy], ana)
	await until("what the late joiner missed", func() -> bool:
		return cy.extras.crates.has_node("Barrel/Apple") and cy.extras.weather == "rain" and cy.avatar(bo.id()).position == Vector2(1, 1))
	_age(ana)
	await _check_play([ana, bo, cy], 2)
	equal([bo.id(), cy.id()], [Roster.usual_id(bo.state.member_id), Roster.usual_id(cy.state.member_id)], "the clients' ids")

	bo.heard.clear()
	cy.heard.clear()
	var old_nodes: Array = bo.arena.get_node("Avatars").get_children() + cy.arena.get_node("Avatars").get_children()
	var places: Array = [bo.avatar(bo.id()).position, cy.avatar(cy.id()).position]
	await favour("stop", ["ana"])
	await until("a new server", func() -> bool: return bo.id() == 1 or cy.id() == 1)
	var server: Player = bo if bo.id() == 1 else cy
	var client: Player = cy if server == bo else bo
	await _meet([bo, cy], server)
	check(server.state.authority.is_room_simulator, "peer 1 is the simulator")
	equal(client.id(), Roster.usual_id(client.state.member_id), "the other's id")
	equal(server.heard, ["ending", "left itself", "left", "left", "server " + server.state.member_id, "serving", "joined"], "what the new server heard")
	equal(client.heard, ["ending", "left itself", "left", "left", "server " + server.state.member_id, "connected", "joined"], "what its client heard")
	equal([bo.avatar(bo.id()).position, cy.avatar(cy.id()).position], places, "where the players stand")
	equal([bo.names("Extras/Crates"), cy.names("Extras/Crates"), bo.peer.id_of(ana.state.member_id)], [[], [], 0], "what is left of the old server")
	await _check_play([server, client], 3)
	equal(old_nodes.filter(func(node: Variant) -> bool: return is_instance_valid(node)).size(), 0, "the old avatars")

	await start_node("ana") # its game has run on meanwhile, as a server with no clients
	await until("one server", func() -> bool: return [ana, bo, cy].all(func(each: Player) -> bool:
		return each.api.get_peers().size() == 2 and each.peer.member_of(1) == ana.state.authority.room_simulator))
	await _meet([ana, bo, cy], [ana, bo, cy].filter(func(each: Player) -> bool: return each.id() == 1)[0])
	await _check_play([ana, bo, cy], 4)


func test_packets_of_each_kind_a_handover_and_a_kick() -> void:
	var ana: Player = _play(await host_game("ana"), true)
	var bo: Player = _play(await guest("bo", ana.state))
	await _meet([ana, bo], ana)
	var messages: Array = []
	ana.state.messages.received.connect(func(what: String, _value: Variant, _from: String) -> void: messages.append(what))

	var large: PackedByteArray = Crypto.new().generate_random_bytes(1_500_000)
	var sent: Array = range(200) + [large] + range(200)
	bo.state.enter_map("cave")
	for value: Variant in sent:
		bo.extras.tell.rpc_id(1, value)
	await until("the reliable calls", func() -> bool: return ana.extras.calls.size() >= sent.size())
	check(ana.extras.calls.map(func(made: Array) -> Variant: return made[1]) == sent, "their order and their bytes")
	for method: String in ["shout", "steer"]:
		ana.extras.calls.clear()
		await until("calls to " + method, func() -> bool:
			bo.extras.rpc(method, method)
			return ana.extras.calls.has([bo.id(), method]))

	ana.extras.crates.spawn("Barrel").call("spawn", "Apple")
	await until("the crate", func() -> bool: return bo.extras.crates.has_node("Barrel/Apple"))
	ana.extras.calls.clear()
	bo.heard.clear()
	var late: Array = []
	ana.api.peer_connected.connect(func(_id: int) -> void: late.append("the server's"))
	ana.api.peer_connected.connect(func(_id: int) -> void: late.append("anyone's"), CONNECT_PERSIST)
	succeeds(await ana.state.request("node.set_willing", {"willing": false}), "handing over")
	await _meet([ana, bo], bo)
	equal(late, ["anyone's"], "the listeners that outlast a server")
	equal([ana.id(), ana.names("Extras/Crates"), bo.names("Extras/Crates")], [Roster.usual_id(ana.state.member_id), [], []], "the former server")
	await _check_play([ana, bo], 1)
	equal(messages, [], "the game's own messages")

	ana.extras.calls.clear()
	bo.extras.tell.rpc("goodbye")
	bo.api.disconnect_peer(ana.id())
	bo.peer.refuse_new_connections = true
	await until("the kick", ana.heard.has.bind("disconnected"))
	equal(ana.extras.calls, [[1, "goodbye"]], "the last call")
	var again: Player = _play(ana.state)
	await until("the refusal", again.heard.has.bind("failed"))


func test_a_peer_alone_has_channels_and_ignores_what_is_malformed() -> void:
	var ana: State = await host_game("ana")
	var bo: State = await guest("bo", ana)
	var server: WorldMultiplayerPeer = WorldMultiplayerPeer.new(check.bind(false, "it takes over from itself"), ana)
	server.create_server()
	var left: Array = []
	server.peer_disconnected.connect(left.append)
	var clients: Array[WorldMultiplayerPeer] = [WorldMultiplayerPeer.new(check.bind(false, "the client takes over"), bo)]
	clients[0].create_client()
	var poll: Callable = func() -> void:
		server.poll()
		clients.map(func(client: MultiplayerPeer) -> void: client.poll())
	await until("the link", func() -> bool:
		poll.call()
		return clients[0].get_connection_status() == MultiplayerPeer.CONNECTION_CONNECTED)

	var junk: Array = [PackedByteArray(), PackedByteArray([1, 2, 3]), "text", Frame.encode(Frame.Kind.OFFER)]
	for kind: int in [Frame.Kind.WELCOME, Frame.Kind.BYE, Frame.Kind.STREAM, Frame.Kind.DATAGRAM, 200]:
		junk.append(Frame.encode(kind as Frame.Kind, 7, 1, -1, [2, 0, 1, 0, 0, 0, 9]))
	for value: Variant in junk:
		succeeds(await bo.messages.send(ana.member_id, bo.messages.PEER_FRAME, value), "sending junk")
		poll.call()
	equal(server.get_available_packet_count(), 0, "the packets that it made")

	for mode: int in 3:
		clients[0].transfer_mode = mode as MultiplayerPeer.TransferMode
		clients[0].transfer_channel = 253 + mode
		await until("a packet of mode %d" % mode, func() -> bool:
			while server.get_available_packet_count() > 0:
				server.get_packet()
			clients[0].put_packet([mode])
			poll.call()
			return server.get_available_packet_count() > 0 and server.get_packet_mode() == mode)
		equal([server.get_packet_peer(), server.get_packet_channel(), server.get_packet()], [server.id_of(bo.member_id), 253 + mode, PackedByteArray([mode])], "the packet")
	expect_log("a packet needs 1 byte to 4 MiB")
	clients[0].transfer_channel = 256
	equal(clients[0].put_packet([1]), ERR_INVALID_PARAMETER, "a channel that is too high")

	equal(left, [], "who has left so far")
	server.timeout_seconds = 3600.0
	clients.clear() # without closing it
	await until("its goodbye", func() -> bool:
		while server.get_available_packet_count() > 0:
			server.get_packet()
		poll.call()
		return left == [Roster.usual_id(bo.member_id)])


func test_a_guest_stands_in_for_a_hosts_program_that_has_no_peer() -> void:
	var address: String = await favour("guest_host")
	var program: State = unstarted()
	FileAccess.open(status_file_of("program"), FileAccess.WRITE).store_string(JSON.stringify(await favour("guest_host_status")))
	program.settings.attach_status_file = status_file_of("program")
	program.start()
	await until("the program", func() -> bool: return program.authority.is_room_simulator)
	var visitor: State = unstarted()
	visitor.settings.host = address
	visitor.settings.always_guest = OS.has_feature("pc")
	visitor.settings.data_folder = "user://arena"
	var bo: Player = _play(visitor) # before it has a room
	succeeds(await visitor.rooms.join(await favour("on_guest_host", ["invite"])), "joining as a guest")
	await _meet([bo], bo)
	var ana: Player = _play(await starting("ana"))
	await _meet([ana], ana) # in its own room at first
	succeeds(await ana.state.rooms.join(await favour("on_guest_host", ["invite"])), "joining with a node")
	await _meet([ana, bo], bo)
	equal([ana.state.authority.room_simulator, ana.state.authority.holder_of("worldnode:peer")], [program.member_id, visitor.member_id], "the simulator and its stand-in")
	await _check_play([ana, bo], 1)

	var host: Player = _play(program)
	await _meet([ana, bo, host], host)
	await _check_play([ana, bo, host], 2)
	await until("the release", func() -> bool: return program.authority.holder_of("worldnode:peer") == "")

	succeeds(await program.request("room.settings", {"authority_role": "admin"}), "keeping players from simulating")
	await until("the setting", func() -> bool: return [ana, bo].all(func(each: Player) -> bool: return each.state.authority.required_role == "admin"))
	expect_log("no game in the room serves multiplayer")
	ana.heard.clear()
	ana.peer.timeout_seconds = 4.0
	host.peer.close()
	await until("the end", ana.heard.has.bind("disconnected"))
	check("serving" not in ana.heard and bo.id() != 1, "nobody stands in without the role")


func test_clients_authenticate_and_come_back_to_the_same_server() -> void:
	check(WorldMultiplayerPeer.new(queue_free)._state == GameState, "a peer uses the autoload by default")
	var ana: Player = _play(await host_game("ana"))
	var bo: Player = _play(await guest("bo", ana.state))
	var shown: Array = []
	for who: Player in [ana, bo]:
		who.api.peer_authenticating.connect(who.api.send_auth.bind(PackedByteArray([7])))
		who.api.auth_callback = func(id: int, _proof: PackedByteArray) -> void:
			shown.append(who.peer.member_of(id))
			who.api.complete_auth(id)
	await _meet([ana, bo], ana)
	check(ana.state.member_id in shown and bo.state.member_id in shown, "each knows whom it lets in")
	var id: int = bo.id()
	var barrel: Node = ana.extras.crates.spawn("Barrel")
	await _check_play([ana, bo], 1)

	bo.heard.clear()
	await bo.state.stop()
	bo.state.start()
	await until("a new session", bo.heard.has.bind("connected"))
	await _meet([ana, bo], ana)
	equal([bo.id(), bo.heard, is_instance_valid(barrel)], [id, ["ending", "left itself", "left", "connected", "joined"], true], "after a lost connection")
	await _check_play([ana, bo], 2)
	equal(bo.names("Extras/Crates"), ["Barrel"], "what the server has spawned")


func _play(state: State, hosts: bool = false) -> Player:
	var who: Player = Player.new()
	var root: Node = Node.new()
	add_child(root, true)
	_roots.append(root.get_path())
	get_tree().set_multiplayer(who.api, root.get_path())
	who.state = state
	who.arena = (load("res://test/arena/arena.tscn") as PackedScene).instantiate()
	who.arena.set_meta("game", state)
	root.add_child(who.arena)
	who.extras = who.arena.get_node("Extras")
	who.peer = who.arena.get("peer")
	who.peer.session_ending.connect(who.hear.bind("ending"))
	var heard: Array = who.heard
	var arena: Node = who.arena
	arena.get_node("Avatars").child_entered_tree.connect(func(avatar: Node) -> void:
		if avatar.name == "1" and avatar.multiplayer.is_server():
			heard.append("serving"))
	who.peer.server_changed.connect(func(member: String) -> void: heard.append("server " + member))
	who.api.peer_connected.connect(func(_id: int) -> void: heard.append("joined"))
	who.api.peer_disconnected.connect(func(id: int) -> void: heard.append("left itself" if id == arena.multiplayer.get_unique_id() else "left"))
	who.api.connected_to_server.connect(who.hear.bind("connected"))
	who.api.connection_failed.connect(who.hear.bind("failed"))
	who.api.server_disconnected.connect(who.hear.bind("disconnected"))
	root.set_meta("player", who)
	if hosts:
		arena.call("host")
	else:
		arena.call("join", "")
	return who


## Gives a server's updates the numbers of a long session, which its successor would take minutes to pass.
func _age(server: Player) -> void:
	var synchronizers: Array[Node] = server.arena.find_children("*", "MultiplayerSynchronizer", true, false)
	for synchronizer: MultiplayerSynchronizer in synchronizers:
		synchronizer.replication_interval = 5.0
	for i: int in 10_000:
		server.api.poll()
	for synchronizer: MultiplayerSynchronizer in synchronizers:
		synchronizer.replication_interval = 0.0


## Waits until each has exactly one avatar for each, and checks that they agree on who is who.
func _meet(players: Array[Player], server: Player) -> void:
	await until("%d players under one server" % players.size(), func() -> bool:
		var ids: Array = players.map(func(each: Player) -> String: return str(each.id()))
		ids.sort()
		return server.id() == 1 and players.all(func(each: Player) -> bool:
			return each.peer.member_of(1) == server.state.member_id and each.names("Avatars") == ids and each.api.get_peers().size() == ids.size() - 1))
	for one: Player in players:
		for other: Player in players:
			equal([one.peer.id_of(other.state.member_id), one.peer.member_of(other.id())], [other.id(), other.state.member_id], "an id and its member")


## Has everybody move, speak and call everybody, and the server change its synchronizer's values and spawn and free a crate.
func _check_play(players: Array[Player], turn: int) -> void:
	var server: Player = players.filter(func(each: Player) -> bool: return each.id() == 1)[0]
	server.extras.round_number = turn
	var crate: Node = server.extras.crates.spawn("Crate")
	for i: int in players.size():
		players[i].extras.calls.clear()
		players[i].avatar(players[i].id()).position = Vector2(turn, i)
		players[i].avatar(players[i].id()).rpc("say", "turn %d" % turn)
		players[i].extras.tell.rpc(turn)
	for one: Player in players:
		await until("the server's nodes", func() -> bool: return one.extras.round_number == turn and "Crate" in one.names("Extras/Crates"))
		for i: int in players.size():
			var id: int = players[i].id()
			await until("a player's move and calls", func() -> bool:
				return one.avatar(id).position == Vector2(turn, i) and one.avatar(id).get("speech") == "turn %d" % turn and (id == one.id() or one.extras.calls.has([id, turn])))
	crate.queue_free()
	await until("the despawn", func() -> bool: return players.all(func(each: Player) -> bool: return "Crate" not in each.names("Extras/Crates")))
