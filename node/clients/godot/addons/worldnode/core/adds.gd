extends RefCounted
## The game's unanswered adds to one key, and the value that they lie on.
##
## A change comes ahead of its write's answer, and a counter's change gives only the sum, so there is no telling
## which unanswered adds it holds. Adding them to it could count them twice. They are added to [member base]
## instead, which is known to hold none of them, and which stands still while other members' changes arrive.

## The key's value, which is 0 if it has none.
var base: Variant
## The id of the call that carries the game's unanswered set or erase under the adds, or 0, and the value that this leaves.
var _under: int
var _under_value: Variant
## By the id of the call that carries each, oldest first.
var _amounts: Dictionary[int, int] = {}
var _total: int = 0


## Whether the node would take an add to this value. It refuses one that overflows.
static func fits(value: Variant, amount: Variant) -> bool:
	return value is int and amount is int and (value + amount >= value) == (amount >= 0)


func _init(value: Variant, under: int = 0, under_value: Variant = null) -> void:
	base = value
	_under = under
	_under_value = under_value


func sum() -> Variant:
	var start: Variant = _start()
	return start + _total if start is int else start


func add(amount: int, carrier: int) -> void:
	_amounts[carrier] = amount
	_total += amount


func settle(carrier: int, accepted: bool) -> void:
	if carrier == _under:
		_under = 0
		if accepted:
			base = _under_value
	elif _amounts.has(carrier):
		_total -= _amounts[carrier]
		if accepted and base is int:
			base += _amounts[carrier]
		_amounts.erase(carrier)


## Whether the game's own writes lead to this value on their way, so that it is no news.
func explains(value: Variant) -> bool:
	if value is not int or _start() is not int:
		return false
	var own: int = _start()
	for carrier: int in _amounts:
		own += _amounts[carrier]
		if own == value:
			return true
	return false


func _start() -> Variant:
	return _under_value if _under != 0 else base
