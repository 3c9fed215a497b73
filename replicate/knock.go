package replicate

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
)

// Anyone can list itself in the DHT, and anyone can call through a public relay. With a knock, two
// peers find out whether they have a room in common, and tell nothing of it to one that has not:
//
//	caller                                          called
//	  hash of the room's id, hash of the invite's key  --->   looks for both among its own
//	                                                   <---   another hash, of the two together
//	  on a limited connection: each one's NAT, and then the hole punch
//
// Each hash takes in both peers' ids, which the connection has proved, so it is of no use to anyone else.
// A knock is all that a limited connection carries.

// password is what both ends of a knock know.
type password struct {
	room roles.ID
	// invite is the invite's public key, which only its holders and the room's members have. It is zero between members.
	invite roles.Member
}

// blinded returns the three hashes of a knock.
func (p password) blinded(caller, called roles.Member) (room, invite, answer roles.ID) {
	hash := func(label string, invite roles.Member) roles.ID {
		return sha256.Sum256(slices.Concat([]byte("worldnode knock "+label), p.room[:], invite[:], caller[:], called[:]))
	}
	return hash("1", roles.Member{}), hash("2", p.invite), hash("3", p.invite)
}

var errStranger = roles.Unreachable.Errorf("the node that answered does not know the room or the invite; try again when its maker is online")

// knock returns a connection that can carry a link: conn, or the one that a hole punch has made beside it.
func (n *Network) knock(ctx context.Context, conn network.Conn, p password) (network.Conn, error) {
	ctx, cancel := context.WithCancel(ctx) // ends the stream, which tells the peer to stop
	defer cancel()
	room, invite, answer := p.blinded(n.self, reach.MemberOf(conn.RemotePeer()))
	hello := wire.Hello{Purpose: wire.ForKnock, Room: room, Invite: invite}
	if conn.Stat().Limited {
		hello.NAT, hello.Addrs = n.host.Observer.NAT(ctx), contacts.Pack(n.host.Listener.Addrs(), nil)
	}
	_, v, err := wire.Request(network.WithAllowLimitedConn(ctx, "knock"), conn, hello)
	switch {
	case err != nil && roles.ReasonOf(err) == "":
		if direct := n.host.Dialer.Direct(conn.RemotePeer()); direct != nil && conn.Stat().Limited { // another call has got through
			return direct, nil
		}
		if conn.Stat().Limited && ctx.Err() == nil {
			_ = conn.Close() // or the next call would use it again
		}
		return nil, reach.Broken(conn, err)
	case err != nil || v.Answer != answer: // a stranger's words are not passed on
		return nil, errStranger
	case !conn.Stat().Limited:
		return conn, nil
	}
	return n.host.Puncher.Traverse(ctx, conn.RemotePeer(), reach.Impasse{Ours: hello.NAT, Theirs: v.NAT})
}

// answerKnock is the other side of knock.
func (n *Network) answerKnock(s *wire.Stream, from roles.Member, h wire.Hello) {
	answer, known := n.recognise(from, h)
	switch {
	case !known:
		s.Refuse(errStranger)
		return
	case !s.Conn().Stat().Limited:
		s.SendLast(wire.Verdict{Answer: answer})
		return
	}
	defer s.Abort()
	ctx, cancel := context.WithCancel(n.tasks.Ctx)
	defer cancel()
	nat := n.host.Observer.NAT(ctx)
	if s.Send(wire.Verdict{Answer: answer, NAT: nat}) != nil {
		return
	}
	s.NoDeadline()
	n.tasks.Start(func() {
		_, _ = s.Read(make([]byte, 1))
		cancel()
	})
	n.host.Puncher.Cooperate(ctx, s.Conn().RemotePeer(), n.host.Dialer.Dialable(contacts.Bound(h.Addrs)), reach.Impasse{Ours: nat, Theirs: h.NAT})
}

// recognise returns the answer to a knock, if it is for one of this node's rooms.
func (n *Network) recognise(from roles.Member, h wire.Hello) (answer roles.ID, known bool) {
	for _, m := range n.allMeshes() {
		if room, invite, answer := (password{room: m.room.ID}).blinded(from, n.self); room != h.Room {
			continue
		} else if invite == h.Invite {
			return answer, true
		}
		for _, i := range m.room.Members().Invites {
			if _, invite, answer := (password{m.room.ID, i.Key}).blinded(from, n.self); invite == h.Invite {
				return answer, true
			}
		}
	}
	return roles.ID{}, false
}
