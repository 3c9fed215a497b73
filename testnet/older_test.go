package testnet_test

import (
	"testing"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/network"
	libp2ptls "github.com/libp2p/go-libp2p/p2p/security/tls"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
)

func TestANodeThatCallsTheFirstReleaseSaysThatTheOtherMustUpgrade(t *testing.T) {
	net := share(t, 1, "")
	ticket, member := must(roles.ParseTicket(net.Peers[0].Invite("peer"))), newRogue(t)
	must(member.net.Join(t.Context(), ticket, "", nil))

	// That member is then run by a stand-in for the release, which has TLS alone, and answers as it does.
	seed, id := member.id.Seed(), member.id.Member()
	release := must(libp2p.New(libp2p.Identity(must(crypto.UnmarshalEd25519PrivateKey(append(seed[:], id[:]...)))), libp2p.DisableRelay(),
		libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.Transport(tcp.NewTCPTransport), libp2p.Security(libp2ptls.ID, libp2ptls.New)))
	t.Cleanup(func() { check(release.Close()) })
	release.SetStreamHandler("/worldnode/peer", func(s network.Stream) {
		defer s.Close()
		receiveFrom(s)
		sendTo(s, message{1: "protocol", 2: "the member that answered runs an older worldnode (peer protocol 1, not 2) and must upgrade"})
	})
	ticket.Contacts = []roles.Contact{{Member: id, Addrs: [][]byte{release.Addrs()[0].Bytes()}}}

	_, err := net.Add().Node().Join(t.Context(), ticket.String())
	wantReason(t, err, node.ErrProtocol)
	wantWords(t, err, "older worldnode")

	net.Peers[0].Restart() // which ends the connection that the member joined by
	room := must(net.Peers[0].Node().Join(t.Context(), ticket.String()))
	_ = awaitProblem(t, room, "cannot reach member "+id.String(), "older worldnode")
	wantEqual(t, "shut out", room.Status().ShutOut, false)
}
