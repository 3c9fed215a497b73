package cells

import (
	"maps"
	"strings"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// Premature reports whether a commit has overtaken a spill of its writer's.
//
// A spill moves edits to a higher slot, and the next call uses the lower one again. Commits can arrive in any
// order, so that call's commit may come first. Storing it would take the moved edits away until the spill came,
// and show cells as they were long before. The caller leaves such a commit until it has what else its peer holds.
func Premature(u *state.Update, c *state.Commit) bool {
	if !strings.HasPrefix(c.First().Key, KeyPrefix) {
		return false
	}
	rewrites := map[seriesAt]*rewrite{}
	for rec := range c.Writes {
		key, ok := ParseKey(rec.Key)
		if !ok || key.slot == dropSlot {
			continue
		}
		held := u.Get(rec.Map, rec.Key)
		if held.Value == nil && rec.Value == nil || held.Version >= rec.Version {
			continue
		}
		at := seriesAt{rec.Map, key.Chunk, key.Series}
		if rewrites[at] == nil {
			rewrites[at] = &rewrite{replaced: map[int]state.Record{}}
		}
		rewrites[at].incoming = append(rewrites[at].incoming, rec)
		if held.Value != nil && held.Writer == rec.Writer { // another's write, such as an undo, is meant to take edits away
			rewrites[at].replaced[key.slot] = held
		}
	}
	for at, r := range rewrites {
		if len(r.replaced) > 0 && r.losesEdits(u, at) {
			return true
		}
	}
	return false
}

// seriesAt is one series' patches of one chunk.
type seriesAt struct {
	scope  string
	chunk  chunk.Coord
	series Series
}

// rewrite is what a commit does to those patches.
type rewrite struct {
	incoming []state.Record
	replaced map[int]state.Record // by slot
}

// losesEdits reports whether a replaced patch has an edit that the series' patches would then neither hold nor overwrite.
func (r *rewrite) losesEdits(u *state.Update, at seriesAt) bool {
	var incoming []*patch
	for _, rec := range r.incoming {
		if p := decodePatch(rec); p != nil {
			incoming = append(incoming, p)
		}
	}
	if len(incoming) == 0 { // a game has erased the keys
		return false
	}
	size, missing := incoming[0].size, editSet{}
	for _, rec := range r.replaced {
		if p := decodePatch(rec); p != nil && p.size == size {
			missing.add(p)
		}
	}
	for _, p := range incoming {
		missing.removeCovered(p)
	}
	if len(missing) == 0 {
		return false
	}
	t, err := openTree(u, Author{Series: at.series, Map: at.scope}, at.chunk, size)
	if err != nil {
		return false // a store that is damaged knows it
	}
	for slot := range t.own {
		if _, replaced := r.replaced[slot]; !replaced {
			missing.removeCovered(t.patch(slot))
		}
	}
	return len(missing) > 0
}

// editSet has the stamp of the newest edit for each cell, and for each layer's name within that.
type editSet map[uint32]map[string]stamp

func (s editSet) add(p *patch) {
	for _, e := range p.edits {
		if s[e.cell] == nil {
			s[e.cell] = map[string]stamp{}
		}
		layer := p.layerName(e)
		s[e.cell][layer] = max(s[e.cell][layer], e.stamp)
	}
}

// removeCovered takes out the edits that a patch holds or overwrites.
func (s editSet) removeCovered(p *patch) {
	for _, e := range p.edits {
		maps.DeleteFunc(s[e.cell], func(layer string, at stamp) bool {
			return at <= e.stamp && (e.layer == 0 || layer == p.layerName(e))
		})
		if len(s[e.cell]) == 0 {
			delete(s, e.cell)
		}
	}
}
