extends "case.gd"
## The scripts of the guide to shared state. Ana runs them as they are, on the autoload, and Bo runs copies on a game of his own.

const NAMES: Array[String] = ["bags", "counter", "chest", "trade", "crafting", "sword", "digging", "chat"]

var _ana: Dictionary[String, Node] = {}
var _bo: Dictionary[String, Node] = {}


func test_the_recipes_hold_when_players_collide() -> void:
	var bo: State = await starting("bo")
	await starting("cook", GameState)
	for recipe: String in NAMES:
		_ana[recipe] = (load("res://recipes/%s.gd" % recipe) as GDScript).new()
		_bo[recipe] = (load("res://recipes/rival/%s.gd" % recipe) as GDScript).new()
		_bo[recipe].set("game", bo)
		add_child(_ana[recipe])
		add_child(_bo[recipe])
	succeeds(await GameState.rooms.create("Castle"), "creating a room")
	succeeds(await GameState.files.put_chunk(Vector3i.ZERO, {"layers": [{"dim": [8, 1, 8], "palette": [{"solid": true}], "fill": 1}]}), "the ground")
	succeeds(await bo.rooms.join((await GameState.rooms.invite()).data["invite"]), "joining")
	var anas: String = "bag:%s:" % GameState.member_id
	var bos: String = "bag:%s:" % bo.member_id
	var held: Callable = func(item: String) -> int: return GameState.get_state(anas + item, 0) + bo.get_state(bos + item, 0)

	for i: int in 100:
		_ana["counter"].earn(1)
		_bo["counter"].earn(1)
	await until("the gold", func() -> bool: return _ana["counter"].gold() == 200 and _bo["counter"].gold() == 200)
	equal([await _both("counter", "spend", [150]), await _both("counter", "gold")], [[false, true], [50, 50]], "spending")

	GameState.add_state(anas + "potion", 1)
	check(await _ana["chest"].put("potion", 1), "putting")
	equal([await _both("chest", "take", ["potion", 1]), held.call("potion")], [[false, true], 1], "the last potion")

	check(not bo.can_write(anas + "gold"), "a bag is its owner's")
	GameState.add_state(anas + "bow", 1)
	bo.add_state(bos + "gold", 20)
	check(await _ana["trade"].offer("bow", 8), "offering")
	equal([await _bo["trade"].buy(GameState.member_id, "bow", 8), await _bo["trade"].buy(GameState.member_id, "bow", 8)], [true, false], "buying")
	await _ana["trade"].collect()
	equal([GameState.get_state(anas + "bow"), GameState.get_state(anas + "gold"), bo.get_state(bos + "bow"), bo.get_state(bos + "gold")], [0, 8, 1, 12], "the trade")

	GameState.write_batch([{"key": anas + "wood", "add": 5}, {"key": anas + "iron", "add": 1}])
	_ana["crafting"].craft("axe")
	equal([await _ana["crafting"].craft("axe"), ["wood", "iron", "axe"].map(held)], [false, [3, 0, 1]], "crafting twice")

	equal(await _both("sword", "pick_up"), [false, true], "the sword")
	await _both("sword", "drop")
	await until("the sword to be free", func() -> bool: return not GameState.has_state("state:sword") and not bo.has_state("state:sword"))

	await _both("digging", "dig", [Vector3i(1, 0, 1)])
	equal([held.call("stone"), (await bo.collision.point(Vector3(1.5, 0.5, 1.5))).data["hit"]], [1, false], "digging one cell")

	var expired: Array = []
	bo.state_expired.connect(func(key: String) -> void: expired.append(bo.has_state(key)))
	await _ana["chat"].say("brief", 1)
	for text: String in ["one", "two", "three"]:
		await _ana["chat"].say(text)
	await until("the expiry", func() -> bool: return expired == [false] and bo.keys_with_prefix("state:chat:").size() == 3)
	equal(await _bo["chat"].latest(2), [{"writer": GameState.member_id, "text": "three"}, {"writer": GameState.member_id, "text": "two"}], "the chat")

	# Bo's plain write stands in for the decision that he would make after 12 s alone.
	var lost: Array = []
	_ana["sword"].connect("lost", func(to: String) -> void: lost.append(to))
	await bo.request("node.block", {"members": [GameState.member_id]})
	check(await _ana["sword"].pick_up(), "the sword, during a split")
	bo.set_state("state:sword", bo.member_id)
	await _both("counter", "earn", [5])
	await bo.request("node.block", {"members": []})
	await until("the merge", func() -> bool: return lost == [bo.member_id] and _ana["counter"].gold() == 60 and _bo["counter"].gold() == 60)
	await GameState.stop()


## Has both players call a recipe's function in the same frame, and returns the results in order of value.
func _both(recipe: String, method: String, args: Array = []) -> Array:
	var results: Array = []
	var call_on: Callable = func(script: Node) -> void: results.append(await script.callv(method, args))
	call_on.call(_ana[recipe])
	call_on.call(_bo[recipe])
	await until(method, func() -> bool: return results.size() == 2)
	results.sort()
	return results
