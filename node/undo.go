package node

import (
	"context"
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

// UndoOptions says how Reverse is to go about an undo.
type UndoOptions struct {
	// DryRun changes nothing, and names the plan. A room remembers its latest 16 plans while it is open.
	DryRun bool
	// Plan makes the changes that a dry run listed for this member and this while, however long ago that was,
	// and no others. A key that has changed since is left as it is, and has only its Err.
	Plan string
}

// UndoReport is the reversals of an undo, by map and key. It holds them far more compactly than a slice would.
type UndoReport struct {
	Plan string // the name of a dry run's plan

	steps     undoSteps
	moderator *moderator
}

// Len returns the number of keys.
func (r *UndoReport) Len() int { return r.steps.count }

// Skipped returns how many of them have an Err.
func (r *UndoReport) Skipped() int { return len(r.steps.skipped) }

// At returns the i'th reversal, as this member may read it.
func (r *UndoReport) At(i int) Reversal {
	s := r.steps.at(i)
	rev := Reversal{Place: Place{s.Map, s.Key}, Err: r.steps.skipped[i]}
	rev.From, rev.FromPrivate = r.moderator.read(s.Record)
	rev.To, rev.ToPrivate = r.moderator.read(state.Record{Key: s.Key, Value: s.Back})
	return rev
}

func (r *UndoReport) all() (reversals []Reversal) {
	reversals = slices.Grow(reversals, r.Len())
	for i := range r.Len() {
		reversals = append(reversals, r.At(i))
	}
	return reversals
}

// PlanUndo returns what Undo would do now, by map and key, and changes nothing.
func (r *Room) PlanUndo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	_, steps, err := r.moderator.planUndo(ctx, member, since)
	if err != nil {
		return nil, err
	}
	return (&UndoReport{steps: steps, moderator: r.moderator}).all(), nil
}

// Undo takes back what a member wrote, in every map, as far as this node has
// received it in the last while: it writes back what the member overwrote or
// erased, and erases what it created. A counter is set to what it would hold without
// the member's writes. It leaves other keys that others have changed since, and whatever came with this node's first sync. It needs a mod, whose
// own ordinary writes the changes are.
func (r *Room) Undo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	report, err := r.Reverse(ctx, member, since, UndoOptions{})
	if err != nil {
		return nil, err
	}
	return report.all(), nil
}

// Reverse is Undo with options, and with a result that suits very many keys.
func (r *Room) Reverse(ctx context.Context, member string, since time.Duration, opts UndoOptions) (_ *UndoReport, err error) {
	report := &UndoReport{moderator: r.moderator}
	var span undoSpan
	switch {
	case opts.DryRun && opts.Plan != "":
		err = ErrInvalid.Errorf("give dry_run to get a plan, or plan to apply one, but not both")
	case opts.Plan != "":
		span, report.steps, err = r.moderator.recallUndo(ctx, member, since, opts.Plan)
	default:
		span, report.steps, err = r.moderator.planUndo(ctx, member, since)
	}
	if err != nil {
		return nil, err
	}
	if opts.DryRun {
		report.Plan = r.moderator.previews.add(span, since, report.steps)
	} else if err := r.moderator.reverse(ctx, span.member, report.steps); err != nil {
		return nil, err
	}
	return report, nil
}

// undoSpan is the writes that an undo covers: a member's, received from a time on.
type undoSpan struct {
	member roles.Member
	from   time.Time
}

// undoSteps is an undo's reversals, and why some of them are not made.
type undoSteps struct {
	count   int
	at      func(i int) state.Reversal
	skipped map[int]error
}

func (m *moderator) planUndo(ctx context.Context, member string, since time.Duration) (span undoSpan, steps undoSteps, err error) {
	if since <= 0 {
		return span, steps, ErrInvalid.Errorf("say how far back to undo, as a time above zero")
	}
	span.from = m.now().Add(-since)
	whose, err := m.syncAndFind(ctx, member)
	if err != nil {
		return span, steps, err
	}
	span.member = whose.key()
	plan, skipped, err := m.rehearseUndo(ctx, span)
	if err != nil {
		return span, steps, err
	}
	return span, undoSteps{plan.Len(), plan.At, skipped}, nil
}

// recallUndo returns the steps of a preview.
func (m *moderator) recallUndo(ctx context.Context, member string, since time.Duration, name string) (span undoSpan, steps undoSteps, err error) {
	preview := m.previews.find(name)
	if preview == nil {
		return span, steps, ErrNotFound.Errorf("there is no plan %.40q: a node keeps a room's latest %d dry runs until it stops; make the dry run again", name, maxUndoPreviews)
	}
	whose, err := m.syncAndFind(ctx, member)
	if err != nil {
		return span, steps, err
	}
	if whose.key() != preview.span.member || since != preview.since {
		return span, steps, ErrInvalid.Errorf("that plan undoes %v of %s; give the member and the time of its dry run", preview.since, m.presence.IDOf(preview.span.member))
	}
	possible, skipped, err := m.rehearseUndo(ctx, preview.span)
	if err != nil {
		return span, steps, err
	}
	return preview.span, preview.keep(possible, skipped), nil
}

func (m *moderator) rehearseUndo(ctx context.Context, span undoSpan) (plan *state.UndoPlan, skipped map[int]error, err error) {
	if err := m.driver.Rehearse(ctx, func(u *state.Update) { plan = u.PlanUndo(span.member, span.from) }); err != nil {
		return nil, nil, err
	}
	skipped = map[int]error{}
	for i := range plan.Len() {
		if r := plan.At(i); r.Forgotten {
			skipped[i] = errForgotten
		} else if err := m.mayStore(r.Record); err != nil {
			skipped[i] = err
		}
	}
	return plan, skipped, nil
}

// reverse makes each step whose write still holds its key, and adds the others to those that are skipped.
func (m *moderator) reverse(ctx context.Context, whose roles.Member, steps undoSteps) error {
	began := m.now()
	err := m.inJobs(ctx, steps.count, func(i int) int { return len(steps.at(i).Back) }, func(u *state.Update, i int) {
		if steps.skipped[i] != nil {
			return
		}
		if s := steps.at(i); !u.Holds(s.Record) {
			steps.skipped[i] = errOvertaken
		} else if err := u.Write(state.Call{Map: s.Map, Writes: []state.Write{{Key: s.Key, Value: s.Back, Expires: s.BackExpires}}}); err != nil {
			steps.skipped[i] = err
		}
	})
	if err == nil && steps.count > 0 {
		m.letGo(ctx, whose, began)
	}
	return err
}
