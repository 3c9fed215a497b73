package node

import (
	"context"
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
	"github.com/worldnode/worldnode/state/value"
)

// moderator does what this node does to a room by virtue of its role: it changes the membership, and takes back or adopts other members' writes.
type moderator struct {
	driver   *driver.Driver
	presence *presence.Presence
	keyring  *secret.Keyring
	now      func() time.Time
	previews undoPreviews
}

// right is the role that a call needs, and what its refusal calls it.
type right struct {
	need routes.Role
	what string
}

var (
	toModerate  = right{routes.Mod, "moderating"}
	toSetPolicy = right{routes.Admin, "changing the room's routes or settings"}
	toTransfer  = right{routes.Owner, "transferring the room"}
	toLoad      = right{routes.Admin, "putting the room back as it was saved"}
)

// role returns this node's role, or why it can do nothing in the room.
func (m *moderator) role() (role routes.Role, err error) {
	err = driver.Query(m.driver, func(e *engine.Engine) error {
		role = e.Presence.Role()
		return e.Presence.Check()
	})
	return role, err
}

// check returns why this node lacks a right, or nil.
func (m *moderator) check(to right) error {
	have, err := m.role()
	if err == nil && have < to.need {
		return ErrForbidden.Errorf("%s needs the role %s, and yours is %s", to.what, to.need, have)
	}
	return err
}

// syncFirst checks that this node has a right, and then gets what the members in reach hold, so that a keep-list has it.
func (m *moderator) syncFirst(ctx context.Context, to right) error {
	if err := m.check(to); err != nil {
		return err
	}
	return m.driver.CatchUp(ctx, nil)
}

// change signs a change to the membership, and returns once it is on disk and has taken effect.
func (m *moderator) change(ctx context.Context, c roles.Change) (*roles.Entry, error) {
	if err := m.driver.Check(); err != nil {
		return nil, err
	}
	return m.driver.Change(ctx, c)
}

func (m *moderator) changePolicy(ctx context.Context, c roles.Change) error {
	err := m.syncFirst(ctx, toSetPolicy)
	if err == nil {
		_, err = m.change(ctx, c)
	}
	return err
}

// rename changes the display name of a guest, or with nil of this node.
func (m *moderator) rename(ctx context.Context, guest *roles.Identity, name string) error {
	return m.driver.UpdateAs(ctx, guest, func(u *state.Update) (err error) {
		if me := u.Members().Members[u.Writer()]; me.Role != routes.None && me.Name != name && name != "" {
			_, err = u.Change(roles.Change{Kind: roles.SetName, Name: name})
		}
		return err
	})
}

// shareRelays adds the node's own relays to a room that it administers, so that members who were given none can reach each other.
func (m *moderator) shareRelays(own []roles.Pass) error {
	if len(own) == 0 || m.presence.Members().Role(m.presence.Self) < routes.Admin {
		return nil
	}
	return m.driver.Update(m.driver.Ctx, func(u *state.Update) (err error) {
		relays, shared := passesFor(u.Members().Room, own), 0
		for _, pass := range u.Members().Relays {
			at := slices.IndexFunc(relays, func(own roles.Pass) bool { return own.Relay.Member == pass.Relay.Member })
			if at < 0 && len(relays) < roles.MaxRelays {
				relays = append(relays, pass)
			} else if at >= 0 && relays[at].String() == pass.String() {
				shared++
			}
		}
		if shared < len(own) {
			_, err = u.Change(roles.Change{Kind: roles.SetRelays, Relays: relays})
		}
		return err
	})
}

// mayStore runs the gate on a durable write by this node to the place of a record.
func (m *moderator) mayStore(at state.Record) error {
	return driver.Query(m.driver, func(e *engine.Engine) error { return e.Own.CanStore(at.Map, at.Key) })
}

// read returns a record's value, unless that is private. No role lets a member read more.
func (m *moderator) read(rec state.Record) (v value.Value, private bool) {
	return m.keyring.Read(m.presence.Members().Table, rec)
}

// A job of inJobs ends at either of these.
const (
	writesPerJob = 128
	bytesPerJob  = 256 << 10
)

// inJobs has the writer call apply for 0 to n-1, a few at a time so that games' writes go on. Ending ctx stops it between two jobs.
func (m *moderator) inJobs(ctx context.Context, n int, size func(int) int, apply func(*state.Update, int)) error {
	for from, to := 0, 0; from < n; from = to {
		for bytes := 0; to < min(n, from+writesPerJob) && bytes < bytesPerJob; to++ {
			bytes += size(to)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := m.driver.UpdateInBulk(context.WithoutCancel(ctx), func(u *state.Update) error {
			for i := from; i < to; i++ {
				if apply(u, i); u.Overtime() {
					to = i + 1
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}
