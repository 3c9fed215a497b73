package node

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"slices"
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
	// FromPrivate and ToPrivate mark a value that this member cannot read, which is left out. The undo carries it sealed.
	FromPrivate, ToPrivate bool
}

var (
	errForgotten = ErrNotFound.Errorf("the member had written it before, and this node's history no longer holds that value")
	errOvertaken = ErrTaken.Errorf("someone changed it meanwhile")
	errOutdated  = ErrTaken.Errorf("the value that it would go back to is not the one in the preview")
)

// PlanUndo returns what Undo would do now, by map and key, and changes nothing.
func (r *Room) PlanUndo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	_, steps, err := r.moderator.planUndo(ctx, member, since)
	return r.moderator.reversalsOf(steps), err
}

// Undo takes back what a member wrote, in every map, as far as this node has
// received it in the last while: it writes back what the member overwrote or
// erased, and erases what it created. A counter is set to what it would hold without
// the member's writes. It leaves other keys that others have changed since, and whatever came with this node's first sync. It needs a mod, whose
// own ordinary writes the changes are.
func (r *Room) Undo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	span, steps, err := r.moderator.planUndo(ctx, member, since)
	if err != nil {
		return nil, err
	}
	return r.moderator.reverse(ctx, span.member, steps)
}

// PreviewUndo is PlanUndo, and also returns the name by which ApplyUndo finds this plan.
func (r *Room) PreviewUndo(ctx context.Context, member string, since time.Duration) (plan string, reversals []Reversal, err error) {
	span, steps, err := r.moderator.planUndo(ctx, member, since)
	if err != nil {
		return "", nil, err
	}
	preview := &undoPreview{name: rand.Text(), span: span, since: since, promises: make([]undoPromise, 0, len(steps))}
	for _, s := range steps {
		preview.promises = append(preview.promises, undoPromise{s.Place, s.undone.Version, sha256.Sum256(s.To), s.Err})
	}
	r.moderator.previews.add(preview)
	return preview.name, r.moderator.reversalsOf(steps), nil
}

// ApplyUndo makes the changes that PreviewUndo listed for this member and this
// while, however long ago that was, and no others. It returns the same keys. One
// that has changed since the preview is left as it is, and has only its Err.
// A room remembers its latest 16 previews while it is open.
func (r *Room) ApplyUndo(ctx context.Context, member string, since time.Duration, plan string) ([]Reversal, error) {
	preview := r.moderator.previews.find(plan)
	if preview == nil {
		return nil, ErrNotFound.Errorf("there is no plan %.40q: a node keeps a room's latest %d dry runs until it stops; make the dry run again", plan, maxUndoPreviews)
	}
	whose, err := r.moderator.syncAndFind(ctx, member)
	if err != nil {
		return nil, err
	}
	if whose.key() != preview.span.member || since != preview.since {
		return nil, ErrInvalid.Errorf("that plan undoes %v of %s; give the member and the time of its dry run", preview.since, r.presence.IDOf(preview.span.member))
	}
	possible, err := r.moderator.undoSteps(ctx, preview.span)
	if err != nil {
		return nil, err
	}
	return r.moderator.reverse(ctx, preview.span.member, preview.keep(possible))
}

// undoSpan is the writes that an undo covers: a member's, received from a time on.
type undoSpan struct {
	member roles.Member
	from   time.Time
}

// undoStep is a reversal, and the write that it takes back.
type undoStep struct {
	Reversal
	undone  state.Record
	expires int64 // of the value that it goes back to
}

// reversalsOf returns the steps as this member may read them.
func (m *moderator) reversalsOf(steps []undoStep) (reversals []Reversal) {
	reversals = slices.Grow(reversals, len(steps))
	for _, s := range steps {
		s.From, s.FromPrivate = m.read(state.Record{Key: s.Key, Value: s.From, Writer: s.undone.Writer})
		s.To, s.ToPrivate = m.read(state.Record{Key: s.Key, Value: s.To})
		reversals = append(reversals, s.Reversal)
	}
	return reversals
}

func (m *moderator) planUndo(ctx context.Context, member string, since time.Duration) (span undoSpan, steps []undoStep, err error) {
	if since <= 0 {
		return span, nil, ErrInvalid.Errorf("say how far back to undo, as a time above zero")
	}
	span.from = m.now().Add(-since)
	whose, err := m.syncAndFind(ctx, member)
	if err != nil {
		return span, nil, err
	}
	span.member = whose.key()
	steps, err = m.undoSteps(ctx, span)
	return span, steps, err
}

func (m *moderator) undoSteps(ctx context.Context, span undoSpan) (steps []undoStep, err error) {
	var found []state.Reversal
	if err := m.driver.Rehearse(ctx, func(u *state.Update) { found = u.PlanUndo(span.member, span.from) }); err != nil {
		return nil, err
	}
	steps = slices.Grow(steps, len(found))
	for _, p := range found {
		rev := Reversal{Place: Place{p.Map, p.Key}, From: p.Value, To: p.Back, Err: m.mayStore(p.Record)}
		if p.Forgotten {
			rev.Err = errForgotten
		}
		steps = append(steps, undoStep{rev, p.Record, p.BackExpires})
	}
	return steps, nil
}

// reverse makes each step whose write still holds its key.
func (m *moderator) reverse(ctx context.Context, whose roles.Member, steps []undoStep) ([]Reversal, error) {
	began := m.now()
	err := m.inJobs(ctx, len(steps), func(i int) int { return len(steps[i].To) }, func(u *state.Update, i int) {
		switch s := &steps[i]; {
		case s.Err != nil:
		case !u.Holds(s.undone):
			s.Err = errOvertaken
		default:
			s.Err = u.Write(state.Call{Map: s.Map, Writes: []state.Write{{Key: s.Key, Value: s.To, Expires: s.expires}}})
		}
	})
	if err != nil {
		return nil, err
	}
	if len(steps) > 0 {
		m.letGo(ctx, whose, began)
	}
	return m.reversalsOf(steps), nil
}
