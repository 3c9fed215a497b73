package replicate

import (
	"bytes"
	"maps"
	"slices"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"github.com/worldnode/worldnode/replicate/internal/contacts"
	"github.com/worldnode/worldnode/replicate/internal/reach"
	"github.com/worldnode/worldnode/replicate/internal/relay"
	"github.com/worldnode/worldnode/roles"
)

// mDNS and the DHT give addresses that anyone may have made up. They are tried
// beside the known ones, and are neither stored nor passed on.

const (
	maxFound      = 1024
	maxFoundAddrs = 32 // the DHT keeps a member's old addresses too, for a day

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
	for _, addr := range info.Addrs {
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

// searchLoop keeps this node listed in the DHT, and looks there for the members
// that it has no link to, less and less often while nothing changes.
func (m *Mesh) searchLoop() {
	ctx, host := m.room.Tasks.Ctx, m.net.host
	var listed *relay.Addrs
	var listedAt time.Time
	for wait, due := firstSearchWait, time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-m.searchNow:
			wait = firstSearchWait
			if time.Until(due) > wait {
				due = time.Now().Add(wait)
			}
			continue
		case <-time.After(time.Until(due)):
		}
		var err error
		if own := m.paths.Own(); own != listed || time.Now().Round(0).Sub(listedAt) > advertiseInterval {
			if err = host.Advertise(ctx, m.room.ID); err == nil {
				listed, listedAt = own, time.Now().Round(0)
			}
		}
		if err == nil && slices.ContainsFunc(slices.Collect(maps.Keys(m.room.Members().Members)), m.sessions.Missing) {
			err = host.Lookup(ctx, m.room.ID, func(info peer.AddrInfo) {
				if m.sessions.Missing(reach.MemberOf(info.ID)) {
					m.net.learnFound(info, byDHT)
				}
			})
		}
		if err != nil {
			m.room.Log.Debug("the DHT did not help", "err", err)
		}
		due, wait = time.Now().Add(wait), min(2*wait, maxSearchWait)
	}
}
