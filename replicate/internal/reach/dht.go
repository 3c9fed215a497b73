package reach

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ipfs/go-cid"
	kad "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"

	"github.com/worldnode/worldnode/replicate/internal/tasks"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/pause"
)

const (
	dhtTimeout = time.Minute
	// neighbourTimeout cuts short the end of a search, which mostly waits for nodes that have gone.
	neighbourTimeout = 5 * time.Second
	// maxProviders bounds the peers taken from one lookup.
	maxProviders = 1024
	// With fewer than minTable nodes in the routing table, the bootstrap nodes are called.
	minTable = 4
)

// ErrNoDHT is the error of a call that no node of the DHT has answered.
var ErrNoDHT = errors.New("no node of the DHT answered")

// directory is the DHT. Unless it serves, it is silent between calls.
type directory struct {
	*kad.IpfsDHT
	bootstrap []peer.AddrInfo
	calls     *tasks.Group
}

// InDHT reports whether the DHT is on.
func (h *Host) InDHT() bool { return h.dht.Load() != nil }

// DHTAnswers reports whether any node of the DHT is known to be there.
func (h *Host) DHTAnswers() bool {
	d := h.dht.Load()
	return d != nil && d.RoutingTable().Size() > 0
}

func (h *Host) startDHT() (err error) {
	if h.InDHT() {
		return nil
	}
	d := &directory{bootstrap: h.plan.bootstrap}
	options := []kad.Option{kad.Mode(kad.ModeServer), kad.BootstrapPeers(d.bootstrap...)}
	if !h.plan.ServeDHT {
		options = []kad.Option{kad.Mode(kad.ModeClient), kad.DisableAutoRefresh()}
		if len(d.bootstrap) == 0 {
			d.bootstrap = kad.GetDefaultBootstrapPeerAddrInfos()
		}
		// A DHT that is on the internet has no business naming private addresses, nor learning them.
		if len(h.plan.bootstrap) == 0 || !slices.ContainsFunc(d.bootstrap, mayBePrivate) {
			options = append(options, kad.QueryFilter(kad.PublicQueryFilter), kad.RoutingTableFilter(kad.PublicRoutingTableFilter),
				kad.AddressFilter(func(addrs []ma.Multiaddr) []ma.Multiaddr { return ma.FilterAddrs(addrs, manet.IsPublicAddr) }))
		}
	}
	if d.IpfsDHT, err = kad.New(h.libp2p, options...); err != nil {
		return err
	}
	d.calls = tasks.New(h.ctx)
	h.dht.Store(d)
	return nil
}

func mayBePrivate(info peer.AddrInfo) bool {
	first := info.Addrs[0]
	return isName(first) || isDNSAddr(first) || !manet.IsPublicAddr(first)
}

func (h *Host) stopDHT() error {
	d := h.dht.Swap(nil)
	if d == nil {
		return nil
	}
	d.calls.Stop()
	h.observed.forget()
	return d.Close()
}

// rendezvous is the key under which a room's members list themselves. The room's id cannot be worked out from it.
func rendezvous(room roles.ID) cid.Cid {
	sum := sha256.Sum256(append([]byte("worldnode rendezvous"), room[:]...))
	return cid.NewCidV1(cid.Raw, append([]byte{0x12, sha256.Size}, sum[:]...))
}

// withDHT makes a call once the routing table has someone in it. Turning the DHT off ends the call.
func (h *Host) withDHT(ctx context.Context, call func(context.Context, *directory) error) error {
	err := ErrNoDHT
	if d := h.dht.Load(); d != nil {
		d.calls.Run(func() {
			ctx, cancel := context.WithTimeout(ctx, dhtTimeout)
			defer cancel()
			defer context.AfterFunc(d.calls.Ctx, cancel)()
			if h.enterDHT(ctx, d); d.RoutingTable().Size() == 0 {
				return
			}
			if err = call(ctx, d); d.RoutingTable().Size() == 0 { // each that failed has been dropped
				err = ErrNoDHT
			}
		})
	}
	return err
}

// enterDHT calls the bootstrap nodes if need be, and waits only for the first that answers.
func (h *Host) enterDHT(ctx context.Context, d *directory) {
	table := d.RoutingTable()
	if table.Size() >= minTable {
		return
	}
	var dialling atomic.Int32
	for _, info := range d.bootstrap {
		dialling.Add(1)
		d.calls.Start(func() {
			defer dialling.Add(-1)
			if _, err := h.DialDirect(d.calls.Ctx, info.ID, info.Addrs); err == nil {
				_, _ = table.TryAddPeer(info.ID, true, false) // a full table has others
			}
		})
	}
	for table.Size() == 0 && dialling.Load() > 0 && pause.For(ctx, pollInterval) == nil {
	}
}

// Advertise lists this node, with its addresses of now, among a room's members.
func (h *Host) Advertise(ctx context.Context, room roles.ID) error {
	return h.withDHT(ctx, func(ctx context.Context, d *directory) error { return d.Provide(ctx, rendezvous(room), true) })
}

// Lookup hands over the peers that have listed themselves for a room. Anyone can do that.
func (h *Host) Lookup(ctx context.Context, room roles.ID, found func(peer.AddrInfo)) error {
	return h.withDHT(ctx, func(ctx context.Context, d *directory) error {
		for info := range d.FindProvidersAsync(ctx, rendezvous(room), maxProviders) {
			if info.ID != h.libp2p.ID() {
				found(info)
			}
		}
		return nil
	})
}

// neighbours returns the nodes of the DHT whose ids are closest to this one's, the closest first.
func (h *Host) neighbours(ctx context.Context) (closest []peer.ID, err error) {
	err = h.withDHT(ctx, func(ctx context.Context, d *directory) (err error) {
		ctx, cancel := context.WithTimeout(ctx, neighbourTimeout)
		defer cancel()
		if closest, err = d.GetClosestPeers(ctx, string(h.libp2p.ID())); len(closest) > 0 {
			return nil
		}
		return err
	})
	return closest, err
}
