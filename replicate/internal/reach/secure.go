package reach

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/connmgr"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/core/transport"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	"github.com/libp2p/go-libp2p/p2p/security/noise"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	quic "github.com/libp2p/go-libp2p/p2p/transport/quic"
	"github.com/libp2p/go-libp2p/p2p/transport/quicreuse"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/worldnode/worldnode/replicate/socket"
)

// A peer is authenticated by a signature of its identity key, and dates add nothing
// to that. But libp2p's own TLS certificate is valid only from an hour before its
// maker's clock, so a player whose clock is wrong could connect to nobody.

// secureStreams secures TCP connections and circuits. Noise comes first because it has
// no certificate, and the dates of libp2p's TLS transport cannot be set. TLS is for the
// peers that lack Noise, such as a node that has to be told to upgrade.
func secureStreams() libp2p.Option {
	return libp2p.ChainOptions(libp2p.Security(noise.ID, newLeanNoise), libp2p.Security(libp2ptls.ID, libp2ptls.New))
}

func tcpTransport(h *hedger) libp2p.Option {
	return libp2p.Transport(func(u transport.Upgrader, resources network.ResourceManager) (hedgedTCP, error) {
		// With port reuse, a second node could bind a taken port without an error.
		t, err := tcp.NewTCPTransport(u, resources, nil, tcp.DisableReuseport())
		return hedgedTCP{t, h}, err
	})
}

// datelessQUIC is the QUIC transport with a certificate that is valid by any clock.
func datelessQUIC(h *hedger) libp2p.Option {
	template := &x509.Certificate{
		Subject:   pkix.Name{SerialNumber: rand.Text()},
		NotBefore: time.Date(1600, time.January, 1, 0, 0, 0, 0, time.UTC),      // before the zero of any system's clock
		NotAfter:  time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC), // "no expiration", in RFC 5280
	}
	return libp2p.Transport(func(key crypto.PrivKey, conns *quicreuse.ConnManager, gater connmgr.ConnectionGater, resources network.ResourceManager) (hedgedQUIC, error) {
		t, err := quic.NewTransport(key, conns, nil, gater, resources, quic.WithTLSIdentityOption(libp2ptls.WithCertTemplate(template)))
		if err != nil {
			return hedgedQUIC{}, err
		}
		return hedgedQUIC{t.(quicTransport), h}, nil
	})
}

// leanNoise is libp2p's Noise over lean sockets. It is the one place that sees both the dialled and the accepted.
type leanNoise struct{ *noise.Transport }

func newLeanNoise(id protocol.ID, key crypto.PrivKey, muxers []upgrader.StreamMuxer) (*leanNoise, error) {
	t, err := noise.New(id, key, muxers)
	return &leanNoise{t}, err
}

func (t *leanNoise) SecureInbound(ctx context.Context, conn net.Conn, id peer.ID) (sec.SecureConn, error) {
	return t.Transport.SecureInbound(ctx, socket.Lean(conn), id)
}

func (t *leanNoise) SecureOutbound(ctx context.Context, conn net.Conn, id peer.ID) (sec.SecureConn, error) {
	return t.Transport.SecureOutbound(ctx, socket.Lean(conn), id)
}
