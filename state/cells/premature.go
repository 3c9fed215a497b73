package cells

import (
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/state"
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
		at := seriesAt{place{rec.Map, key.Chunk}, key.Series}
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
	place
	series Series
}

// rewrite is what a commit does to those patches.
type rewrite struct {
	incoming []state.Record
	replaced map[int]state.Record // by slot
}

// losesEdits reports whether a replaced patch has an edit that the series' patches would then neither hold nor overwrite.
func (r *rewrite) losesEdits(u *state.Update, at seriesAt) bool {
	staying := decodePatches(r.incoming)
	if len(staying) == 0 { // a game has erased the keys
		return false
	}
	size := staying[0].size
	stays := merge(size, ofSize(size, staying)...)
	if r.isCoveredBy(stays) { // as it nearly always is, and then the other slots need not be read
		return false
	}
	t, err := openTree(u, Author{Series: at.series, Map: at.scope}, at.at, size)
	if err != nil {
		return false // a store that is damaged knows it
	}
	staying = []*patch{stays}
	for slot := range t.own {
		if _, replaced := r.replaced[slot]; !replaced {
			staying = append(staying, t.patch(slot))
		}
	}
	return !r.isCoveredBy(merge(size, staying...))
}

// isCoveredBy reports whether the replaced patches would add nothing to a merged one.
func (r *rewrite) isCoveredBy(merged *patch) bool {
	replaced := ofSize(merged.size, decodePatches(slices.Collect(maps.Values(r.replaced))))
	scratch := *merged
	scratch.edits = slices.Clone(merged.edits)
	return slices.Equal(merge(merged.size, append(replaced, &scratch)...).edits, merged.edits)
}

// decodePatches leaves out the records that are no patches.
func decodePatches(records []state.Record) (patches []*patch) {
	for _, rec := range records {
		if p := decodePatch(rec); p != nil {
			patches = append(patches, p)
		}
	}
	return patches
}

func ofSize(size int, patches []*patch) []*patch {
	return slices.DeleteFunc(patches, func(p *patch) bool { return p.size != size })
}
