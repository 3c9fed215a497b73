package replicate

import (
	"context"
	"slices"
	"sync"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/replicate/internal/session"
	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	maxProbing   = 2 // peers that this node is dialling back at once
	maxWitnesses = 3
	// surveyWait is how long after its start a node may still be finding its members and relays.
	surveyWait = 6 * time.Second
)

// Survey is what can be learned of how others reach this node.
type Survey struct {
	Loopback, PortMap bool
	Bound             []ma.Multiaddr // listened on
	Addrs             []ma.Multiaddr // given to others
	Forwarded         []ma.Multiaddr // by the router, when asked
	Witnesses         []Witness
	Relays            []RelayInfo

	Internet     bool // the switch is on
	DHTAnswers   bool
	PublicRelays int // that take calls for it
	NAT          NAT
}

// NAT is what a node knows of its way to the internet.
type NAT = reach.NAT

// The ways in which a node's IPv4 packets can appear from outside, other than an open one.
const (
	IndependentMapping = reach.Independent
	DependentMapping   = reach.Dependent
	NoIPv4             = reach.NoIPv4
)

// Words that the doctor and a failed join have in common.
const (
	InternetSwitch = reach.Switch
	Mend           = reach.Mend
)

// Witness is a member or a relay that has tried to dial this node as a stranger would.
type Witness struct {
	Member      roles.Member
	Sees        ma.Multiaddr // the address that this node's connection comes from
	Tried, Open []ma.Multiaddr
}

// RelayInfo is a member or a standalone relay that this node has asked to relay for it.
type RelayInfo = relay.Info

// Survey takes a few seconds.
func (n *Network) Survey(ctx context.Context) Survey {
	n.host.Internet.AwaitAddrs(ctx)
	for time.Since(n.started) < surveyWait && n.settling() && pause.For(ctx, mdnsPoll) == nil {
	}
	s := Survey{Loopback: n.cfg.Loopback, PortMap: n.host.Internet.PortMap(), Bound: n.host.Listener.Bound(), Addrs: n.host.Listener.Addrs(), Forwarded: n.host.Listener.Forwarded()}
	s.Internet, s.DHTAnswers, s.PublicRelays, s.NAT = n.host.Internet.On(), n.host.DHT.Answers(), n.host.PublicRelays.Count(), n.host.Observer.NAT(ctx)
	sightings := n.host.Observer.Sightings()
	for _, outside := range []bool{true, false} {
		for _, seen := range sightings {
			member := reach.MemberOf(seen.By)
			asked := slices.ContainsFunc(s.Witnesses, func(w Witness) bool { return w.Member == member })
			if manet.IsPublicAddr(seen.At) == outside && !asked && len(s.Witnesses) < maxWitnesses {
				s.Witnesses = append(s.Witnesses, Witness{Member: member, Sees: seen.At})
			}
		}
	}
	var asking sync.WaitGroup
	for i := range s.Witnesses {
		asking.Go(func() { n.askWitness(ctx, &s.Witnesses[i], s.Addrs) })
	}
	asking.Wait()
	s.Relays = n.relays()
	return s
}

// settling reports whether a first call to a member or a relay is still under way.
func (n *Network) settling() bool {
	for _, m := range n.allMeshes() {
		all := m.sessions.All()
		fresh := func(s *session.Session) bool { return time.Since(s.Began) < 2*link.BeatInterval }
		if len(all) == 0 && m.sessions.FirstDials() || slices.ContainsFunc(all, fresh) {
			return true
		}
	}
	return slices.ContainsFunc(n.reservations.Relays(), func(r RelayInfo) bool { return r.Err == relay.ErrUntried }) //nolint:errorlint // never wrapped
}

func (n *Network) relays() (relays []RelayInfo) {
	for _, m := range n.allMeshes() {
		for _, r := range m.paths.Relays() {
			if !slices.ContainsFunc(relays, func(known RelayInfo) bool { return known.Member == r.Member }) {
				relays = append(relays, r)
			}
		}
	}
	relays = append(relays, n.reservations.Relays()...)
	slices.SortFunc(relays, func(a, b RelayInfo) int { return a.Member.Compare(b.Member) })
	return relays
}

func (n *Network) askWitness(ctx context.Context, w *Witness, addrs []ma.Multiaddr) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := n.host.Dialer.Direct(reach.PeerOf(w.Member))
	if conn == nil {
		return
	}
	_, v, err := wire.Request(ctx, conn, wire.Hello{Purpose: wire.ForProbe, Addrs: contacts.Pack(addrs, nil)})
	if err != nil {
		n.cfg.Log.Debug("a peer did not dial back", "peer", w.Member.String(), "err", err)
		return
	}
	w.Tried, w.Open = n.host.Dialer.Dialable(contacts.Bound(v.Tried)), n.host.Dialer.Dialable(contacts.Bound(v.Addrs))
}

func (n *Network) answerProbe(s *wire.Stream, h wire.Hello) {
	if !(hostOwner{n}).MayReserve(s.Conn().RemotePeer()) {
		s.Refuse(roles.Unauthorized.Errorf("this node dials back only its members"))
		return
	}
	select {
	case n.probing <- struct{}{}:
		defer func() { <-n.probing }()
	default:
		s.Refuse(roles.NotReady.Errorf("this node is dialling back others"))
		return
	}
	tried, open := n.host.Dialer.DialBack(n.tasks.Ctx, s.Conn(), n.host.Dialer.Dialable(contacts.Bound(h.Addrs)))
	s.SendLast(wire.Verdict{Tried: contacts.Pack(tried, nil), Addrs: contacts.Pack(open, nil)})
	_ = pause.For(n.tasks.Ctx, link.BeatInterval) // bounds the rate too
}
