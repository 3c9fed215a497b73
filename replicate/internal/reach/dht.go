package reach

import (
	"context"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"github.com/ipfs/go-cid"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/peer"
	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/roles"
)

const (
	dhtTimeout = time.Minute
	// maxProviders bounds the peers taken from one lookup.
	maxProviders = 1024
	maxDHTCalls  = 4 // at once, over all rooms
)

// directory is the DHT. Unless it serves, it is silent between calls.
type directory struct {
	*kad.IpfsDHT
	bootstrap []peer.AddrInfo
	calls     *semaphore.Weighted
}

func (h *Host) startDHT() (_ *directory, err error) {
	d := &directory{bootstrap: h.plan.bootstrap, calls: semaphore.NewWeighted(maxDHTCalls)}
	options := []kad.Option{kad.Mode(kad.ModeServer), kad.BootstrapPeers(d.bootstrap...)}
	if !h.plan.ServeDHT {
		options = []kad.Option{kad.Mode(kad.ModeClient), kad.DisableAutoRefresh()}
		if len(d.bootstrap) == 0 {
			d.bootstrap = kad.GetDefaultBootstrapPeerAddrInfos()
			options = append(options, kad.QueryFilter(kad.PublicQueryFilter), kad.RoutingTableFilter(kad.PublicRoutingTableFilter))
		}
	}
	d.IpfsDHT, err = kad.New(h.libp2p, options...)
	return d, err
}

// rendezvous is the key under which a room's members list themselves. The room's id cannot be worked out from it.
func rendezvous(room roles.ID) cid.Cid {
	sum := sha256.Sum256(append([]byte("worldnode rendezvous"), room[:]...))
	return cid.NewCidV1(cid.Raw, append([]byte{0x12, sha256.Size}, sum[:]...))
}

var errNoDHT = errors.New("no node of the DHT answered")

// withDHT makes a call once the routing table has someone in it.
func (h *Host) withDHT(ctx context.Context, call func(context.Context) error) error {
	if err := h.dht.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer h.dht.calls.Release(1)
	ctx, cancel := context.WithTimeout(ctx, dhtTimeout)
	defer cancel()
	table := h.dht.RoutingTable()
	var dials sync.WaitGroup
	for _, info := range h.dht.bootstrap {
		dials.Go(func() {
			if _, err := h.Dial(ctx, info.ID, info.Addrs); err == nil {
				_, _ = table.TryAddPeer(info.ID, true, false) // a full table has others
			}
		})
	}
	dials.Wait()
	if table.Size() == 0 {
		return errNoDHT
	}
	return call(ctx)
}

// Advertise lists this node, with its addresses of now, among a room's members.
func (h *Host) Advertise(ctx context.Context, room roles.ID) error {
	return h.withDHT(ctx, func(ctx context.Context) error { return h.dht.Provide(ctx, rendezvous(room), true) })
}

// Lookup hands over the peers that have listed themselves for a room. Anyone can do that.
func (h *Host) Lookup(ctx context.Context, room roles.ID, found func(peer.AddrInfo)) error {
	return h.withDHT(ctx, func(ctx context.Context) error {
		for info := range h.dht.FindProvidersAsync(ctx, rendezvous(room), maxProviders) {
			found(info)
		}
		return nil
	})
}
