package terrain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// A replacement too large for one commit reaches other members in parts, in any
// order, and between them a place could read as empty. So each part sets
// partsKey and a key of its own to one mark, and the map is whole when all agree.
const (
	partsKey = chunk.KeyPrefix + "parts"
	maxParts = 1024
	// maxPartSize, in bytes of keys and values, leaves room in a commit for the marks.
	maxPartSize = 800 << 10
)

type mark struct {
	Parts int   `json:"parts"`
	ID    int64 `json:"id"`
}

func partKey(i int) string { return fmt.Sprint(partsKey, ":", i) }

// IsPartKey reports whether a change to key can make a map whole.
func IsPartKey(key string) bool { return strings.HasPrefix(key, partsKey) }

// batches cuts the writes that replace the index's chunks into commits. id must differ between replacements.
func (ix Index) batches(writes []state.Write, id int64) ([][]state.Write, error) {
	batches, size := [][]state.Write{nil}, 0
	for _, w := range writes {
		if last := batches[len(batches)-1]; len(last) == state.MaxBatchWrites-2 || size+len(w.Key)+len(w.Value) > maxPartSize {
			batches, size = append(batches, nil), 0
		}
		batches[len(batches)-1], size = append(batches[len(batches)-1], w), size+len(w.Key)+len(w.Value)
	}
	if len(batches) == 1 {
		old, err := ix.get(partsKey)
		if old != nil {
			writes = append(writes, state.Write{Key: partsKey})
		}
		return [][]state.Write{writes}, err
	}
	v, err := value.From(mark{len(batches), id})
	for i := range batches {
		batches[i] = append(batches[i], state.Write{Key: partsKey, Value: v}, state.Write{Key: partKey(i), Value: v})
	}
	return batches, err
}

// CheckWhole returns roles.NotReady if some parts of a replacement have come, and not all.
func (ix Index) CheckWhole() error {
	v, err := ix.get(partsKey)
	var m mark
	if v == nil || v.Decode(&m) != nil {
		return err
	}
	for i := range min(m.Parts, maxParts) {
		part, err := ix.get(partKey(i))
		if err != nil {
			return err
		}
		if !slices.Equal(part, v) {
			return roles.NotReady.Errorf("the map %q is being replaced, and only part of that has arrived; try again, or import it again if its maker has gone", ix.Map)
		}
	}
	return nil
}
