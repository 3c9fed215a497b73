extends RefCounted
## The credentials that one host has given this player, one for each room, and where the player last was.
##
## They are kept in a file for each host, so that none is ever shown to another. None is removed,
## since nothing else proves who its member is.

## The host's address, in its one spelling.
var api: String
## An invite that the next connection brings, or "".
var invite: String = ""

var _path: String
## The room that was used last, as [method _room_of] names it.
var _room: String = ""
var _credentials: Dictionary = {}
var _maps: Dictionary = {}


## Returns the letters of an invite that spell its room's id, and so are the same in each invite to that room. They follow
## the invite's length and the heads of an array and of 32 bytes: see docs/reference/formats.md. The host judges the rest.
static func _room_of(text: String) -> String:
	var letters: String = ""
	for letter: String in text.left(1 << 14).to_lower():
		if letter in "abcdefghijklmnopqrstuvwxyz0123456789":
			letters += letter
	var at: int = letters.find("wn1")
	while at >= 0 and letters.substr(at + 8, 3) != "wba":
		at = letters.find("wn1", at + 1)
	return letters.substr(at + 11, 51) if at >= 0 else ""


func _init(host: String, folder: String) -> void:
	api = host.strip_edges().rstrip("/").trim_suffix("/v1") + "/v1"
	if api.begins_with("http"):
		api = "ws" + api.trim_prefix("http")
	_path = folder.path_join(api.sha256_text().left(32) + ".json")
	_read()


## Whether a connection has anything to show.
func can_connect() -> bool:
	return invite != "" or credential() != ""


func credential() -> String:
	return str(_credentials.get(_room, ""))


## Returns the map in which the player last was, or "".
func map() -> String:
	return str(_maps.get(_room, ""))


## Returns the fields of a hello. With an invite to a room that the player is a member of, it stays that member.
func proof(with_invite: String) -> Dictionary:
	var fields: Dictionary = {}
	var known: String = str(_credentials.get(_room_of(with_invite), "")) if with_invite != "" else credential()
	if known != "":
		fields["guest"] = known
	if with_invite != "":
		fields["invite"] = with_invite
	return fields


## Returns why a credential could not be kept, or null. It is for asking before an invite is used up.
func refusal_to_keep() -> WorldResult:
	_read()
	var error: Error = _write()
	if error != OK:
		return WorldResult.refusal("failed", "the guest's credential cannot be kept in %s: %s" % [_path, error_string(error)])
	if not OS.is_userfs_persistent():
		push_warning("worldnode: the browser keeps nothing for this page, so this player will need a new invite next time")
	return null


## Keeps the credential that an invite has brought, and goes on with that room.
func admitted(by_invite: String, given: String) -> void:
	_read()
	_room = _room_of(by_invite)
	if given != credential():
		_maps.erase(_room)
	_credentials[_room] = given
	if _write() != OK:
		push_error("worldnode: the guest's credential could not be kept in " + _path)


func remember_map(id: String) -> void:
	if id != map():
		_read()
		_maps[_room] = id
		_write() # if it fails, the next run starts in the map before


## Takes in what another copy of the game may have written. What is damaged counts as absent, so that an invite can replace it.
func _read() -> void:
	var json: JSON = JSON.new()
	if not FileAccess.file_exists(_path) or json.parse(FileAccess.get_file_as_string(_path)) != OK or json.data is not Dictionary:
		return
	var kept: Dictionary = json.data
	if kept.get("credentials") is Dictionary and kept.get("maps") is Dictionary:
		if credential() == "":
			_room = str(kept.get("room", ""))
		_credentials.merge(kept["credentials"], true)
		_maps.merge(kept["maps"], true)


## A crash leaves the old file or the new one, whole.
func _write() -> Error:
	DirAccess.make_dir_recursive_absolute(_path.get_base_dir())
	var draft: String = _path + ".new"
	var file: FileAccess = FileAccess.open(draft, FileAccess.WRITE)
	if file == null:
		return FileAccess.get_open_error()
	FileAccess.set_unix_permissions(draft, FileAccess.UNIX_READ_OWNER | FileAccess.UNIX_WRITE_OWNER) # where there are such
	var stored: bool = file.store_string(JSON.stringify({"host": api, "room": _room, "credentials": _credentials, "maps": _maps}))
	file.close()
	return DirAccess.rename_absolute(draft, _path) if stored else ERR_FILE_CANT_WRITE
