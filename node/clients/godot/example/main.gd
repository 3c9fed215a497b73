extends Node3D
## Makes the scene follow the room's keys: a figure for each other player, and a crate for each one built.

const Island := preload("island.gd")
const CRATE: PackedScene = preload("crate.tscn")
const FIGURE: PackedScene = preload("figure.tscn")

var things: Dictionary[String, Node3D] = {}


func _ready() -> void:
	GameState.state_changed.connect(_on_state_changed)
	GameState.loaded.connect(Island.make_if_missing)
	GameState.members.changed.connect(_name_figures)
	GameState.load_room_state()


func _on_state_changed(key: String, value: Variant, _channel: GameState.Channel) -> void:
	if value == null and things.has(key):
		things[key].queue_free()
		things.erase(key)
	elif key.begins_with("world:objects:") and value is Vector3:
		if not things.has(key):
			_add(key, CRATE)
		things[key].position = value
	elif key.begins_with("player:pos:") and value is Transform3D:
		if not things.has(key) and not key.ends_with(GameState.member_id):
			var follower: WorldTransform = WorldTransform.new()
			follower.key = key
			_add(key, FIGURE).add_child(follower)
			_name_figures()


func _add(key: String, scene: PackedScene) -> Node3D:
	things[key] = scene.instantiate()
	add_child(things[key])
	return things[key]


func _name_figures() -> void:
	for key: String in things:
		if key.begins_with("player:pos:"):
			var label: Label3D = things[key].get_node("Name")
			label.text = GameState.members.name_of(key.trim_prefix("player:pos:"))
