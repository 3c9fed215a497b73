package cells

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/chunk"
)

// A series' stamps only rise, and each of its patches holds an unbroken stretch of its edits. So the spans of
// the patches that a replacer holds name exactly the edits that it has seen, even if their commits came out of order.

const (
	// everySeries stands for all of them, in a record that would be too long if it named each.
	everySeries Series = 0
	maxDropSize        = 128 << 10
)

// dropped is the stamps of each series that replacements have seen. Once tidied, its spans are in order and apart.
type dropped map[Series][]span

// read adds a stored record. A value that is none adds nothing.
func (d dropped) read(rec state.Record) {
	r, record := readerOf(rec.Value), dropped{}
	for len(r.data) > 0 {
		series := r.series()
		record[series] = append(record[series], r.span(rec.Version))
	}
	if r.failed {
		return
	}
	for series, spans := range record {
		d[series] = append(d[series], spans...)
	}
}

func (d dropped) tidy() {
	for series, spans := range d {
		slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
		joined := spans[:1]
		for _, s := range spans[1:] {
			if last := &joined[len(joined)-1]; s.first <= last.last {
				last.last = max(last.last, s.last)
			} else {
				joined = append(joined, s)
			}
		}
		d[series] = joined
	}
}

// covers reports whether all of a span of a series has been seen.
func (d dropped) covers(series Series, s span) bool {
	for _, spans := range [...][]span{d[series], d[everySeries]} {
		i, _ := slices.BinarySearchFunc(spans, s.last, func(other span, last stamp) int { return cmp.Compare(other.last, last) })
		if i < len(spans) && spans[i].first <= s.first {
			return true
		}
	}
	return false
}

// Drop returns the write that drops these edits, and no others. It belongs in the commit by which a series replaces or erases their
// chunk. It reports false if there is nothing to drop. Each replacer has a key of its own, so that concurrent replacements both count.
func (e Edits) Drop(by Series) (w state.Write, needed bool) {
	key, seen := Key{e.at, by, dropSlot}.String(), dropped{}
	for _, rec := range e.drops {
		if rec.Key == key {
			seen.read(rec)
		}
	}
	for _, p := range e.patches {
		seen[p.key.Series] = append(seen[p.key.Series], p.span)
		needed = needed || !e.dropped.covers(p.key.Series, p.span)
	}
	seen.tidy()
	var record writer
	for _, series := range slices.Sorted(maps.Keys(seen)) {
		for _, s := range seen[series] {
			record.series(series)
			record.span(s)
		}
	}
	if len(record) > maxDropSize {
		record = nil
		record.series(everySeries)
		record.span(span{0, e.latest})
	}
	return state.Write{Key: key, Value: record.value(), MinVersion: versionFor(e.latest)}, needed
}

// WithDrops returns a call with the writes that drop the edits of each chunk whose key it sets or erases.
func WithDrops(u *state.Update, call state.Call, by Series) (state.Call, error) {
	for _, w := range call.Writes {
		if !strings.HasPrefix(w.Key, chunk.KeyPrefix) {
			continue
		}
		at, isChunk := chunk.ParseKey(w.Key)
		if !isChunk {
			continue
		}
		t, err := openTree(u, Author{Series: by, Map: call.Map}, at, 0)
		if err != nil {
			return call, err
		}
		if drop, needed := t.Drop(by); needed { // the gate has not seen its key, so the permit is void
			call.Writes, call.Permit = append(slices.Clip(call.Writes), drop), state.Permit{}
		}
	}
	return call, nil
}

// versionFor returns the MinVersion of a write that holds stamps up to latest. Unless a member has
// pushed the stamps to their limit it is 0, which leaves the version to the update's time.
func versionFor(latest stamp) state.Version {
	if latest <= maxLead {
		return 0
	}
	return state.Version(latest - maxLead)
}
