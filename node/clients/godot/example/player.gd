extends CharacterBody3D
## Walks, jumps and builds. Its WorldTransform child shows it to the others.

const Island := preload("island.gd")

const SPEED: float = 6.0
const JUMP: float = 5.5

@export var chunks: WorldChunks


func _ready() -> void:
	GameState.room_changing.connect(_respawn.unbind(1))
	chunks.chunk_ready.connect(_on_chunk_ready)
	_respawn()


func _physics_process(delta: float) -> void:
	if not chunks.is_ready_at(global_position):
		return
	var input: Vector2 = Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")
	velocity = Vector3(input.x * SPEED, velocity.y, input.y * SPEED) + get_gravity() * delta
	if is_on_floor() and Input.is_action_just_pressed("ui_select"):
		velocity.y = JUMP
	move_and_slide()
	if position.y < 0:
		_respawn()


func _unhandled_key_input(event: InputEvent) -> void:
	if event is InputEventKey and event.pressed and not event.echo and event.keycode == KEY_E:
		var key: String = "world:objects:%s:%d" % [GameState.member_id, randi()]
		GameState.set_state(key, position + Vector3(-1.5, -0.5, -1))


## Hills that have just been made may have buried the player, or pushed it into those of the next chunk.
func _on_chunk_ready(coord: Vector3i, node: Node3D) -> void:
	if node != null and AABB(coord * Island.SIZE, Vector3.ONE * Island.SIZE).grow(2).has_point(position):
		position.y = Island.TOP + 1


func _respawn() -> void:
	position = Vector3(randf_range(-3, 3), Island.TOP + 1, randf_range(-1, 1))
	velocity = Vector3.ZERO
