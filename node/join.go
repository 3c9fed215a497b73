package node

import (
	"context"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
)

// Join is admitted to the room that an invite is for, and returns it while its
// content is still arriving; entering it waits for what the view needs. If the
// node is in that room already, it just learns the invite's addresses. Given
// the id of a room that was left, it brings that back.
func (n *Node) Join(ctx context.Context, invite string) (*Room, error) {
	return n.JoinWith(ctx, invite, JoinOptions{})
}

// JoinWith is Join with options.
func (n *Node) JoinWith(ctx context.Context, invite string, opts JoinOptions) (*Room, error) {
	var ticket roles.Ticket
	id, err := roles.ParseID(invite)
	if err != nil {
		if ticket, err = roles.ParseTicket(invite); err != nil {
			return nil, err
		}
		id = ticket.Room
		if ticket.IsPass() {
			return nil, ErrInvalid.Errorf("that is a relay's pass, not an invite; it goes after --relay")
		}
	}
	r, err := n.resume(id)
	switch {
	case err != nil:
		return nil, err
	case r == nil && ticket.Room != id:
		return nil, ErrNotFound.Errorf("that is a room's id, and this node holds no such room; join it with an invite")
	case r == nil || r.Status().ShutOut && ticket.Room == id:
		if r, err = n.beAdmitted(ctx, ticket, opts); err != nil {
			return nil, err
		}
		opts.report(JoinFetching)
	}
	if r.driver.Mesh != nil {
		r.driver.Mesh.Introduce(ticket.Contacts)
	}
	n.use(r)
	return r, nil
}

// resume returns a stored room, started again if it had been left, or nil.
func (n *Node) resume(id roles.ID) (*Room, error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	if r := n.held(id); r != nil || !n.stores(id) {
		return r, nil
	}
	if err := n.checkSpace(); err != nil {
		return nil, err
	}
	var record engine.Record
	if err := n.readMetadata(id, engine.RecordName, &record); err != nil {
		return nil, err
	}
	record.Left = false
	if err := n.writeMetadata(id, engine.RecordName, record); err != nil {
		return nil, err
	}
	return n.openRoomLocked(id, record)
}

func (n *Node) beAdmitted(ctx context.Context, ticket roles.Ticket, opts JoinOptions) (*Room, error) {
	if n.net == nil {
		return nil, ErrUnreachable.Errorf("this node is offline; start it with its network to join a room")
	}
	// Find out before an invite is spent whether the room could be kept.
	if err := n.checkSpace(); err != nil {
		return nil, err
	}
	if err := n.store.Writable(); err != nil {
		return nil, err
	}
	members, err := n.net.Join(ctx, ticket, n.Name(), func(s replicate.Stage) { opts.report(joinStages[s]) })
	if err != nil {
		return nil, err
	}

	n.changing.Lock()
	defer n.changing.Unlock()
	if r := n.held(ticket.Room); r != nil { // its earlier admission was withdrawn
		entries := make([]*roles.Entry, members.State().Len())
		for i := range entries {
			entries[i], _ = members.State().Entry(i)
		}
		if err := r.driver.Store(ctx, entries, nil); err != nil {
			return nil, err
		}
		_ = r.driver.Await(context.Background(), (*engine.Engine).Welcomed) // it logs a failure
		return r, nil
	}
	if err := n.writeMetadata(ticket.Room, contactsName, ticket.Contacts); err != nil {
		return nil, err
	}
	return n.addRoomLocked(members, engine.Record{Joining: true})
}
