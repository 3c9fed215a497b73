package node

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/packed"
)

// undoPreview is what a dry run listed. It holds no values, which may be large:
// they are worked out again from the same span, and checked against it.
type undoPreview struct {
	name     string
	span     undoSpan
	since    time.Duration
	promises packed.List[undoPromise]
	skipped  map[int]error
}

type undoPromise struct {
	_        struct{} `cbor:",toarray"`
	Map, Key string
	Undone   state.Version
	Back     [sha256.Size]byte
}

// keep returns one step for each promise: the possible one if that does just
// what was promised, and otherwise one that leaves the key alone.
func (p *undoPreview) keep(possible *state.UndoPlan, skipped map[int]error) undoSteps {
	const none = -1
	kept := slices.Repeat([]int{none}, p.promises.Len()) // indexes in possible
	steps := undoSteps{count: len(kept), skipped: maps.Clone(p.skipped), at: func(i int) state.Reversal {
		if kept[i] != none {
			return possible.At(kept[i])
		}
		promise := p.promises.At(i)
		return state.Reversal{Record: state.Record{Map: promise.Map, Key: promise.Key}}
	}}
	for i := range kept {
		promise := p.promises.At(i)
		var now state.Reversal
		at, found := possible.Find(promise.Map, promise.Key)
		if found {
			now = possible.At(at)
		}
		switch {
		case p.skipped[i] != nil:
		case !found || now.Version != promise.Undone:
			steps.skipped[i] = errOvertaken
		case sha256.Sum256(now.Back) != promise.Back:
			steps.skipped[i] = errOutdated
		default:
			if kept[i] = at; skipped[at] != nil {
				steps.skipped[i] = skipped[at]
			}
		}
	}
	return steps
}

// undoPreviews holds a room's latest previews, which never change once they are in it.
type undoPreviews struct {
	mu     sync.Mutex
	latest []*undoPreview // oldest first
}

// add returns the name of a new preview of some steps.
func (l *undoPreviews) add(span undoSpan, since time.Duration, steps undoSteps) string {
	p := &undoPreview{name: rand.Text(), span: span, since: since, skipped: steps.skipped}
	for i := range steps.count {
		s := steps.at(i)
		p.promises.Append("", undoPromise{Map: s.Map, Key: s.Key, Undone: s.Version, Back: sha256.Sum256(s.Back)})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = append(l.latest, p)
	if len(l.latest) > maxUndoPreviews {
		l.latest = slices.Delete(l.latest, 0, 1)
	}
	return p.name
}

func (l *undoPreviews) find(name string) *undoPreview {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.latest, func(p *undoPreview) bool { return p.name == name }); i >= 0 {
		return l.latest[i]
	}
	return nil
}
