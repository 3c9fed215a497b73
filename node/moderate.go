package node

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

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
)

// PlanUndo returns what Undo would do now, by map and key, and changes nothing.
func (r *Room) PlanUndo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	reversals, _, err := r.planUndo(ctx, member, since)
	return reversals, err
}

// Undo takes back what a member wrote, in every map, as far as this node has
// received it in the last while: it writes back what the member overwrote or
// erased, and erases what it created. It leaves keys that others have changed
// since, and whatever came with this node's first sync. It needs a mod, whose
// own ordinary writes the changes are.
func (r *Room) Undo(ctx context.Context, member string, since time.Duration) ([]Reversal, error) {
	reversals, plan, err := r.planUndo(ctx, member, since)
	if err != nil {
		return nil, err
	}
	err = r.inJobs(ctx, len(plan), func(i int) int { return len(plan[i].Back) }, func(u *state.Update, i int) {
		switch rev := &reversals[i]; {
		case rev.Err != nil:
		case !u.Holds(plan[i].Record):
			rev.Err = errOvertaken
		default:
			rev.Err = u.Write(state.Call{Map: rev.Map, Writes: []state.Write{{Key: rev.Key, Value: rev.To}}})
		}
	})
	if err != nil {
		return nil, err
	}
	return reversals, nil
}

func (r *Room) planUndo(ctx context.Context, ref string, since time.Duration) ([]Reversal, []state.Reversal, error) {
	if since <= 0 {
		return nil, nil, ErrInvalid.Errorf("say how far back to undo, as a time above zero")
	}
	from := r.node.now().Add(-since)
	if err := r.syncFirst(ctx, toModerate); err != nil {
		return nil, nil, err
	}
	m, err := r.Member(ref)
	if err != nil {
		return nil, nil, err
	}
	var found []state.Reversal
	if err := r.writer.do(ctx, func(u *state.Update) error {
		found = u.PlanUndo(m.key(), from)
		return nil
	}); err != nil {
		return nil, nil, err
	}
	var reversals []Reversal
	for _, p := range found {
		rev := Reversal{Place: Place{p.Map, p.Key}, From: p.Value, To: p.Back, Err: r.mayStore(p.Record)}
		if p.Forgotten {
			rev.Err = errForgotten
		}
		reversals = append(reversals, rev)
	}
	return reversals, found, nil
}

// mayStore runs the gate on a durable write by this node to the place of a record.
func (r *Room) mayStore(at state.Record) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.gate(nil, keyState{key: at.Key, scope: at.Map}, routes.Durable)
}

// inJobs has the writer call apply for 0 to n-1, a few at a time so that games'
// writes go on. Ending ctx stops it between two jobs.
func (r *Room) inJobs(ctx context.Context, n int, size func(int) int, apply func(*state.Update, int)) error {
	for from, to := 0, 0; from < n; from = to {
		for bytes := 0; to < n && bytes < value.MaxSize; to++ {
			bytes += size(to) + roles.MaxKeySize
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.writer.do(context.WithoutCancel(ctx), func(u *state.Update) error {
			for i := from; i < to; i++ {
				apply(u, i)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// SetAsideWrite is a write that was accepted, and then turned void.
type SetAsideWrite struct {
	Place
	Value  value.Value // nil for an erase
	Writer string
	Time   time.Time // by the writer's clock
	Commit string
}

// SetAsideFilter selects set-aside writes. Each field that is not "" must match.
type SetAsideFilter struct {
	Member, Commit, Map, Key string
}

// SetAside returns the set-aside writes that this node or any member in reach
// holds, by map and key, less those that have been written over since. It needs a mod.
func (r *Room) SetAside(ctx context.Context, filter SetAsideFilter) (writes []SetAsideWrite, err error) {
	refused, err := r.setAside(ctx, filter)
	for _, w := range refused {
		writes = append(writes, r.setAsideWrite(w))
	}
	return writes, err
}

// Adopt makes the set-aside writes that SetAside would return again, as this
// node's own, and returns them. If the gate refuses any, it makes none.
func (r *Room) Adopt(ctx context.Context, filter SetAsideFilter) (adopted []SetAsideWrite, err error) {
	refused, err := r.setAside(ctx, filter)
	if err != nil {
		return nil, err
	}
	if len(refused) == 0 {
		return nil, ErrNotFound.Errorf("no set-aside write matches; list them to see what there is")
	}
	for _, w := range refused {
		if err := r.mayStore(w.Record); err != nil {
			return nil, err
		}
	}
	var failed error
	err = r.inJobs(ctx, len(refused), func(i int) int { return len(refused[i].Value) }, func(u *state.Update, i int) {
		if w := refused[i]; failed == nil {
			failed = u.Adopt(w)
			adopted = append(adopted, r.setAsideWrite(w))
		}
	})
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	return adopted, nil
}

func (r *Room) setAsideWrite(w state.Refused) SetAsideWrite {
	return SetAsideWrite{Place{w.Map, w.Key}, w.Value, r.idOf(w.Writer), w.Version.Time(), w.Commit.String()}
}

func (r *Room) setAside(ctx context.Context, filter SetAsideFilter) ([]state.Refused, error) {
	if err := r.syncFirst(ctx, toModerate); err != nil {
		return nil, err
	}
	// A member whose admission was voided is no longer listed, and is known only by its id.
	writer := strings.TrimSpace(filter.Member)
	if _, notID := roles.ParseMember(writer); writer != "" && notID != nil {
		m, err := r.Member(writer)
		if err != nil {
			return nil, err
		}
		writer = m.ID
	}
	var others []*state.Commit
	if r.mesh != nil {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		others = r.mesh.SetAside(asking)
	}
	var refused []state.Refused
	if err := r.writer.do(ctx, func(u *state.Update) error {
		refused = u.SetAside(others)
		return nil
	}); err != nil {
		return nil, err
	}
	differs := func(want, got string) bool { return want != "" && want != got }
	commit := strings.ToLower(strings.TrimSpace(filter.Commit))
	return slices.DeleteFunc(refused, func(w state.Refused) bool {
		return differs(writer, r.idOf(w.Writer)) || differs(filter.Map, w.Map) || differs(filter.Key, w.Key) ||
			commit != "" && !strings.HasPrefix(w.Commit.String(), commit)
	}), nil
}
