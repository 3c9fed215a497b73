package replicate

import (
	"context"
	"slices"
	"sync"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/roles"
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
}

// Witness is a member or a relay that has tried to dial this node as a stranger would.
type Witness struct {
	Member      roles.Member
	Sees        ma.Multiaddr // the address that this node's connection comes from
	Tried, Open []ma.Multiaddr
}

// RelayInfo is a member or a standalone relay that this node has asked to relay for it.
type RelayInfo struct {
	Member     roles.Member
	Standalone bool
	Public     bool  // it has an address beyond its LAN
	Err        error // nil if it does
}

// Survey takes a few seconds.
func (n *Network) Survey(ctx context.Context) Survey {
	n.host.AwaitRouter(ctx)
	for time.Since(n.started) < surveyWait && n.settling() && sleep(ctx, mdnsPoll) {
	}
	s := Survey{Loopback: n.cfg.Loopback, PortMap: n.cfg.PortMap, Bound: n.host.Bound(), Addrs: n.host.Addrs(), Forwarded: n.host.Forwarded()}
	sightings := n.host.Sightings()
	for _, outside := range []bool{true, false} {
		for _, seen := range sightings {
			member := memberOf(seen.By)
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
		links := m.allLinks()
		fresh := func(l *link) bool { return time.Since(l.made) < 2*beatInterval }
		if len(links) == 0 && m.book.busy(m.unlinked) || slices.ContainsFunc(links, fresh) {
			return true
		}
	}
	return slices.ContainsFunc(n.relays(), func(r RelayInfo) bool { return r.Err == errRelayUntried }) //nolint:errorlint // never wrapped
}

var errRelayUntried = roles.NotReady.Errorf("the relay has not answered yet")

func (n *Network) relays() (relays []RelayInfo) {
	for _, m := range n.allMeshes() {
		for _, l := range m.allLinks() {
			if l.reserved.Load() && !slices.ContainsFunc(relays, func(r RelayInfo) bool { return r.Member == l.peer }) {
				relays = append(relays, RelayInfo{Member: l.peer, Public: slices.ContainsFunc(l.addrsAsRelay(), reach.IsPublic)})
			}
		}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for relay, t := range n.tenancies {
		info := RelayInfo{relay, true, slices.ContainsFunc(n.host.Dialable(t.terms.Load().relay.Addrs), reach.IsPublic), errRelayUntried}
		if problem := t.problem.Load(); problem != nil {
			info.Err = *problem
		}
		relays = append(relays, info)
	}
	slices.SortFunc(relays, func(a, b RelayInfo) int { return a.Member.Compare(b.Member) })
	return relays
}

func (n *Network) askWitness(ctx context.Context, w *Witness, addrs []ma.Multiaddr) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	conn := n.host.Direct(peerOf(w.Member))
	if conn == nil {
		return
	}
	_, v, err := n.request(ctx, conn, hello{Purpose: forProbe, Addrs: packAddrs(addrs, nil)})
	if err != nil {
		n.cfg.Log.Debug("a peer did not dial back", "peer", w.Member.String(), "err", err)
		return
	}
	w.Tried, w.Open = n.host.Dialable(boundAddrs(v.Tried)), n.host.Dialable(boundAddrs(v.Addrs))
}

func (n *Network) answerProbe(p *pipe, h hello) {
	if !(hostOwner{n}).MayReserve(p.Conn().RemotePeer()) {
		refuse(p, roles.Unauthorized.Errorf("this node dials back only its members"))
		return
	}
	select {
	case n.probing <- struct{}{}:
		defer func() { <-n.probing }()
	default:
		refuse(p, roles.NotReady.Errorf("this node is dialling back others"))
		return
	}
	tried, open := n.host.DialBack(n.tasks.ctx, p.Conn(), n.host.Dialable(boundAddrs(h.Addrs)))
	sendLast(p, verdict{Tried: packAddrs(tried, nil), Addrs: packAddrs(open, nil)})
	sleep(n.tasks.ctx, beatInterval) // bounds the rate too
}
