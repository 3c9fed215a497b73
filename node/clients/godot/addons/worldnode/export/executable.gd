@tool
extends RefCounted
## Tells from a program's first bytes which platforms it runs on, so that an export never carries another's.

## The header of each format is within this many bytes.
const HEAD_BYTES: int = 1024

const _ELF_MACHINES: Dictionary[int, String] = {0x3e: "amd64", 0xb7: "arm64"}
const _PE_MACHINES: Dictionary[int, String] = {0x8664: "amd64", 0xaa64: "arm64"}
const _MACH_O_CPUS: Dictionary[int, String] = {0x01000007: "amd64", 0x0100000c: "arm64"}
## A universal binary has a count of its slices at byte 4, and from byte 8 a record of this size for each.
const _SLICE_RECORD_BYTES: int = 20
const _MAX_SLICES: int = 16


## Returns names such as "linux-amd64": two for a universal binary, and none for a file that is no known program.
static func platforms(first_bytes: PackedByteArray) -> Array[String]:
	var head: PackedByteArray = first_bytes.duplicate()
	head.resize(HEAD_BYTES) # a short file reads as zeros
	var magic: String = head.slice(0, 4).hex_encode()
	var found: Array[String] = []
	if magic == "7f454c46":
		found.append("linux-" + _ELF_MACHINES.get(head.decode_u16(18), "other"))
	elif magic.begins_with("4d5a") and head.decode_u32(0x3c) <= HEAD_BYTES - 6:
		found.append("windows-" + _PE_MACHINES.get(head.decode_u16(head.decode_u32(0x3c) + 4), "other"))
	elif magic == "cffaedfe":
		found.append("darwin-" + _MACH_O_CPUS.get(head.decode_u32(4), "other"))
	elif magic == "cafebabe":
		for index: int in mini(_big_endian(head, 4), _MAX_SLICES):
			found.append("darwin-" + _MACH_O_CPUS.get(_big_endian(head, 8 + index * _SLICE_RECORD_BYTES), "other"))
	return found


static func _big_endian(bytes: PackedByteArray, at: int) -> int:
	return bytes.slice(at, at + 4).hex_encode().hex_to_int()
