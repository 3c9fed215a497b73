package replicate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/antientropy"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// retryTime is how long a join goes on trying while a router, at either end, has yet to say whether it forwards a port.
const retryTime = 15 * time.Second

// Join asks a member to admit this node, and returns the room's membership with this node in it.
// It calls progress, if that is set, at each stage, and not after it has returned.
func (n *Network) Join(ctx context.Context, t roles.Ticket, name string, progress func(Stage)) (*roles.Log, error) {
	t.Contacts = t.Contacts[:min(len(t.Contacts), maxInviteContacts)]
	for _, c := range t.Contacts {
		defer n.expected.Hold(c.Member)()
	}
	application, stages := t.Apply(n.cfg.Identity, name), &stages{report: progress}
	stages.reach(Calling)
	for began := time.Now(); ; {
		members, err := n.joinOnce(ctx, t, application, stages)
		if failure, ok := errors.AsType[*reach.Failure](err); !ok || time.Since(began) > retryTime || !n.worthRetrying(ctx, failure) {
			return members, err
		}
	}
}

// worthRetrying waits for this node's router, if need be. The other's can only be asked after by trying again.
func (n *Network) worthRetrying(ctx context.Context, failure *reach.Failure) bool {
	ours, theirs := failure.AwaitsRouter()
	if ours && !theirs {
		n.host.Internet.AwaitAddrs(ctx)
		return len(n.host.Listener.Forwarded()) > 0
	}
	return theirs
}

func (n *Network) joinOnce(ctx context.Context, t roles.Ticket, application roles.Application, stages *stages) (*roles.Log, error) {
	dialCtx, cancel := context.WithCancel(ctx)
	attempts := n.approach(dialCtx, t, application, stages)
	defer func() {
		cancel()
		for range attempts { // the tries end as they are read
		}
	}()

	// All are dialled at once, but asked in turn, so that only one admits.
	var refusal error
	failures, noDHT := &reach.Failure{}, false
	for a := range attempts {
		if a.err == nil {
			stages.reach(Asking)
			members, err := n.apply(ctx, a.conn, t.Room, application)
			if a.err = reach.Explain(a.conn, err); err == nil {
				return members, nil
			}
		}
		failure, unanswered := errors.AsType[*reach.Failure](a.err)
		switch reason := roles.ReasonOf(a.err); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case unanswered:
			failures = failures.And(failure)
		case errors.Is(a.err, reach.ErrNoDHT):
			noDHT = true
		case reason == roles.InviteExpired && (a.conn == nil || reach.MemberOf(a.conn.RemotePeer()) != t.Contacts[0].Member):
			refusal = a.err // only the invite's maker, whom it names first, is sure of the clock that dated it
		case reason == roles.Unreachable || reason == roles.Protocol:
			if refusal == nil || roles.ReasonOf(refusal) == roles.Unreachable || roles.ReasonOf(refusal) == roles.Protocol {
				refusal = a.err // another member may do better
			}
		case reason != "" && a.unnamed:
			refusal = a.err // anyone who has the invite could have said that
		case reason != "":
			return nil, a.err
		}
		n.cfg.Log.Debug("not admitted", "err", a.err)
	}
	switch {
	case failures.Answered() && (refusal == nil || errors.Is(refusal, roles.Unreachable)):
		return nil, roles.Unreachable.Errorf("a member of the room is online, but %w", failures)
	case refusal != nil:
		return nil, refusal
	case noDHT && !failures.Empty():
		return nil, roles.Unreachable.Errorf("your node cannot reach the DHT, so check this computer's connection; and no member of the room answered: %w", failures)
	case !failures.Empty():
		return nil, roles.Unreachable.Errorf("no member of the room answered: %w", failures)
	case slices.ContainsFunc(t.Contacts, func(c roles.Contact) bool { return n.isBlocked(c.Member) }):
		return nil, roles.Unreachable.Errorf("no member of the room answered: this node has blocked those that the invite names; lift that with node.block")
	}
	return nil, roles.Unreachable.Errorf("the invite names no address to reach the room at; ask for a new one, made while its maker's node is running")
}

func (n *Network) apply(ctx context.Context, conn network.Conn, room roles.ID, application roles.Application) (members *roles.Log, err error) {
	s, err := wire.Open(ctx, conn, wire.Hello{Purpose: wire.ForJoin, Room: room, Application: &application})
	if err != nil {
		return nil, err
	}
	defer s.Abort()
	defer s.EndWith(ctx)()
	var v wire.Verdict
	if err := s.Receive(wire.MaxReply, &v); err != nil {
		return nil, err
	}
	if v.Reason != "" {
		return nil, v.Err()
	}
	err = antientropy.PullEntries(s, func(_ *reconcile.EntryPull, entries []*roles.Entry) (err error) {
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

// acceptJoin is the other side of apply.
func (m *Mesh) acceptJoin(s *wire.Stream, from roles.Member, h wire.Hello) error {
	if err := m.h.Session.Admit(m.room.Tasks.Ctx, from, *h.Application); err != nil {
		return err
	}
	members := m.h.Members()
	if members.Role(from) == routes.None {
		return roles.Unreachable.Errorf("the admission was withdrawn at once; try again")
	}
	if err := s.Send(wire.Verdict{}); err != nil {
		return err
	}
	if err := antientropy.ServeEntries(s, members); err != nil {
		return err
	}
	return s.Close()
}

// guest is the holder of an invite, and the member that it may be relayed to.
type guest struct{ from, to roles.Member }

// guestTime bounds how long the holder of an invite has to make its circuit.
const guestTime = 20 * time.Second

// acceptGuest relays the holder of an invite to a member who would admit it, for as long as its stream lasts.
func (m *Mesh) acceptGuest(s *wire.Stream, from roles.Member, h wire.Hello) error {
	members := m.h.Members()
	if _, err := members.Admission(h.To, from, *h.Application, m.ClockOf(members.Inviter(*h.Application))); err != nil {
		return err
	}
	if members.Role(h.To) == routes.None {
		return roles.Unreachable.Errorf("the invite names someone who has left the room; ask for a new one")
	}
	defer m.net.guests.Hold(guest{from, h.To})()
	defer s.Abort()
	s.Within(guestTime)
	if s.Send(wire.Verdict{}) == nil {
		_, _ = s.Read(make([]byte, 1))
	}
	return nil
}
