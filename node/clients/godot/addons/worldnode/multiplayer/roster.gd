extends RefCounted
## Which member has which id in a session. The server decides, and tells its clients.

const MAX_CLIENTS: int = 256
const MAX_ID: int = 0x7fffffff
const MAX_MEMBER_BYTES: int = 128

var members: Dictionary[int, String] = {}

## Those who have left. They stay until settle(), so that the game can still name them when it hears of it.
var _leaving: Dictionary[int, bool] = {}


## Returns the id that a member has as a client, in every room, unless another in the session has it already.
static func usual_id(member: String) -> int:
	return maxi(member.sha256_buffer().decode_u32(0) & MAX_ID, 2)


## Returns the record that tells a client of a peer. The member is "" for one that has left.
static func record(id: int, member: String) -> PackedByteArray:
	var bytes: PackedByteArray = [0, 0, 0, 0]
	bytes.encode_u32(0, id)
	return bytes + member.to_ascii_buffer()


static func is_client_id(id: int) -> bool:
	return id > 1 and id <= MAX_ID


func admit(member: String) -> int:
	var id: int = usual_id(member)
	while members.has(id):
		id = id + 1 if id < MAX_ID else 2
	members[id] = member
	return id


## Takes a record from the server.
func apply(bytes: PackedByteArray) -> void:
	if bytes.size() < 4 or bytes.size() > 4 + MAX_MEMBER_BYTES or not is_client_id(bytes.decode_u32(0)):
		return
	var id: int = bytes.decode_u32(0)
	if bytes.size() == 4 and members.has(id):
		_leaving[id] = true
	elif bytes.size() > 4 and members.size() - _leaving.size() <= MAX_CLIENTS:
		_leaving.erase(id)
		members[id] = bytes.slice(4).get_string_from_ascii()


## Forgets those who have left, and returns their ids.
func settle() -> Array[int]:
	var gone: Array[int] = _leaving.keys()
	for id: int in gone:
		members.erase(id)
	_leaving.clear()
	return gone
