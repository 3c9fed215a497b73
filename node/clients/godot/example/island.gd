extends RefCounted
## Gives an empty map some hills. A real game would use `worldnode import`, or starter content.

const SIZE: int = 32
const TOP: float = 5.0
const SAMPLES: int = 9


static func make_if_missing() -> void:
	if GameState.members.role_of(GameState.member_id) != "owner":
		return
	for x: int in range(-2, 2):
		for z: int in range(-2, 2):
			if not GameState.has_state("world:chunks:%d:0:%d" % [x, z]):
				GameState.files.put_chunk(Vector3i(x, 0, z), _chunk(x, z), "")


static func _chunk(x: int, z: int) -> Dictionary:
	var heights: Array[float] = []
	for row: int in SAMPLES:
		for column: int in SAMPLES:
			var at: Vector2 = (Vector2(x, z) + Vector2(column, row) / (SAMPLES - 1)) * SIZE
			heights.append(TOP - 2.0 + 2.0 * sin(at.x / 7.0) * sin(at.y / 9.0))
	return {"heightfield": {"columns": SAMPLES, "rows": SAMPLES, "heights": heights}}
