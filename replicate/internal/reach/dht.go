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

// DHT lists a room's members in a Kademlia DHT, and finds them there. Unless it serves, it is silent between calls.
type DHT struct {
	*base
	dialer  *Dialer
	running atomic.Pointer[directory] // nil while it is off
}

// directory is the DHT from one start to its stop.
type directory struct {
	*kad.IpfsDHT
	bootstrap []peer.AddrInfo
	calls     *tasks.Group
}

// On reports whether the DHT is on.
func (d *DHT) On() bool { return d.running.Load() != nil }

// Answers reports whether any node of the DHT is known to be there.
func (d *DHT) Answers() bool {
	dir := d.running.Load()
	return dir != nil && dir.RoutingTable().Size() > 0
}

func (d *DHT) start() (err error) {
	if d.On() {
		return nil
	}
	dir := &directory{bootstrap: d.plan.bootstrap}
	options := []kad.Option{kad.Mode(kad.ModeServer), kad.BootstrapPeers(dir.bootstrap...)}
	if !d.plan.ServeDHT {
		options = []kad.Option{kad.Mode(kad.ModeClient), kad.DisableAutoRefresh()}
		if len(dir.bootstrap) == 0 {
			dir.bootstrap = kad.GetDefaultBootstrapPeerAddrInfos()
		}
		// A DHT that is on the internet has no business naming private addresses, nor learning them.
		if len(d.plan.bootstrap) == 0 || !slices.ContainsFunc(dir.bootstrap, mayBePrivate) {
			options = append(options, kad.QueryFilter(kad.PublicQueryFilter), kad.RoutingTableFilter(kad.PublicRoutingTableFilter),
				kad.AddressFilter(func(addrs []ma.Multiaddr) []ma.Multiaddr { return ma.FilterAddrs(addrs, manet.IsPublicAddr) }))
		}
	}
	if dir.IpfsDHT, err = kad.New(d.libp2p, options...); err != nil {
		return err
	}
	dir.calls = tasks.New(d.ctx)
	d.running.Store(dir)
	return nil
}

func mayBePrivate(info peer.AddrInfo) bool {
	first := info.Addrs[0]
	return isName(first) || isDNSAddr(first) || !manet.IsPublicAddr(first)
}

func (d *DHT) stop() error {
	dir := d.running.Swap(nil)
	if dir == nil {
		return nil
	}
	dir.calls.Stop()
	return dir.Close()
}

// rendezvous is the key under which a room's members list themselves. The room's id cannot be worked out from it.
func rendezvous(room roles.ID) cid.Cid {
	sum := sha256.Sum256(append([]byte("worldnode rendezvous"), room[:]...))
	return cid.NewCidV1(cid.Raw, append([]byte{0x12, sha256.Size}, sum[:]...))
}

// call makes a call once the routing table has someone in it. Turning the DHT off ends the call.
func (d *DHT) call(ctx context.Context, do func(context.Context, *directory) error) error {
	err := ErrNoDHT
	if dir := d.running.Load(); dir != nil {
		dir.calls.Run(func() {
			ctx, cancel := context.WithTimeout(ctx, dhtTimeout)
			defer cancel()
			defer context.AfterFunc(dir.calls.Ctx, cancel)()
			if d.enter(ctx, dir); dir.RoutingTable().Size() == 0 {
				return
			}
			if err = do(ctx, dir); dir.RoutingTable().Size() == 0 { // each that failed has been dropped
				err = ErrNoDHT
			}
		})
	}
	return err
}

// enter calls the bootstrap nodes if need be, and waits only for the first that answers.
func (d *DHT) enter(ctx context.Context, dir *directory) {
	table := dir.RoutingTable()
	if table.Size() >= minTable {
		return
	}
	var dialling atomic.Int32
	for _, info := range dir.bootstrap {
		dialling.Add(1)
		dir.calls.Start(func() {
			defer dialling.Add(-1)
			if _, err := d.dialer.DialDirect(dir.calls.Ctx, info.ID, info.Addrs); err == nil {
				_, _ = table.TryAddPeer(info.ID, true, false) // a full table has others
			}
		})
	}
	for table.Size() == 0 && dialling.Load() > 0 && pause.For(ctx, pollInterval) == nil {
	}
}

// Advertise lists this node, with its addresses of now, among a room's members.
func (d *DHT) Advertise(ctx context.Context, room roles.ID) error {
	return d.call(ctx, func(ctx context.Context, dir *directory) error { return dir.Provide(ctx, rendezvous(room), true) })
}

// Lookup hands over the peers that have listed themselves for a room. Anyone can do that.
func (d *DHT) Lookup(ctx context.Context, room roles.ID, found func(peer.AddrInfo)) error {
	return d.call(ctx, func(ctx context.Context, dir *directory) error {
		for info := range dir.FindProvidersAsync(ctx, rendezvous(room), maxProviders) {
			if info.ID != d.libp2p.ID() {
				found(info)
			}
		}
		return nil
	})
}

// neighbours returns the nodes of the DHT whose ids are closest to this one's, the closest first.
func (d *DHT) neighbours(ctx context.Context) (closest []peer.ID, err error) {
	err = d.call(ctx, func(ctx context.Context, dir *directory) (err error) {
		ctx, cancel := context.WithTimeout(ctx, neighbourTimeout)
		defer cancel()
		if closest, err = dir.GetClosestPeers(ctx, string(d.libp2p.ID())); len(closest) > 0 {
			return nil
		}
		return err
	})
	return closest, err
}
