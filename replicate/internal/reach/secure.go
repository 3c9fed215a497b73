package reach

import (
	"context"
	"net"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/core/sec"
	"github.com/libp2p/go-libp2p/p2p/net/upgrader"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"

	"github.com/worldnode/worldnode/replicate/socket"
)

// leanTLS is libp2p's TLS over lean sockets. It is the one place that sees both the dialled and the accepted.
type leanTLS struct{ *libp2ptls.Transport }

func newLeanTLS(id protocol.ID, key crypto.PrivKey, muxers []upgrader.StreamMuxer) (*leanTLS, error) {
	t, err := libp2ptls.New(id, key, muxers)
	return &leanTLS{t}, err
}

func (t *leanTLS) SecureInbound(ctx context.Context, conn net.Conn, id peer.ID) (sec.SecureConn, error) {
	return t.Transport.SecureInbound(ctx, socket.Lean(conn), id)
}

func (t *leanTLS) SecureOutbound(ctx context.Context, conn net.Conn, id peer.ID) (sec.SecureConn, error) {
	return t.Transport.SecureOutbound(ctx, socket.Lean(conn), id)
}
