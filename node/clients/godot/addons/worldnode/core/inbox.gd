extends RefCounted
## What the node has sent and the game has yet to be handed, in the order that it came.
##
## The node sends a message, a claim or a new leader after the writes that led to it. The game may not see
## those yet: the mirror is held during a move, and an own write covers its key until it is answered.
## So each item waits until the mirror shows all that the node had said when the item came.

signal notified(method: String, params: Dictionary)

const _Call := preload("call.gd")
const _Mirror := preload("mirror.gd")

const MAX_ITEMS: int = 1 << 16


class _Item:
	var method: String
	## A notification's parameters, or a result's fields.
	var params: Dictionary
	## For a result, the call that is finished with it.
	var turn: _Call
	## The own writes that covered another member's when this came.
	var covering: Dictionary[String, _Mirror._Entry]
	## How many checks the mirror had begun by then.
	var checks: int

	## Whether it tells of the room as it was, and would mislead in another.
	func belongs_to_room() -> bool:
		return method in ["message", "claim", "claim.changed", "authority.changed"]

	func belongs_to_map() -> bool:
		if method == "message":
			return params["to"] in ["map", "simulator"]
		return belongs_to_room() and params["map"] != ""


var _mirror: _Mirror
var _items: Array[_Item] = []


static func lapsed() -> WorldResult:
	return WorldResult.refusal("no_room", "the game has left the room or map of this claim")


func _init(mirror: _Mirror) -> void:
	_mirror = mirror


func is_full() -> bool:
	return _items.size() >= MAX_ITEMS


func add_notification(method: String, params: Dictionary) -> void:
	_add(method, params, null)


## Returns a method's result in its turn, or why it has lapsed meanwhile.
func pass_result(method: String, fields: Dictionary) -> WorldResult:
	var turn: _Call = _Call.new(method)
	_add(method, fields, turn)
	return await turn.wait()


func pump() -> void:
	while not _items.is_empty() and not _mirror.held and _mirror.checks_ended >= _items[0].checks and not _mirror.still_covers(_items[0].covering):
		var item: _Item = _items.pop_front()
		if item.turn == null:
			notified.emit(item.method, item.params)
		else:
			item.turn.finish(WorldResult.of(item.params))


## Drops what was meant for a room, or only for a map, whose keys the game will not see again.
func leave(whole_room: bool) -> void:
	_drop(lapsed(), func(item: _Item) -> bool: return item.belongs_to_room() if whole_room else item.belongs_to_map())


func clear(why: WorldResult) -> void:
	_drop(why, func(_item: _Item) -> bool: return true)


func _add(method: String, params: Dictionary, turn: _Call) -> void:
	var item: _Item = _Item.new()
	item.method = method
	item.params = params
	item.turn = turn
	item.covering = _mirror.covering.duplicate()
	item.checks = _mirror.checks_begun
	_items.append(item)
	pump()


func _drop(why: WorldResult, chosen: Callable) -> void:
	var dropped: Array[_Item] = _items.filter(chosen)
	_items = _items.filter(func(item: _Item) -> bool: return not chosen.call(item))
	for item: _Item in dropped:
		if item.turn != null:
			item.turn.finish(why)
