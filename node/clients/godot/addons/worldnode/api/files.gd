extends RefCounted
## GameState.files: the node's HTTP API, for blobs and chunks.

const _Session := preload("../core/session.gd")

const TIMEOUT_SECONDS: float = 300.0

var _session: _Session
var _parent: Node


func _init(session: _Session, parent: Node) -> void:
	_session = session
	_parent = parent


## Its data has link, a WorldLink. Put that in a key, or the blob is removed after an hour.
func put_blob(bytes: PackedByteArray) -> WorldResult:
	var result: WorldResult = await fetch(HTTPClient.METHOD_POST, "blobs", bytes)
	if result.ok:
		result.data["link"] = WorldLink.parse(result.data["json"]["cid"])
	return result


## Its data has bytes.
func get_blob(link: WorldLink) -> WorldResult:
	if link == null:
		return WorldResult.refusal("invalid", "the link is null; pass one from put_blob or from a key that has one")
	return await fetch(HTTPClient.METHOD_GET, "blobs/" + link.cid)


## Writes a chunk of the current map from its JSON form. Its data has version.
## With expect, which is a version or "" for an unwritten chunk, it fails as "conflict" if the chunk is any other.
func put_chunk(coord: Vector3i, chunk: Dictionary, expect: Variant = null) -> WorldResult:
	return await fetch(HTTPClient.METHOD_PUT, _path("chunks", coord), JSON.stringify(chunk).to_utf8_buffer(), _condition(expect))


## Its data has json and version. An unwritten chunk is "not_found".
func get_chunk(coord: Vector3i) -> WorldResult:
	return await fetch(HTTPClient.METHOD_GET, _path("chunks", coord) + "?format=json")


## expect is as for [method put_chunk].
func erase_chunk(coord: Vector3i, expect: Variant = null) -> WorldResult:
	return await fetch(HTTPClient.METHOD_DELETE, _path("chunks", coord), PackedByteArray(), _condition(expect))


## Its data has bytes, the chunk's shapes in binary.
func get_collision(coord: Vector3i) -> WorldResult:
	return await fetch(HTTPClient.METHOD_GET, _path("collision", coord))


## Makes any request at a path below the room, after the calls before it.
## Its data has bytes, json if they are that, and version if the answer has an ETag.
func fetch(method: HTTPClient.Method, path: String, body: PackedByteArray = PackedByteArray(), headers: PackedStringArray = []) -> WorldResult:
	var place: WorldResult = await _session.ask("room.status")
	if not place.ok:
		return place
	var target: Dictionary = _session.dialer.target
	var url: String = "http%s/rooms/%s/%s" % [target["api"].trim_prefix("ws"), place.data["room"], path]
	var http: HTTPRequest = HTTPRequest.new()
	http.timeout = TIMEOUT_SECONDS
	http.accept_gzip = false
	http.download_chunk_size = 1 << 22 # it reads one in each frame
	_parent.add_child(http)
	var reply: Array = [HTTPRequest.RESULT_CANT_CONNECT]
	if http.request_raw(url, headers + PackedStringArray(["Authorization: Bearer " + target["token"]]), method, body) == OK:
		reply = await http.request_completed
	http.queue_free()
	if reply[0] != HTTPRequest.RESULT_SUCCESS:
		return WorldResult.refusal("unreachable", "the node did not answer %s (HTTPRequest.Result %d)" % [path, reply[0]])
	return _read(reply[1], reply[2], reply[3])


func _read(code: int, headers: PackedStringArray, bytes: PackedByteArray) -> WorldResult:
	var data: Dictionary = {"bytes": bytes}
	for header: String in headers:
		if header.to_lower().replace(" ", "").begins_with("content-type:application/json"):
			data["json"] = JSON.parse_string(bytes.get_string_from_utf8())
		elif header.to_lower().begins_with("etag:"):
			data["version"] = header.get_slice("\"", 1)
	if code < 400:
		return WorldResult.of(data)
	var error: Dictionary = data["json"] if data.get("json") is Dictionary else {}
	return WorldResult.refusal(error.get("data", {}).get("reason", "invalid"), error.get("message", "the node answered %d" % code))


func _condition(expect: Variant) -> PackedStringArray:
	if expect == null:
		return []
	return ["If-None-Match: *" if str(expect) == "" else "If-Match: \"%s\"" % str(expect).uri_encode()]


func _path(kind: String, coord: Vector3i) -> String:
	return "maps/%s/%s/%d,%d,%d" % [_session.place.map.uri_encode(), kind, coord.x, coord.y, coord.z]
