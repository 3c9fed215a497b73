package gossip

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/libp2p/go-libp2p/core/network"
	"go.uber.org/goleak"
)

// These tests pin what the package needs of gossipsub and cannot find in its documentation.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type pipeStream struct {
	network.Stream
	end net.Conn
}

func (s pipeStream) Read(b []byte) (int, error)       { return s.end.Read(b) }
func (s pipeStream) Write(b []byte) (int, error)      { return s.end.Write(b) }
func (s pipeStream) Close() error                     { return s.end.Close() }
func (s pipeStream) Reset() error                     { return s.end.Close() }
func (s pipeStream) SetWriteDeadline(time.Time) error { return nil }
func (s pipeStream) Conn() network.Conn               { return nil }

type member struct {
	*Gossip
	name  string
	heard chan string // "sender scope size"
}

func newMember(t *testing.T, name string, scopes ...string) member {
	g, err := New()
	if err == nil {
		err = g.Follow(scopes)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return member{g, name, make(chan string, 1024)}
}

// connect returns once each side has seen the other subscribe to one topic.
func connect(t *testing.T, a, b member) (unlink func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	ab, abEnd := net.Pipe()
	ba, baEnd := net.Pipe()
	subscribed := make(chan struct{}, 16)
	attach := func(m, other member, out, in net.Conn) *Peer {
		p := m.Attach(ctx, Hooks{
			Open:       func() (network.Stream, error) { return pipeStream{end: out}, nil },
			Send:       func(data []byte) []byte { return data },
			Receive:    func(scope string, data []byte) { m.heard <- fmt.Sprint(other.name, " ", scope, " ", len(data)) },
			Subscribed: func() { subscribed <- struct{}{} },
			Broken:     cancel,
		})
		serving.Go(func() { p.Serve(pipeStream{end: in}) })
		return p
	}
	peers := []*Peer{attach(a, b, ab, baEnd), attach(b, a, ba, abEnd)}
	<-subscribed
	<-subscribed
	unlink = func() {
		cancel()
		serving.Wait()
		peers[0].Detach()
		peers[1].Detach()
	}
	t.Cleanup(unlink)
	return unlink
}

func (m member) say(t *testing.T, size int) {
	if err := m.Publish("m", make([]byte, size)); err != nil {
		t.Fatal(err)
	}
}

func (m member) hears(t *testing.T, want string) {
	t.Helper()
	select {
	case got := <-m.heard:
		if got != want {
			t.Fatalf("%s heard %q, want %q", m.name, got, want)
		}
	case <-time.After(time.Minute):
		t.Fatalf("%s never heard %q", m.name, want)
	}
}

func TestABurstArrivesWholeAndInOrder(t *testing.T) {
	a, b := newMember(t, "a", "m"), newMember(t, "b", "m")
	connect(t, a, b)
	// Equal messages must not be taken for duplicates, and the last is a full commit behind others.
	size := func(i int) int { return i/2 + 1 + i/249*(1280<<10) }
	for i := range 250 {
		a.say(t, size(i))
	}
	for i := range 250 {
		b.hears(t, fmt.Sprint("a m ", size(i)))
	}
	if len(a.heard) > 0 {
		t.Error("the author heard itself")
	}
}

func TestNothingIsForwarded(t *testing.T) {
	a, b, c := newMember(t, "a", "m"), newMember(t, "b", "m"), newMember(t, "c", "m")
	connect(t, a, b)
	connect(t, b, c)
	// A mesh would form at gossipsub's heartbeat, or at once on joining a topic that has peers.
	if b.Follow(nil) != nil || b.Follow([]string{"m"}) != nil {
		t.Fatal("the topic could not be joined again")
	}
	b.say(t, 1)
	a.hears(t, "b m 1") // so a has seen the new subscription
	c.hears(t, "b m 1")
	a.say(t, 2)
	b.hears(t, "a m 2")
	b.say(t, 3)
	c.hears(t, "b m 3")
}

func TestALinkCanBeMadeAgainAnyNumberOfTimes(t *testing.T) {
	a, b := newMember(t, "a", "m"), newMember(t, "b", "m")
	for range 20 { // gossipsub gives up on a peer after four
		unlink := connect(t, a, b)
		a.say(t, 1)
		b.hears(t, "a m 1")
		unlink()
		a.say(t, 2)
		a.ps.ListPeers("") // it has dealt with the message by now
	}
}
