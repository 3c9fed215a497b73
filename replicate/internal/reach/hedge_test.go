package reach

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	ma "github.com/multiformats/go-multiaddr"
	manet "github.com/multiformats/go-multiaddr/net"
)

// losingFirstTCP forwards every connection to an address but the first, which it leaves unanswered.
func losingFirstTCP(t *testing.T, to string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for first := true; ; first = false {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			defer in.Close()
			if first {
				continue
			}
			if out, err := net.Dial("tcp", to); err == nil {
				defer out.Close()
				go io.Copy(in, out) //nolint:errcheck // the dial fails too
				go io.Copy(out, in) //nolint:errcheck // likewise
			}
		}
	}()
	return fmt.Sprint("/ip4/127.0.0.1/tcp/", listener.Addr().(*net.TCPAddr).Port)
}

// losingFirstQUIC is losingFirstTCP for QUIC. It knows a connection by the id in its first packet.
func losingFirstQUIC(t *testing.T, to string) string {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	server, _ := net.ResolveUDPAddr("udp", to)
	go func() {
		var client net.Addr
		var lost []byte
		for packet := make([]byte, 2048); ; {
			n, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			if client == nil {
				client, lost = from, slices.Clone(packet[5:6+packet[5]])
			}
			if from.String() == to {
				_, _ = socket.WriteTo(packet[:n], client)
			} else if !bytes.HasPrefix(packet[5:], lost) {
				_, _ = socket.WriteTo(packet[:n], server)
			}
		}
	}()
	return fmt.Sprintf("/ip4/127.0.0.1/udp/%d/quic-v1", socket.LocalAddr().(*net.UDPAddr).Port)
}

func TestAHedgeConnectsWhileTheFirstAttemptHangs(t *testing.T) {
	t.Parallel()
	for listen, proxy := range map[string]func(*testing.T, string) string{
		"/ip4/127.0.0.1/tcp/0": losingFirstTCP, "/ip4/127.0.0.1/udp/0/quic-v1": losingFirstQUIC,
	} {
		var c club
		from, to := c.start(t, true, deaf), c.start(t, true, Config{Listen: []string{listen}})
		_, at, _ := manet.DialArgs(to.Listener.Addrs()[0][:2])
		addrs := []ma.Multiaddr{ma.StringCast(proxy(t, at))}
		done := make(chan error, 1)
		go func() { done <- bounce(t, from, to, addrs, 1) }()
		for waiting := true; waiting; {
			select {
			case <-time.After(minHedgeInterval):
				from.Dialer.Hedge(to.libp2p.ID(), addrs)
			case err := <-done:
				waiting = false
				if err != nil {
					t.Errorf("%s: %v", listen, err)
				}
			}
		}
	}
}
