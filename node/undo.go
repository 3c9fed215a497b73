package node

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

// maxUndoPreviews is how many of a room's previews can still be applied.
const maxUndoPreviews = 16

// Reversal is what an undo does to one key. A nil value is none.
type Reversal struct {
	Place
	From, To value.Value
	// Err is why the key is left as it is, or nil.
	Err error
}

var (
	errForgotten = ErrNotFound.Errorf("the member had written it before, and this node's history no longer holds that value")
	errOvertaken = ErrTaken.Errorf("someone changed it meanwhile")
	errOutdated  = ErrTaken.Errorf("the value that it would go back to is not the one in the preview")
)

// PlanUndo returns what Undo would do now, by map and key, and changes nothing.
func (r *Room) PlanUndo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	_, steps, err := r.planUndo(ctx, member, since)
	return reversalsOf(steps), err
}

// Undo takes back what a member wrote, in every map, as far as this node has
// received it in the last while: it writes back what the member overwrote or
// erased, and erases what it created. It leaves keys that others have changed
// since, and whatever came with this node's first sync. It needs a mod, whose
// own ordinary writes the changes are.
func (r *Room) Undo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	_, steps, err := r.planUndo(ctx, member, since)
	if err != nil {
		return nil, err
	}
	return r.reverse(ctx, steps)
}

// PreviewUndo is PlanUndo, and also returns the name by which ApplyUndo finds this plan.
func (r *Room) PreviewUndo(ctx context.Context, member string, since time.Duration) (plan string, reversals []Reversal, err error) {
	span, steps, err := r.planUndo(ctx, member, since)
	if err != nil {
		return "", nil, err
	}
	preview := &undoPreview{name: rand.Text(), span: span, since: since}
	for _, s := range steps {
		preview.promises = append(preview.promises, undoPromise{s.Place, s.undone.Version, sha256.Sum256(s.To), s.Err})
	}
	r.undoPreviews.add(preview)
	return preview.name, reversalsOf(steps), nil
}

// ApplyUndo makes the changes that PreviewUndo listed for this member and this
// while, however long ago that was, and no others. It returns the same keys. One
// that has changed since the preview is left as it is, and has only its Err.
// A room remembers its latest 16 previews while it is open.
func (r *Room) ApplyUndo(ctx context.Context, member string, since time.Duration, plan string) ([]Reversal, error) {
	preview := r.undoPreviews.find(plan)
	if preview == nil {
		return nil, ErrNotFound.Errorf("there is no plan %.40q: a node keeps a room's latest %d dry runs until it stops; make the dry run again", plan, maxUndoPreviews)
	}
	whose, err := r.undoTarget(ctx, member)
	if err != nil {
		return nil, err
	}
	if whose != preview.span.member || since != preview.since {
		return nil, ErrInvalid.Errorf("that plan undoes %v of %s; give the member and the time of its dry run", preview.since, r.idOf(preview.span.member))
	}
	possible, err := r.undoSteps(ctx, preview.span)
	if err != nil {
		return nil, err
	}
	return r.reverse(ctx, preview.keep(possible))
}

// undoSpan is the writes that an undo covers: a member's, received from a time on.
type undoSpan struct {
	member roles.Member
	from   time.Time
}

// undoStep is a reversal, and the write that it takes back.
type undoStep struct {
	Reversal
	undone state.Record
}

func reversalsOf(steps []undoStep) (reversals []Reversal) {
	for _, s := range steps {
		reversals = append(reversals, s.Reversal)
	}
	return reversals
}

func (r *Room) planUndo(ctx context.Context, member string, since time.Duration) (span undoSpan, steps []undoStep, err error) {
	if since <= 0 {
		return span, nil, ErrInvalid.Errorf("say how far back to undo, as a time above zero")
	}
	span.from = r.node.now().Add(-since)
	if span.member, err = r.undoTarget(ctx, member); err != nil {
		return span, nil, err
	}
	steps, err = r.undoSteps(ctx, span)
	return span, steps, err
}

// undoTarget finds the member after a sync, which may be the first that this node hears of it.
func (r *Room) undoTarget(ctx context.Context, ref string) (roles.Member, error) {
	if err := r.syncFirst(ctx, toModerate); err != nil {
		return roles.Member{}, err
	}
	m, err := r.Member(ref)
	return m.key(), err
}

func (r *Room) undoSteps(ctx context.Context, span undoSpan) (steps []undoStep, err error) {
	var found []state.Reversal
	if err := r.writer.do(ctx, func(u *state.Update) error {
		found = u.PlanUndo(span.member, span.from)
		return nil
	}); err != nil {
		return nil, err
	}
	for _, p := range found {
		rev := Reversal{Place: Place{p.Map, p.Key}, From: p.Value, To: p.Back, Err: r.mayStore(p.Record)}
		if p.Forgotten {
			rev.Err = errForgotten
		}
		steps = append(steps, undoStep{rev, p.Record})
	}
	return steps, nil
}

// reverse makes each step whose write still holds its key.
func (r *Room) reverse(ctx context.Context, steps []undoStep) ([]Reversal, error) {
	err := r.inJobs(ctx, len(steps), func(i int) int { return len(steps[i].To) }, func(u *state.Update, i int) {
		switch s := &steps[i]; {
		case s.Err != nil:
		case !u.Holds(s.undone):
			s.Err = errOvertaken
		default:
			s.Err = u.Write(state.Call{Map: s.Map, Writes: []state.Write{{Key: s.Key, Value: s.To}}})
		}
	})
	if err != nil {
		return nil, err
	}
	return reversalsOf(steps), nil
}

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
	if l.latest = append(l.latest, p); len(l.latest) > maxUndoPreviews {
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
