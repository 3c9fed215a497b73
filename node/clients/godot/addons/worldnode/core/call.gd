extends RefCounted
## A request that has yet to be answered. It is finished exactly once.

signal finished(result: WorldResult)

var method: String
## The parameters, encoded.
var params: PackedByteArray
## The key that it writes, or "".
var key: String = ""
## Whether it is for the room's authority to decide. Unlike other writes, it does not wait for ever for a node that is away.
var is_decision: bool = false
## If valid, it is called when the request's turn has come, and returns why that must not be sent, or null.
var guard: Callable
## If valid, a coroutine that is run in place of a request, with nothing sent past it.
var steps: Callable
## If not, it is finished once it has been sent.
var wants_reply: bool = true
var result: WorldResult


func _init(name: String = "", encoded: PackedByteArray = PackedByteArray()) -> void:
	method = name
	params = encoded


func finish(outcome: WorldResult) -> void:
	if result == null:
		result = outcome
		finished.emit(outcome)


func wait() -> WorldResult:
	if result == null:
		await finished
	return result


## Whether it has not failed so far.
func stands() -> bool:
	return result == null or result.ok
