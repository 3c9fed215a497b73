extends RefCounted
## Works out whose game should be the server, and asks that game for an offer.
##
## That is the room's simulator. But its program may have no peer: it may be a host's script, or a game that is still in its menu.
## While it does not answer, a game that could have been elected stands in, and a claim makes sure that only one does.

const _Frame := preload("frame.gd")
const _State := preload("../game_state.gd")

const CLAIM: String = "worldnode:peer"
## How long the simulator may go without answering before a game that has no server stands in.
const STAND_IN_MS: int = 3000
## How long the simulator alone is asked, so that a member cannot draw its clients away by taking the claim.
const HEAD_START_MS: int = 1000
const FIRST_RETRY_MS: int = 250
const LAST_RETRY_MS: int = 2000

## For how long this game has had no server.
var alone_ms: int = 0

var _state: _State
var _simulator: String = ""
## For how long that simulator has not been this game's server.
var _unanswered_ms: int = 0
var _asked: PackedStringArray = []
var _retry_ms: int = FIRST_RETRY_MS
var _until_retry_ms: int = 0
## Set while a claim or a release is under way.
var _is_busy: bool = false
var _is_closed: bool = false


func _init(state: _State) -> void:
	_state = state


## Here and below, server is the member whose game this one is linked to or is joining, its own if it serves, or "".
func tick(elapsed_ms: int, server: String) -> void:
	alone_ms = alone_ms + elapsed_ms if server == "" else 0
	var simulator: String = _state.authority.room_simulator
	_unanswered_ms = _unanswered_ms + elapsed_ms if simulator == _simulator and simulator != server else 0
	_simulator = simulator
	var wanted: PackedStringArray = candidates(server)
	_until_retry_ms -= elapsed_ms
	if wanted != _asked:
		_asked = wanted
		_retry_ms = FIRST_RETRY_MS
		_until_retry_ms = 0
	if _until_retry_ms > 0:
		return
	_until_retry_ms = _retry_ms
	_retry_ms = mini(_retry_ms * 2, LAST_RETRY_MS if server != "" else FIRST_RETRY_MS * 2)
	for member: String in wanted:
		_state.messages.send_peer_datagram(member, _Frame.encode(_Frame.Kind.ASK))
	if simulator != "" and not _is_busy:
		_settle_claim(_would_stand_in(server))


## Returns the other members whose offer this game would take.
func candidates(server: String) -> PackedStringArray:
	var simulator: String = _state.authority.room_simulator
	if simulator in ["", server, _state.member_id]:
		return []
	var holder: String = _state.authority.holder_of(CLAIM)
	if _unanswered_ms < HEAD_START_MS or holder in ["", server, simulator, _state.member_id] or not may_serve(holder):
		return [simulator]
	return [simulator, holder]


func should_serve(server: String) -> bool:
	return _state.authority.is_room_simulator or _holds_claim() and not _is_busy and _would_stand_in(server)


## It is true while there is no simulator, since the roles may not be known then.
func may_serve(member: String) -> bool:
	return _state.authority.room_simulator in ["", member] or _state.peer_has_role(member, _state.authority.required_role)


## The claim is kept for a peer that serves on in place of this one's.
func close(keep_claim: bool = false) -> void:
	if not _is_closed and not keep_claim and _holds_claim():
		_state.authority.release(CLAIM)
	_is_closed = true


## A server that is no longer the simulator stands in at once, so that its session lasts unless the new one has a peer.
func _would_stand_in(server: String) -> bool:
	var own: String = _state.member_id
	return _state.authority.room_simulator not in ["", own] and may_serve(own) and (server == own or server == "" and _unanswered_ms >= STAND_IN_MS)


func _holds_claim() -> bool:
	return _state.member_id != "" and _state.authority.holder_of(CLAIM) == _state.member_id


func _settle_claim(wanted: bool) -> void:
	var _kept: RefCounted = self # so that a grant which comes after the peer has gone is still given back
	_is_busy = true
	if wanted and _state.authority.holder_of(CLAIM) == "":
		var result: WorldResult = await _state.authority.claim(CLAIM)
		if result.ok and _is_closed and is_instance_valid(_state):
			_state.authority.release(CLAIM)
	elif not wanted and _holds_claim():
		await _state.authority.release(CLAIM)
	_is_busy = false
