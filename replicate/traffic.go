package replicate

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

// probeTimeout bounds the wait for a round trip that is being measured.
const probeTimeout = 2 * time.Second

// meter counts the bytes on a link's streams, and adds them to the room's.
type meter struct {
	sent, received atomic.Int64
	room           *meter
}

func (m *meter) count(sent, received int) {
	for ; m != nil; m = m.room {
		m.sent.Add(int64(sent))
		m.received.Add(int64(received))
	}
}

// LinkInfo is how one link is doing.
type LinkInfo struct {
	Member             roles.Member
	RoundTrip          time.Duration // 0 if it did not answer in time
	Relayed            bool
	Transport, Address string
	Sent, Received     int64 // bytes, before encryption
}

// Traffic returns the bytes that all the room's links have carried.
func (m *Mesh) Traffic() (sent, received int64) { return m.meter.sent.Load(), m.meter.received.Load() }

// Links counts the links to live members. It sends nothing.
func (m *Mesh) Links() (direct, relayed int) {
	for _, l := range m.allLinks() {
		if l.relayed() {
			relayed++
		} else {
			direct++
		}
	}
	return direct, relayed
}

// Agreeing returns the linked members whose last heartbeat had this node's digest.
func (m *Mesh) Agreeing() (members []roles.Member) {
	mine := m.heartbeat(false).Digest
	for _, l := range m.allLinks() {
		l.mu.Lock()
		if l.lag.Theirs().Digest == mine {
			members = append(members, l.peer)
		}
		l.mu.Unlock()
	}
	return members
}

// Probe measures the round trip of every link. Those that have not answered when ctx ends have none.
func (m *Mesh) Probe(ctx context.Context) []LinkInfo {
	links := m.allLinks()
	slices.SortFunc(links, func(a, b *link) int { return a.peer.Compare(b.peer) })
	infos := make([]LinkInfo, len(links))
	var probing sync.WaitGroup
	for i, l := range links {
		addr := l.pipe.Conn().RemoteMultiaddr()
		infos[i] = LinkInfo{
			Member: l.peer, Relayed: l.relayed(), Transport: "quic", Address: addr.String(),
			Sent: l.meter.sent.Load(), Received: l.meter.received.Load(),
		}
		if reach.IsTCP(addr) {
			infos[i].Transport = "tcp"
		}
		probing.Go(func() {
			began, took := time.Now(), make(chan time.Duration, 1)
			if m.Call(l.peer, rpc.Request{Ping: true}, probeTimeout, func(_ rpc.Response, err error) {
				if err == nil {
					took <- time.Since(began)
				}
				close(took)
			}) != nil {
				return
			}
			select {
			case infos[i].RoundTrip = <-took:
			case <-ctx.Done():
			}
		})
	}
	probing.Wait()
	return infos
}
