package node

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/view"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

const maxRevisions = 100

// Revision is one durable write to a key.
type Revision struct {
	Value  value.Value // nil for an erase
	Writer string
	// Time is by the writer's clock, which may be wrong. Received is by this
	// node's, and zero if the write came with its first sync.
	Time, Received    time.Time
	Current, SetAside bool
	// Total is set for an add, which has no Value. It is all that the writer has added on top of one set, in one run of its node.
	Total *int64
	// Expires is when the value's lifetime ends by the room's clock, or zero.
	Expires time.Time
	// Private is set for a value that this member cannot read, which is left out.
	Private bool
}

// History returns the durable writes to a key that this node still holds,
// newest first: at most limit, or 100 if limit is 0 or more than that. It costs
// in proportion to the size of the room.
func (v *View) History(ctx context.Context, key string, limit int) ([]Revision, error) {
	if err := roles.CheckKey(key); err != nil {
		return nil, err
	}
	limit, err := checkLimit(limit, maxRevisions)
	if err != nil {
		return nil, err
	}
	var snap *state.Snapshot
	var scope string
	if err := v.step(ctx, func(e *engine.Engine, stay *view.View) error {
		snap, scope = e.Commits.Snapshot(), e.Keys.Scope(stay.Map, key)
		return nil
	}); err != nil {
		return nil, err
	}
	defer snap.Release()
	found, err := snap.History(scope, key, limit)
	revisions := make([]Revision, len(found))
	for i, f := range found {
		revisions[i] = Revision{Writer: snap.Members.IDOf(f.Writer), Time: f.Version.Time(), Received: f.Received, Current: f.Current, SetAside: f.SetAside, Total: f.Total}
		revisions[i].Value, revisions[i].Private = v.keyring.Read(snap.Members.Table, f.Record)
		if f.Expires != 0 {
			revisions[i].Expires = time.UnixMicro(f.Expires)
		}
	}
	return revisions, err
}

// AuditEntry is one entry of a room's membership log. The fields after Void are
// set for the kinds that have them.
type AuditEntry struct {
	ID string
	// Kind is create, invite, revoke, admit, set_role, ban, set_routes, set_name,
	// set_room_name, set_authority_role, mark_host, set_relays, set_failover, set_quota, transfer, replace or merge.
	Kind string
	By   string
	Time time.Time // by the signer's clock, which may be wrong
	Void bool      // it was made under a right that was being taken away, and has no effect

	Member  string // for set_failover the deciding host, or "" if any authority may decide
	With    string // for replace, who takes the place of Member
	Role    routes.Role
	Name    string // a display name, or for create and set_room_name the room's
	Invite  string
	Expires time.Time
	Uses    int
	Host    bool
	Kept    int // commits on its keep-list

	Quota int64 // for set_quota, in bytes; 0 is no limit
}

// Audit returns the membership log in the order that this node received it, in
// which an entry comes after all those that its signer had seen.
func (r *Room) Audit() []AuditEntry {
	members := r.presence.Members()
	log := make([]AuditEntry, members.Len())
	for i := range log {
		e, void := members.Entry(i)
		a := AuditEntry{
			ID: e.ID.String(), Kind: e.Kind.String(), By: r.presence.IDOf(e.Signer), Time: time.UnixMilli(e.Time), Void: void,
			Member: r.presence.IDOf(e.Member), Role: e.Role, Name: e.Name, Expires: expiry(e), Uses: int(e.Uses), Host: e.Host, Kept: e.Kept(),
		}
		if e.Kind == roles.SetRole && e.Role == routes.None {
			a.Kind = "ban"
		}
		a.With, a.Quota = r.presence.IDOf(e.With), int64(e.Quota)
		if e.Text != "" {
			a.Name = e.Text
		}
		if e.Invite != (roles.ID{}) {
			a.Invite = e.Invite.String()
		}
		log[i] = a
	}
	return log
}
