extends RefCounted
## One message between two games' peers: a kind (1 byte), a link's token (4), two numbers (8 each) and a body, little-endian.
##
## [codeblock]
## client                      server
##   | ASK ---------------------> |   unreliable, and repeated until there is an offer
##   | <------------------- OFFER |   unreliable, and commits neither to anything
##   | JOIN --------------------> |   once, with a new token
##   | <----------------- WELCOME |
##   | <--- STREAM, DATAGRAM ---> |
##   | <---------- BYE ---------> |
## [/codeblock]

enum Kind {
	ASK,
	OFFER,
	JOIN,
	## first is the client's id.
	WELCOME,
	## first is 1 if the client is not to come back.
	BYE,
	## first is the body's offset in the sender's stream, and second how much of the receiver's stream it has read.
	STREAM,
	## first is a sequence number, and second how long the sender's stream was when the body was written.
	DATAGRAM,
}

const _Frame := preload("frame.gd")

const HEADER_BYTES: int = 21

var kind: int
var token: int
var first: int
var second: int
var body: PackedByteArray


static func encode(of_kind: Kind, with_token: int = 0, a: int = 0, b: int = 0, content: PackedByteArray = PackedByteArray()) -> PackedByteArray:
	var bytes: PackedByteArray = []
	bytes.resize(HEADER_BYTES)
	bytes[0] = of_kind
	bytes.encode_u32(1, with_token)
	bytes.encode_s64(5, a)
	bytes.encode_s64(13, b)
	bytes.append_array(content)
	return bytes


## Returns null if the bytes are too few.
static func decode(bytes: PackedByteArray) -> _Frame:
	if bytes.size() < HEADER_BYTES:
		return null
	var frame: _Frame = _Frame.new()
	frame.kind = bytes[0]
	frame.token = bytes.decode_u32(1)
	frame.first = bytes.decode_s64(5)
	frame.second = bytes.decode_s64(13)
	frame.body = bytes.slice(HEADER_BYTES)
	return frame
