package cells

import (
	"strings"

	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// The log knows only keys, so an erase of a prefix needs two additions here.
//
// Erasing chunks' keys drops their edits, as erasing each of them would.
//
// And erasing the patches is not enough to erase the edits. A series that has not heard of the erase rewrites its
// patch at its next edit, and the new patch, with all the old edits in it, beats the erase. So the eraser leaves one
// record for the whole map, which drops every edit up to the erase. It is an ordinary key, which turns void or is
// undone with the erase, and which goes when a save from before it is loaded.

// ErasedKey holds that record, in the form of a chunk's slot 0.
const ErasedKey = KeyPrefix + "erased"

// ErasePrefix is [state.Update.ErasePrefix], with what it takes for cell edits to go too.
func ErasePrefix(u *state.Update, prefix string, by Author, minVersion state.Version) error {
	scope := ScopeOf(u.Members().Table, by.Map)
	var drops []state.Write
	var edited bool
	var err error
	if strings.HasPrefix(KeyPrefix, prefix) {
		err = Each(u.Base(), scope, KeyPrefix, 0, func(Edits) bool {
			edited = true
			return false
		})
	} else if drops, err = dropsUnder(u, prefix, by); err != nil {
		return err
	}
	if err == nil {
		err = u.ErasePrefix(by.Map, prefix, by.Simulator, minVersion)
	}
	if err != nil {
		return err
	}
	if edited && stores(u.Members().Table, ErasedKey) {
		var record writer
		record.series(everySeries)
		record.span(span{0, stamp(u.Newest(scope, ErasedKey))})
		drops = []state.Write{{Key: ErasedKey, Value: record.value()}}
	}
	for _, w := range drops {
		if err := u.Write(by.call(w)); err != nil {
			return err
		}
	}
	return nil
}

// dropsUnder returns the writes that drop the edits of the chunks whose keys start with prefix. They have passed the gate.
func dropsUnder(u *state.Update, prefix string, by Author) (drops []state.Write, err error) {
	coordinate, within := strings.CutPrefix(prefix, chunk.KeyPrefix)
	if !within {
		if _, covers := strings.CutPrefix(chunk.KeyPrefix, prefix); !covers {
			return nil, nil
		}
		coordinate = ""
	}
	var chunks []chunk.Coord
	if err := Each(u.Base(), ScopeOf(u.Members().Table, by.Map), KeyPrefix+coordinate, 0, func(e Edits) bool {
		if strings.HasPrefix(e.at.Key(), prefix) {
			chunks = append(chunks, e.at)
		}
		return true
	}); err != nil {
		return nil, err
	}
	for _, at := range chunks {
		t, err := openTree(u, by, at, 0)
		if err != nil {
			return nil, err
		}
		if drop, needed := t.Drop(by.Series); needed {
			if err := u.Admits(by.call(drop)); err != nil {
				return nil, err
			}
			drops = append(drops, drop)
		}
	}
	return drops, nil
}

// addErased takes the value of ErasedKey. It counts only for the chunks that share its row, or it would be a way round a row that protects one.
func (e *Edits) addErased(table *routes.Table, rec state.Record) {
	if rec.Value != nil && table.Resolve(chunkPrefix(e.at)).Row == table.Resolve(ErasedKey).Row {
		e.drops = append(e.drops, rec)
	}
}
