extends RefCounted
## GameState.rooms: making, sharing, joining and leaving rooms.

## The stage is "calling", "searching", "punching", "asking" or "fetching". The text says so in English.
signal join_progress(stage: String, text: String)

const _Requests := preload("../core/requests.gd")
const _Session := preload("../core/session.gd")

## The current room's name, as it was on entering.
var current_name: String:
	get:
		return _session.policy.room_name

var _session: _Session
var _requests: _Requests


func _init(session: _Session, requests: _Requests) -> void:
	_session = session
	_requests = requests
	session.notified.connect(_on_notified)


## Makes a room with the game's routes, and enters it.
func create(name: String) -> WorldResult:
	return await _requests.ask("room.create", {"name": name, "routes": _session.policy.new_table().to_toml()})


## Joins a room and enters it. Until it has loaded, the game stays where it is and its writes wait.
func join(invite_text: String) -> WorldResult:
	return await _requests.ask("room.join", {"invite": invite_text, "progress": true})


## Turns on or off all that helps friends in other homes to connect, as the setting worldnode/internet does at a start.
func set_internet(on: bool) -> WorldResult:
	var result: WorldResult = await _requests.ask("node.set_internet", {"on": on})
	if result.ok or not on:
		_session.dialer.settings.internet = on # for a node that has to be started again
	return result


## Stops sharing the current room, and leaves the game in none. erase deletes this node's copy.
func leave(erase: bool = false) -> WorldResult:
	return await _requests.ask("room.leave", {"room": _session.place.room, "erase": erase})


func list() -> WorldResult:
	return await _requests.ask("room.list")


func status() -> WorldResult:
	return await _requests.ask("room.status")


## Its data has invite, id, reach, advice unless any friend can use it, and expires if it has a limit.
## A ttl_s of -1 leaves the node's 7 days. A ttl_s or uses of 0 sets no limit.
func invite(role: String = "peer", ttl_s: int = -1, uses: int = 0) -> WorldResult:
	var params: Dictionary = {"role": role, "uses": uses}
	if ttl_s != -1:
		params["ttl_s"] = ttl_s
	return await _requests.ask("invite.create", params)


func invites() -> WorldResult:
	return await _requests.ask("invite.list")


func revoke(id: String) -> WorldResult:
	return await _requests.ask("invite.revoke", {"id": id})


## Makes another member the current room's owner, and this one an admin.
func transfer(member: String) -> WorldResult:
	var result: WorldResult = await _requests.ask("room.transfer", {"member": member})
	await _session.policy.refresh_members()
	return result


## With "host", only one preferred host makes the room's decisions: this member, or by default the room's own. "any" undoes that.
func set_failover(failover: String, host: String = "") -> WorldResult:
	return await _requests.ask("room.settings", {"failover": failover, "host": host} if host != "" else {"failover": failover})


## Sets the bytes that each member below mod may store, blobs included. 0 is no limit. It needs an admin.
func set_member_quota(bytes: int) -> WorldResult:
	return await _requests.ask("room.settings", {"member_quota": bytes})


## Drops the room's dead records now, which gives up undo for them. Only the owner may. It can take minutes, while the game plays on.
func compact() -> WorldResult:
	return await _requests.ask("room.compact")


func _on_notified(method: String, params: Dictionary) -> void:
	if method == "join.progress":
		join_progress.emit(params["stage"], params["text"])
