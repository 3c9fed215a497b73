package replicate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// probeTimeout bounds the wait for a round trip that is being measured.
const probeTimeout = 2 * time.Second

// LinkInfo is how one link is doing.
type LinkInfo struct {
	Member             roles.Member
	RoundTrip          time.Duration // 0 if it did not answer in time
	Relayed            bool
	Transport, Address string
	Sent, Received     int64 // bytes, before encryption

	fanout.Status
	Datagrams bool     // carry its realtime keys
	Loss      *float64 // of those that it sends, or nil if none has come
}

// Traffic returns the bytes that all the room's links have carried.
func (m *Mesh) Traffic() (sent, received int64) {
	return m.room.Meter.Sent.Load(), m.room.Meter.Received.Load()
}

// Links counts the links to live members. It sends nothing.
func (m *Mesh) Links() (direct, relayed int) {
	for _, s := range m.sessions.All() {
		if s.Link.Relayed() {
			relayed++
		} else {
			direct++
		}
	}
	return direct, relayed
}

// Agreeing returns the linked members whose last heartbeat had this node's digest.
func (m *Mesh) Agreeing() []roles.Member { return m.sync.Agreeing() }

// Displaced returns an error while this identity, started later on another computer, has this node's place with any member.
func (m *Mesh) Displaced() error { return m.sessions.Displaced() }

// Probe measures the round trip of every link. Those that have not answered when ctx ends have none.
func (m *Mesh) Probe(ctx context.Context) []LinkInfo {
	all := m.links.All()
	slices.SortFunc(all, func(a, b *protocols) int { return a.session.Link.Peer.Compare(b.session.Link.Peer) })
	infos := make([]LinkInfo, len(all))
	var probing sync.WaitGroup
	for i, p := range all {
		l := p.session.Link
		addr := l.Control.Conn().RemoteMultiaddr()
		infos[i] = LinkInfo{
			Member: l.Peer, Relayed: l.Relayed(), Transport: "quic", Address: addr.String(),
			Sent: l.Control.Meter.Sent.Load(), Received: l.Control.Meter.Received.Load(), Status: p.gossip.Outlet.Status(),
		}
		infos[i].Datagrams, infos[i].Loss = p.gossip.Carrier()
		if reach.IsTCP(addr) {
			infos[i].Transport = "tcp"
		}
		probing.Go(func() {
			began := time.Now()
			if _, err := m.calls.Await(ctx, l.Peer, rpc.Request{Ping: true}, probeTimeout); err == nil {
				infos[i].RoundTrip = time.Since(began)
			}
		})
	}
	probing.Wait()
	return infos
}

// Unreached returns why this node has no link, if that needs telling. Friends who are
// offline are no problem, so a failure that this would explain counts only if it is
// a host's, or if the node needs anyone at all, as it does before its first sync.
func (m *Mesh) Unreached(needsAnyone bool) error {
	if len(m.sessions.All()) > 0 {
		return nil
	}
	members := m.h.Members()
	if err := m.net.reservations.Refusal(slices.Concat(members.Relays, m.net.cfg.Relays)); err != nil {
		return err
	}
	member, failure := m.book.LatestFailure(func(member roles.Member, err error) bool {
		needed, reason := needsAnyone || members.Members[member].Host, roles.ReasonOf(err)
		if f, unanswered := errors.AsType[*reach.Failure](err); unanswered {
			return m.room.Welcome(member) && (needed || !f.Offline())
		}
		return m.room.Welcome(member) && (reason == roles.Protocol || needed && reason == roles.Unreachable)
	})
	if failure == nil {
		return nil
	}
	who := "member"
	if members.Members[member].Host {
		who = "the host"
	}
	return roles.Unreachable.Errorf("cannot reach %s %s: %w", who, member, failure)
}
