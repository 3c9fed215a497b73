extends Node
## What the guide's arena lacks: a synchronizer that no spawner made, a spawn function, and an RPC of each kind.

var round_number: int = 0
var weather: String = ""
## The sender and the value of each call.
var calls: Array = []

@onready var crates: MultiplayerSpawner = $Crates


func _ready() -> void:
	crates.spawn_function = _make_crate


@rpc("any_peer", "reliable")
func tell(value: Variant) -> void:
	calls.append([multiplayer.get_remote_sender_id(), value])


@rpc("any_peer", "call_remote", "unreliable")
func shout(value: Variant) -> void:
	tell(value)


@rpc("any_peer", "call_remote", "unreliable_ordered", 3)
func steer(value: Variant) -> void:
	tell(value)


func _make_crate(label: String) -> Node:
	var crate: MultiplayerSpawner = MultiplayerSpawner.new() # so that spawners nest, as in a spawned level
	crate.name = label
	crate.spawn_path = "."
	crate.spawn_function = _make_crate
	return crate
