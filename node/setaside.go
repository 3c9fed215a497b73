package node

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

// SetAsideWrite is a write that was accepted, and then turned void.
type SetAsideWrite struct {
	Place
	Value  value.Value // nil for an erase
	Writer string
	Time   time.Time // by the writer's clock
	Commit string
	// Added is set for adds, which have no Value. It is the amount that the counter has lost with them.
	Added *int64
	// Private is set for a value that this member cannot read, which is left out. Adopt carries it sealed.
	Private bool
	// Prefix is set for the erase of every key that starts with Key. Adopting it spares what has been written there since.
	Prefix bool
}

// SetAsideFilter selects set-aside writes. Each field that is not "" must match.
type SetAsideFilter struct {
	Member, Commit, Map, Key string
}

// SetAside returns the set-aside writes that this node or any member in reach
// holds, by map and key, less those that have been written over since. It needs a mod.
func (r *Room) SetAside(ctx context.Context, filter SetAsideFilter) (writes []SetAsideWrite, err error) {
	refused, err := r.moderator.setAside(ctx, filter)
	for _, w := range refused {
		writes = append(writes, r.moderator.setAsideWrite(w))
	}
	return writes, err
}

// Adopt makes the set-aside writes that SetAside would return again, as this
// node's own, and returns them. If the gate refuses any, it makes none.
func (r *Room) Adopt(ctx context.Context, filter SetAsideFilter) (adopted []SetAsideWrite, err error) {
	refused, err := r.moderator.setAside(ctx, filter)
	if err != nil {
		return nil, err
	}
	if len(refused) == 0 {
		return nil, ErrNotFound.Errorf("no set-aside write matches; list them to see what there is")
	}
	for _, w := range refused {
		if err := r.moderator.mayStore(w.Record); err != nil {
			return nil, err
		}
	}
	var failed error
	err = r.moderator.inJobs(ctx, len(refused), func(i int) int { return len(refused[i].Value) }, func(u *state.Update, i int) {
		if w := refused[i]; failed == nil {
			failed = u.Adopt(w)
			adopted = append(adopted, r.moderator.setAsideWrite(w))
		}
	})
	if err := errors.Join(err, failed); err != nil {
		return nil, err
	}
	return adopted, nil
}

func (m *moderator) setAsideWrite(w state.Refused) SetAsideWrite {
	v, private := m.read(w.Record)
	return SetAsideWrite{Place{w.Map, w.Key}, v, m.presence.IDOf(w.Writer), w.Version.Time(), w.Commit.String(), w.Added, private, w.Prefix}
}

func (m *moderator) setAside(ctx context.Context, filter SetAsideFilter) ([]state.Refused, error) {
	if err := m.syncFirst(ctx, toModerate); err != nil {
		return nil, err
	}
	// A member whose admission was voided is no longer listed, and is known only by its id.
	writer := strings.TrimSpace(filter.Member)
	if _, notID := roles.ParseMember(writer); writer != "" && notID != nil {
		member, err := m.find(writer)
		if err != nil {
			return nil, err
		}
		writer = member.ID
	}
	var others []*state.Commit
	if m.driver.Mesh != nil {
		asking, cancel := context.WithTimeout(ctx, driver.AskTimeout)
		defer cancel()
		others = m.driver.Mesh.SetAside(asking)
	}
	var refused []state.Refused
	if err := m.driver.Rehearse(ctx, func(u *state.Update) { refused = u.SetAside(others) }); err != nil {
		return nil, err
	}
	differs := func(want, got string) bool { return want != "" && want != got }
	commit := strings.ToLower(strings.TrimSpace(filter.Commit))
	return slices.DeleteFunc(refused, func(w state.Refused) bool {
		return differs(writer, m.presence.IDOf(w.Writer)) || differs(filter.Map, w.Map) || differs(filter.Key, w.Key) ||
			commit != "" && !strings.HasPrefix(w.Commit.String(), commit)
	}), nil
}
