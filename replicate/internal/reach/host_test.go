package reach

import (
	"crypto/rand"
	"io"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"
)

const echo = "/test/echo"

// club knows those who have been put in it.
type club struct{ sync.Map }

func (c *club) Knows(id peer.ID) bool          { _, in := c.Load(id); return in }
func (c *club) MayReserve(id peer.ID) bool     { return c.Knows(id) }
func (c *club) MayRelay(from, to peer.ID) bool { return c.Knows(from) && c.Knows(to) }
func (*club) Circuits() []ma.Multiaddr         { return nil }
func (*club) Moved()                           {}
func (*club) Found(peer.AddrInfo)              {}

func (c *club) start(t *testing.T, member bool, cfg Config) *Host {
	rand.Read(cfg.Seed[:])
	cfg.Loopback, cfg.Log = true, slog.New(slog.DiscardHandler)
	h, err := New(cfg, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	if member {
		c.Store(h.libp2p.ID(), true)
	}
	err = h.Start(echo, func(s network.Stream) {
		_, _ = io.Copy(s, s)
		_ = s.Close()
	})
	if err != nil {
		t.Fatal(err)
	}
	return h
}

var deaf = Config{Listen: []string{"none"}}

// bounce sends size bytes to a peer and back, on a stream that stays open.
func bounce(t *testing.T, from, to *Host, addrs []ma.Multiaddr, size int) error {
	if _, err := from.Dialer.Dial(t.Context(), to.libp2p.ID(), addrs); err != nil {
		return err
	}
	s, err := from.libp2p.NewStream(t.Context(), to.libp2p.ID(), echo)
	if err != nil {
		return err
	}
	go s.Write(make([]byte, size)) //nolint:errcheck // the read fails too
	_, err = io.ReadFull(s, make([]byte, size))
	return err
}

func reserve(t *testing.T, h, relay *Host) ([]ma.Multiaddr, error) {
	if err := bounce(t, h, relay, relay.Listener.Addrs(), 1); err != nil {
		t.Fatal(err)
	}
	return Circuits(relay.libp2p.ID(), relay.Listener.Addrs()), h.Relay.Reserve(t.Context(), relay.libp2p.ID())
}

func TestARelayServesOnlyThoseItsOwnerNames(t *testing.T) {
	t.Parallel()
	var c club
	relay, a, b, stranger := c.start(t, true, Config{}), c.start(t, true, deaf), c.start(t, true, deaf), c.start(t, false, deaf)
	circuits, err := reserve(t, a, relay)
	if err == nil {
		err = bounce(t, b, a, circuits, 1<<20)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := reserve(t, stranger, relay); err == nil {
		t.Error("a stranger got a reservation")
	}
	if bounce(t, stranger, a, circuits, 1) == nil {
		t.Error("a stranger was relayed")
	}
}

func TestARelayEndsTheCircuitsOfOneWhoIsNoLongerKnown(t *testing.T) {
	t.Parallel()
	for removed := range 2 {
		var c club
		relay, ends := c.start(t, true, Config{}), []*Host{c.start(t, true, deaf), c.start(t, true, deaf)}
		circuits, err := reserve(t, ends[0], relay)
		if err != nil {
			t.Fatal(err)
		}
		id := ends[removed].libp2p.ID()
		for _, known := range []bool{true, false} {
			if err := bounce(t, ends[1], ends[0], circuits, 1); err != nil {
				t.Fatal(err)
			}
			if !known {
				c.Delete(id)
			}
			relay.Relay.EndCircuitsOfStranger(id)
		}
		if bounce(t, ends[1], ends[0], circuits, 1) == nil {
			t.Errorf("end %d is still relayed", removed)
		}
	}
}

func TestARelayKeepsToItsRatesAndDropsNothing(t *testing.T) {
	t.Parallel()
	const rate = 256 << 10
	for _, cfg := range []Config{{PeerRate: rate}, {RelayRate: 2 * rate}} { // the echo doubles the total
		var c club
		relay, a, b := c.start(t, true, cfg), c.start(t, true, deaf), c.start(t, true, deaf)
		circuits, err := reserve(t, a, relay)
		began := time.Now()
		if err == nil {
			err = bounce(t, b, a, circuits, rate*3/4)
		}
		if took := time.Since(began); err != nil || took < time.Second/2 { // a quarter of a second's worth goes at once
			t.Errorf("%+v: took %v: %v", cfg, took, err)
		}
	}
}

func TestStrangersGetFewStreamsAndConnections(t *testing.T) {
	t.Parallel()
	var c club
	host, member, greedy := c.start(t, true, Config{}), c.start(t, true, deaf), c.start(t, false, deaf)
	for i := range 4 * maxStreamsPerStranger {
		if err := bounce(t, member, host, host.Listener.Addrs(), 1); err != nil {
			t.Fatal(err)
		}
		if err := bounce(t, greedy, host, host.Listener.Addrs(), 1); err == nil && i >= maxStreamsPerStranger {
			t.Fatalf("a stranger has %d streams", i+1)
		}
	}
	link := member.Dialer.Direct(host.libp2p.ID())
	for range maxStrangers + 10 {
		if err := bounce(t, c.start(t, false, deaf), host, host.Listener.Addrs(), 1); err != nil {
			t.Fatal("a newcomer was kept out: ", err)
		}
	}
	for deadline := time.Now().Add(time.Minute); len(host.libp2p.Network().Conns()) > maxStrangers+1; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the host has %d connections", len(host.libp2p.Network().Conns()))
		}
	}
	if link.IsClosed() {
		t.Error("the member's connection gave way to a stranger's")
	}
}
