package replicate

import (
	"context"
	"errors"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// Join asks the members that an invite names to admit this node, and returns
// the room's membership with this node in it.
func (n *Network) Join(ctx context.Context, t roles.Ticket, name string) (*roles.Log, error) {
	t.Contacts = t.Contacts[:min(len(t.Contacts), maxInviteContacts)]
	for _, c := range t.Contacts {
		defer hold(n, n.expected, c.Member)()
	}
	application := t.Apply(n.cfg.Identity, name)
	dialCtx, cancel := context.WithCancel(ctx)
	attempts := n.approach(dialCtx, t, application)
	defer func() {
		cancel()
		for range attempts { // the tries end as they are read
		}
	}()

	// All are dialled at once, but asked in turn, so that only one admits.
	var refusal error
	failures := &reach.Failure{}
	for a := range attempts {
		if a.err == nil {
			members, err := n.apply(ctx, a.conn, t.Room, application)
			if a.err = explain(a.conn, err); err == nil {
				return members, nil
			}
		}
		failure, unanswered := errors.AsType[*reach.Failure](a.err)
		switch reason := roles.ReasonOf(a.err); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case unanswered:
			failures = failures.And(failure)
		case reason == roles.InviteExpired && (a.conn == nil || memberOf(a.conn.RemotePeer()) != t.Contacts[0].Member):
			refusal = a.err // only the invite's maker, whom it names first, is sure of the clock that dated it
		case reason == roles.Unreachable || reason == roles.Protocol:
			if !errors.Is(refusal, roles.InviteExpired) {
				refusal = a.err // another member may do better
			}
		case reason != "":
			return nil, a.err
		}
		n.cfg.Log.Debug("not admitted", "err", a.err)
	}
	switch {
	case refusal != nil:
		return nil, refusal
	case !failures.Empty():
		return nil, roles.Unreachable.Errorf("no member of the room answered: %w", failures)
	case slices.ContainsFunc(t.Contacts, func(c roles.Contact) bool { return n.isBlocked(c.Member) }):
		return nil, roles.Unreachable.Errorf("no member of the room answered: this node has blocked those that the invite names; lift that with node.block")
	}
	return nil, roles.Unreachable.Errorf("the invite names no address to reach the room at; ask for a new one, made while its maker's node is running")
}

func (n *Network) apply(ctx context.Context, conn network.Conn, room roles.ID, application roles.Application) (members *roles.Log, err error) {
	p, err := n.open(ctx, conn, hello{Purpose: forJoin, Room: room, Application: &application})
	if err != nil {
		return nil, err
	}
	defer p.abort()
	defer context.AfterFunc(ctx, p.abort)()
	var v verdict
	if err := p.receive(maxReply, &v); err != nil {
		return nil, err
	}
	if v.Reason != "" {
		return nil, v.err()
	}
	err = pullEntries(p, func(_ *reconcile.EntryPull, entries []*roles.Entry) (err error) {
		for _, e := range entries {
			if members == nil {
				members, err = roles.NewLog(e)
			} else {
				err = members.Add(e)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && (members == nil || members.Room() != room || members.State().Role(n.self) == routes.None) {
		err = errors.New("it is of another room, or leaves this node out")
	}
	if err != nil && roles.ReasonOf(err) != roles.Protocol {
		return nil, roles.Unreachable.Errorf("the room's membership did not arrive whole: %w; try again", err)
	}
	return members, err
}
