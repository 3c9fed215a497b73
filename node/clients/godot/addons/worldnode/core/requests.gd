extends RefCounted
## The requests that take more than one exchange: moves, paged listings and changes of routes.

const _Admission := preload("admission.gd")
const _Call := preload("call.gd")
const _Gate := preload("gate.gd")
const _Session := preload("session.gd")

const MOVES: Array[String] = ["room.create", "room.join", "room.enter", "room.leave", "map.enter", "save.load"]
## The list that next_page continues, for each method that has one.
const LISTS: Dictionary = {
	"claim.list": "claims", "authority.list": "authorities", "entity.list": "entities", "save.list": "saves",
	"member.undo": "changes", "aside.list": "writes", "history": "revisions", "invite.list": "invites",
	"room.set_routes": "examples", "room.audit": "entries",
}
const DRAIN_MS: int = 2000

var admission: _Admission

var _session: _Session
## An installation of routes that has not begun.
var _install: _Call


func _init(session: _Session) -> void:
	_session = session
	admission = _Admission.new(session)


func ask(method: String, params: Dictionary = {}) -> WorldResult:
	if method == "room.join" and _session.dialer.is_for_guest():
		return await admission.join(str(params.get("invite", "")))
	if method in MOVES:
		return await _session.move(_session.connection.ask.bind(method, params.duplicate(true))).wait()
	if LISTS.has(method): # a connection has one listing at a time
		return await _session.alone(_list.bind(method, params.duplicate(true))).wait()
	return await _session.ask(method, params)


## Takes note of routes, which [method install_routes] then gives to the gate and the room.
func declare(table: Dictionary) -> void:
	for pattern: Variant in table:
		var problem: String = _session.policy.routes.declare(str(pattern), table[pattern])
		if problem != "":
			push_error("worldnode: the route \"%s\" is left out: %s" % [str(pattern).c_escape(), problem])


func declare_default_role(role: String) -> void:
	if _Gate.rank(role) < _Gate.rank("peer"):
		push_error("worldnode: default_write_role is peer, mod, admin or owner, and cannot be \"%s\"" % role.c_escape())
		return
	_session.policy.routes.default_role = _Gate.ROLES[_Gate.rank(role)]
	install_routes()


func install_routes() -> _Call:
	_session.policy.assume_routes()
	if _install == null or _install.result != null:
		# It waits for the next frame or call, so that a run of declarations is one change.
		_install = _Call.new()
		_install.steps = _run_install
		if _session.refusal() != null:
			_install.finish(_session.refusal())
		else:
			_session.outbox.add(_install)
	return _install


## Blocks until the node has answered what was sent, so that a write made while quitting is kept.
## No signal goes out meanwhile, since its listeners have left the tree.
func drain() -> void:
	if OS.has_feature("web"): # a page that blocks hears nothing
		return
	var tellers: Array[Object] = [_session, _session.mirror, _session.place, _session.policy]
	for teller: Object in tellers:
		teller.set_block_signals(true)
	var deadline: int = Time.get_ticks_msec() + DRAIN_MS
	while _is_unfinished() and Time.get_ticks_msec() < deadline:
		_session.poll()
		OS.delay_msec(1)
	for teller: Object in tellers:
		teller.set_block_signals(false)


func _is_unfinished() -> bool:
	if _session.connection.is_open:
		return not (_session.outbox.is_clear() and _session.connection.is_idle())
	return _session.dialer.running and _session.outbox.has_writes()


func _run_install() -> WorldResult:
	_install = null
	return await _session.policy.install()


func _list(method: String, params: Dictionary) -> WorldResult:
	var whole: WorldResult = await _session.connection.ask(method, params)
	var page: WorldResult = whole
	while page.data.has("next"):
		page = await _session.connection.ask("next_page", {"next": page.data["next"]})
		if not page.ok:
			return page
		whole.data[LISTS[method]].append_array(page.data[LISTS[method]])
	whole.data.erase("next")
	return whole
