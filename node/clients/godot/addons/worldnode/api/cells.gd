extends RefCounted
## GameState.cells: single tiles or voxels of the current map, which a peer may build and dig.
##
## A cell is the one-metre cube whose lowest corner is a Vector3i. A tile is a Dictionary
## as in a chunk's palette, such as {id = 7, solid = true}, and null is an empty cell.

const _Session := preload("../core/session.gd")

var _session: _Session


func _init(session: _Session) -> void:
	_session = session


## Edits all of the cells, given as {Vector3i: tile}, or none. With no layer, each edit replaces whatever is in its cell.
func set_tiles(tiles: Dictionary, layer: String = "") -> WorldResult:
	var cells: Array[Dictionary] = []
	for at: Variant in tiles:
		cells.append({"at": at, "tile": tiles[at]})
	return await _session.ask("cells.set", {"cells": cells, "layer": layer})


## Its data has tiles, one for each cell. With no layer, that is the tile of the last layer that has one.
func get_tiles(at: Array, layer: String = "") -> WorldResult:
	return await _session.ask("cells.get", {"at": at, "layer": layer})
