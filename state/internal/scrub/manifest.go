package scrub

import (
	"encoding/binary"
	"hash/crc32"
	"maps"

	"github.com/dgraph-io/badger/v4/pb"
	"google.golang.org/protobuf/proto"
)

// A MANIFEST is a head and then records: a length and a CRC in four bytes each, and a set of
// tables that were created and deleted together. The first record has all the tables of its time.
const (
	manifestHeadSize = 8
	recordHeadSize   = 8
)

// Levels gives the level of each table, by its id.
type Levels map[uint64]uint32

// Without returns the tables that are not in other.
func (l Levels) Without(other Levels) Levels {
	rest := Levels{}
	for id, level := range l {
		if _, shared := other[id]; !shared {
			rest[id] = level
		}
	}
	return rest
}

// Change is one record of a MANIFEST.
type Change struct {
	Start, End    int64  // its place in the file
	Before, After Levels // all the tables
}

// First reports whether the record is the file's first, so that it cannot be cut off.
func (c Change) First() bool { return c.Start <= manifestHeadSize }

// LastChange returns the last record of a MANIFEST that is sound, with all before it.
func LastChange(manifest []byte) Change { return Change{}.Onward(manifest) }

// Onward is LastChange for a MANIFEST that is unchanged up to the end of c. It reads only what follows.
func (c Change) Onward(manifest []byte) Change {
	var sets []*pb.ManifestChangeSet
	for at := max(c.End, manifestHeadSize); at+recordHeadSize <= int64(len(manifest)); at = c.End {
		end := at + recordHeadSize + int64(binary.BigEndian.Uint32(manifest[at:]))
		if end > int64(len(manifest)) {
			break
		}
		body, set := manifest[at+recordHeadSize:end], &pb.ManifestChangeSet{}
		if crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(manifest[at+4:]) || proto.Unmarshal(body, set) != nil {
			break
		}
		c.Start, c.End, sets = at, end, append(sets, set)
	}
	after := make(Levels, len(c.After))
	maps.Copy(after, c.After)
	c.After = after
	for i, set := range sets {
		if i == len(sets)-1 {
			c.Before = maps.Clone(c.After)
		}
		for _, change := range set.Changes {
			if change.Op == pb.ManifestChange_CREATE {
				c.After[change.Id] = change.Level
			} else {
				delete(c.After, change.Id)
			}
		}
	}
	return c
}
