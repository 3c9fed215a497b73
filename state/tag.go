package state

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/worldnode/worldnode/roles"
)

// Tag stands for one state of a durable value, as an HTTP entity tag does, and games know it as the value's
// version. It is made from the ids of the commits that give the value, so it is the same on every node, and
// changes with every set and every add. The zero Tag is that of a key with no value.
type Tag uint64

// markOf returns as much of a commit's id as tells it from the other commits to one key.
func markOf(id roles.ID) uint64 { return binary.BigEndian.Uint64(id[:]) }

// String returns 16 hexadecimal digits, or "" for the zero Tag.
func (t Tag) String() string {
	if t == 0 {
		return ""
	}
	var raw [8]byte
	var text [16]byte
	binary.BigEndian.PutUint64(raw[:], uint64(t))
	hex.Encode(text[:], raw[:])
	return string(text[:])
}

// ParseTag reads what String returns.
func ParseTag(text string) (Tag, error) {
	var t Tag
	if raw, _ := hex.DecodeString(text); len(raw) == 8 {
		t = Tag(binary.BigEndian.Uint64(raw))
	}
	if t.String() != text {
		return 0, roles.Invalid.Errorf("%.40q is not a version; give the one that came with the value, or \"\" to expect no value", text)
	}
	return t, nil
}
