package replicate

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/roles"
)

// mDNS and the DHT give addresses that anyone may have made up. They are tried
// beside the known ones, and are neither stored nor passed on.

const (
	maxFound      = 1024
	maxFoundAddrs = 32 // the DHT keeps a member's old addresses too, for a day

	maxDHTCalls     = 4 // of each kind, at once
	firstSearchWait = 2 * time.Second
	maxSearchWait   = 5 * time.Minute
	// The DHT's nodes keep a listing for two days, and its addresses for one.
	advertiseInterval = 6 * time.Hour
)

type source uint8

const (
	byMDNS source = iota
	byDHT
)

type finding struct {
	member roles.Member
	source source
}

func (n *Network) learnFound(info peer.AddrInfo, by source) {
	key := finding{reach.MemberOf(info.ID), by}
	var addrs [][]byte
	// Circuits come first, since they outlast a change of address.
	for _, addr := range slices.Concat(ma.FilterAddrs(info.Addrs, reach.IsCircuit), slices.DeleteFunc(slices.Clone(info.Addrs), reach.IsCircuit)) {
		if raw := addr.Bytes(); len(raw) <= contacts.MaxAddrSize && len(addrs) < maxFoundAddrs {
			addrs = append(addrs, raw)
		}
	}
	slices.SortFunc(addrs, bytes.Compare)

	n.mu.Lock()
	news := !slices.EqualFunc(addrs, n.found[key], bytes.Equal)
	for other := range n.found {
		if len(n.found) < maxFound {
			break
		}
		if !n.shareRoomLocked(other.member, other.member) {
			delete(n.found, other)
		}
	}
	if _, held := n.found[key]; held || len(n.found) < maxFound {
		n.found[key] = addrs
	}
	n.mu.Unlock()
	for _, m := range n.allMeshes() {
		if news && m.room.Welcome(key.member) {
			m.book.Nudge(key.member)
		}
	}
}

func (n *Network) foundAddrs(m roles.Member) [][]byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Concat(n.found[finding{m, byMDNS}], n.found[finding{m, byDHT}])
}

// listLoop keeps this node listed in the DHT, at its addresses of now.
func (m *Mesh) listLoop() {
	var listed *relay.Addrs
	var listedAt time.Time
	m.inDHT(m.listNow, m.net.listing, func(ctx context.Context) (err error) {
		if own := m.paths.Own(); own != listed || time.Now().Round(0).Sub(listedAt) > advertiseInterval {
			if err = m.net.host.DHT.Advertise(ctx, m.room.ID); err == nil {
				listed, listedAt = own, time.Now().Round(0)
			}
		}
		return err
	})
}

// searchLoop looks in the DHT for the members that this node has no link to.
func (m *Mesh) searchLoop() {
	m.inDHT(m.searchNow, m.net.searching, func(ctx context.Context) error {
		if !slices.ContainsFunc(slices.Collect(maps.Keys(m.room.Members().Members)), m.sessions.Missing) {
			return nil
		}
		return m.net.host.DHT.Lookup(ctx, m.room.ID, func(info peer.AddrInfo) {
			if m.sessions.Missing(reach.MemberOf(info.ID)) {
				m.net.learnFound(info, byDHT)
			}
		})
	})
}

// inDHT does a job while the DHT is on: soon after each change, and then less and less often.
func (m *Mesh) inDHT(changed tasks.Signal, turns *semaphore.Weighted, job func(context.Context) error) {
	ctx := m.room.Tasks.Ctx
	var last time.Time
	for wait, due := firstSearchWait, time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-changed:
			wait, due = firstSearchWait, last.Add(firstSearchWait)
			continue
		case <-time.After(time.Until(due)):
		}
		if m.net.host.DHT.On() && turns.Acquire(ctx, 1) == nil {
			if err := job(ctx); err != nil {
				m.room.Log.Debug("the DHT did not help", "err", err)
			}
			turns.Release(1)
			last = time.Now()
		}
		due, wait = time.Now().Add(wait), min(2*wait, maxSearchWait)
	}
}
