package node

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/state"
)

// undoPreview is what a dry run listed. It holds no values, which may be large:
// they are worked out again from the same span, and checked against it.
type undoPreview struct {
	name     string
	span     undoSpan
	since    time.Duration
	promises []undoPromise
}

type undoPromise struct {
	Place
	undone  state.Version
	to      [sha256.Size]byte
	skipped error
}

// keep returns one step for each promise: the possible one if that does just
// what was promised, and otherwise one that leaves the key alone.
func (p *undoPreview) keep(possible []undoStep) []undoStep {
	byPlace := make(map[Place]undoStep, len(possible))
	for _, s := range possible {
		byPlace[s.Place] = s
	}
	steps := make([]undoStep, len(p.promises))
	for i, promise := range p.promises {
		steps[i].Place = promise.Place
		switch s, found := byPlace[promise.Place]; {
		case promise.skipped != nil:
			steps[i].Err = promise.skipped
		case !found || s.undone.Version != promise.undone:
			steps[i].Err = errOvertaken
		case sha256.Sum256(s.To) != promise.to:
			steps[i].Err = errOutdated
		default:
			steps[i] = s
		}
	}
	return steps
}

// undoPreviews holds a room's latest previews, which never change once they are in it.
type undoPreviews struct {
	mu     sync.Mutex
	latest []*undoPreview // oldest first
}

func (l *undoPreviews) add(p *undoPreview) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = append(l.latest, p)
	if len(l.latest) > maxUndoPreviews {
		l.latest = slices.Delete(l.latest, 0, 1)
	}
}

func (l *undoPreviews) find(name string) *undoPreview {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.latest, func(p *undoPreview) bool { return p.name == name }); i >= 0 {
		return l.latest[i]
	}
	return nil
}
