package cells

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
)

// KeyPrefix starts every key of this package. The default route table lets peers write under it.
const KeyPrefix = "world:terrain:cells:"

// Series names the edits that one member makes in one run of its node. It is never 0.
type Series uint64

// SeriesOf returns a member's series. run is different at each start of its node.
func SeriesOf(member roles.Member, run uint64) Series {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(member[:], run))
	return Series(binary.BigEndian.Uint64(sum[:]) | 1)
}

// A slot is one of the keys that a series has for a chunk. Those from sealedSlot up hold its oldest edits.
const (
	dropSlot = iota // what the series had seen when it replaced the chunk
	recentSlot
	middleSlot
	sealedSlot
)

// Key is a key of this package, taken apart.
type Key struct {
	Chunk  chunk.Coord
	Series Series
	slot   int
}

func chunkPrefix(at chunk.Coord) string {
	return fmt.Sprintf("%s%d:%d:%d:", KeyPrefix, at[0], at[1], at[2])
}

func seriesPrefix(at chunk.Coord, series Series) string {
	return fmt.Sprintf("%s%016x:", chunkPrefix(at), uint64(series))
}

func (k Key) String() string { return seriesPrefix(k.Chunk, k.Series) + strconv.Itoa(k.slot) }

// ParseKey reads what String writes. Any other key under the prefix is a game's own.
func ParseKey(key string) (k Key, ok bool) {
	rest, under := strings.CutPrefix(key, KeyPrefix)
	if !under {
		return k, false
	}
	parts := strings.Split(rest, ":")
	if len(parts) != 5 {
		return k, false
	}
	// A part that is no number reads as another text, which fails the comparison below.
	for i := range k.Chunk {
		n, _ := strconv.ParseInt(parts[i], 10, 32)
		k.Chunk[i] = int32(n)
	}
	series, _ := strconv.ParseUint(parts[3], 16, 64)
	slot, _ := strconv.ParseUint(parts[4], 10, 16)
	k.Series, k.slot = Series(series), int(slot)
	return k, k.Series != 0 && k.Chunk.Valid() && k.String() == key
}
