extends Node
## The server gives each player a pawn, and counts the goals.

const PAWN := preload("pawn.tscn")

var goals: int = 0


func _ready() -> void:
	if not multiplayer.is_server():
		return
	multiplayer.peer_connected.connect(_add_pawn)
	multiplayer.peer_disconnected.connect(_remove_pawn)
	for id: int in multiplayer.get_peers():
		_add_pawn(id)
	_add_pawn(1)


func _exit_tree() -> void:
	if multiplayer.has_multiplayer_peer() and multiplayer.is_server():
		multiplayer.peer_connected.disconnect(_add_pawn)
		multiplayer.peer_disconnected.disconnect(_remove_pawn)


@rpc("any_peer", "call_local", "reliable")
func score() -> void:
	if multiplayer.is_server():
		goals += 1


func _add_pawn(id: int) -> void:
	var pawn: Node = PAWN.instantiate()
	pawn.name = str(id)
	$Pawns.add_child(pawn)


func _remove_pawn(id: int) -> void:
	$Pawns.get_node(str(id)).queue_free()
