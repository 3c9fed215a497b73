package testnet_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

const peerVersion = 2

// prober speaks the peer protocol of docs/reference/formats.md by hand, and keeps every byte that comes back.
type prober struct {
	t      *testing.T
	host   host.Host
	target peer.ID
}

func newProber(t *testing.T, id *roles.Identity, target *harness.Peer) *prober {
	seed, member := id.Seed(), id.Member()
	key := must(crypto.UnmarshalEd25519PrivateKey(append(seed[:], member[:]...)))
	h := must(libp2p.New(libp2p.Identity(key), libp2p.NoListenAddrs, libp2p.Transport(tcp.NewTCPTransport), libp2p.DisableRelay()))
	t.Cleanup(func() { check(h.Close()) })
	p := &prober{t, h, must(peer.Decode(target.ID))}
	check(h.Connect(t.Context(), peer.AddrInfo{ID: p.target, Addrs: []ma.Multiaddr{ma.StringCast(target.Node().Addrs()[0])}}))
	return p
}

type message = map[int]any

func sendMessage(s network.Stream, m message) error {
	raw := must(cbor.Marshal(m))
	_, err := s.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(raw))), raw...))
	return err
}

func (p *prober) open(messages ...message) network.Stream {
	s := must(p.host.NewStream(p.t.Context(), p.target, "/worldnode/peer"))
	check(s.SetDeadline(time.Now().Add(time.Minute)))
	for _, m := range messages {
		_ = sendMessage(s, m) // it may have been cut off already
	}
	return s
}

// ask returns up to one answer for each message after the hello.
func (p *prober) ask(messages ...message) []byte {
	s := p.open(messages...)
	defer s.Close()
	var got bytes.Buffer
	for range messages[1:] {
		var size uint32
		if binary.Read(s, binary.BigEndian, &size) != nil {
			break
		}
		_, _ = io.CopyN(&got, s, int64(size))
	}
	return got.Bytes()
}

// harvest asks for a room's content in every way that a member can, and returns all that it was sent.
func (p *prober) harvest(room string) (got []byte) {
	id := must(roles.ParseID(room))
	hello := func(purpose int) message { return message{1: peerVersion, 2: purpose, 3: id[:], 4: 7} }
	const link, join, sync, blobs = 1, 2, 4, 6

	// This asks a node that welcomes it for realtime keys, and is a bad proof to one that asks for a proof.
	linked := p.open(hello(link), message{3: []string{"", "default"}})
	first := make([]byte, 4096)
	n, _ := linked.Read(first)
	got = first[:n]
	everything := message{6: message{1: []any{[]any{"", []byte{}}, []any{"default", []byte{}}}}}
	got = append(got, p.ask(hello(sync), message{1: message{2: []int{0, 0}}}, everything, message{7: message{}})...)
	hash := blob.Hash([]byte(hiddenBlob))
	pieces := p.open(hello(blobs), message{1: hash[:], 3: 100})
	piece := make([]byte, 9+len(hiddenBlob)) // its head, and its bytes
	n, _ = io.ReadFull(pieces, piece)
	got = append(got, piece[:n]...)
	_ = linked.CloseWrite()
	rest, _ := io.ReadAll(linked)

	application := hello(join)
	application[6] = message{1: make([]byte, 32), 2: make([]byte, 128)}
	got = slices.Concat(got, rest, p.ask(application, message{2: []int{0, 0}}))
	return fmt.Append(got, must(p.host.Peerstore().GetProtocols(p.target)))
}

const hiddenBlob = "hidden bytes"

// secretRoom has a durable key, a blob, and a member beside the owner, which nobody outside may learn of.
func secretRoom(t *testing.T) (net *harness.Net, room *node.Room, owner *game, leaks func([]byte) []string) {
	net, rooms := cast(t, "peer")
	owner = play(t, net, net.Peers[0])
	owner.set("state:secret-key", "secret-value")
	owner.set("player:state:secret-live", 1)
	must(rooms[0].PutBlob(strings.NewReader(hiddenBlob)))
	member := must(roles.ParseMember(net.Peers[1].ID))
	return net, rooms[0], owner, func(got []byte) (leaked []string) {
		for what, secret := range map[string][]byte{"a blob": []byte(hiddenBlob), "a key": []byte("secret-"), "a member": member[:], "the table": []byte("world:terrain:"), "the room's id": []byte(net.Room)} {
			if bytes.Contains(got, secret) {
				leaked = append(leaked, what)
			}
		}
		slices.Sort(leaked)
		return leaked
	}
}

func TestOnlyAMemberIsToldAnything(t *testing.T) {
	net, room, _, leaks := secretRoom(t)
	host := net.Peers[0]
	harvest := func(r *rogue) string { return strings.Join(leaks(newProber(t, r.id, host).harvest(net.Room)), ", ") }
	admit := func(invite string) *rogue {
		r := newRogue(t)
		must(r.net.Join(t.Context(), must(roles.ParseTicket(invite)), "", nil))
		net.Settle() // either member may have admitted it
		return r
	}

	member := admit(host.Invite("read-only"))
	wantEqual(t, "what a member gets", harvest(member), "a blob, a key, a member, the table")
	wantEqual(t, "what a stranger gets", harvest(newRogue(t)), "")

	next, _ := invite(t, must(host.Node().CreateRoom("Next door", node.RoomOptions{})), node.InviteOptions{Role: routes.Admin})
	wantEqual(t, "what a member of another room gets", harvest(admit(next)), "")

	must(room.Ban(t.Context(), member.id.Member().String()))
	wantEqual(t, "what a banned member gets", harvest(member), "")
}

func TestABanCutsAnOpenLinkAndLeavesOtherRooms(t *testing.T) {
	net, room, owner, _ := secretRoom(t)
	host := net.Peers[0]
	nextDoor := must(host.Node().CreateRoom("Next door", node.RoomOptions{}))
	neighbour := playIn(t, host, nextDoor)
	next, _ := invite(t, nextDoor, node.InviteOptions{})

	// A modified node takes no notice of its ban, and keeps one connection for both rooms.
	spy := joinRogue(t, host.Invite("peer"))
	spyNextDoor := spy.join(next)
	spy.follow("default")
	owner.set("world:bots:pos:before", 1)
	spy.awaitKey("world:bots:pos:before")
	commits, _ := spy.awaitSync()
	if spyNextDoor.heard("player:state:secret-live") || !spy.heard("player:state:secret-live") {
		t.Fatal("a realtime key went to the wrong room")
	}

	must(room.Ban(t.Context(), spy.id.Member().String()))
	net.Settle()
	newcomer := net.Add()
	newcomer.Join(host.Invite("peer"))
	for _, g := range []*game{owner, play(t, net, net.Peers[1])} {
		g.set("player:state:after", 1)
		g.set("world:bots:pos:after", 1)
		g.set("state:after", 1)
	}
	net.Settle()
	spy.await("two rounds of refusals", func() bool { return len(spy.refusals) >= 4 && len(spy.peers) == 0 })
	neighbour.set("player:state:next-door", 1)
	spyNextDoor.awaitKey("player:state:next-door")

	for _, r := range []*rogue{spy, spyNextDoor} {
		if r.heard("player:state:after") || r.heard("world:bots:pos:after") {
			t.Error("a realtime key reached the banned member")
		}
		if _, told := r.Members().Members[must(roles.ParseMember(newcomer.ID))]; told {
			t.Error("the banned member learned of a new member")
		}
	}
	spy.locked(func() {
		wantEqual(t, "the commits that it was sent", spy.commits, commits)
		wantReason(t, spy.refusals[0], node.ErrBanned)
	})
}

func TestConnectionsThatServeNoRoomAreClosed(t *testing.T) {
	net, room, _, _ := secretRoom(t)
	r := newRogue(t)
	must(r.net.Join(t.Context(), must(roles.ParseTicket(net.Peers[0].Invite("peer"))), "", nil))
	p := newProber(t, r.id, net.Peers[0])
	id := must(roles.ParseID(net.Room))
	link := p.open(message{1: peerVersion, 2: 1, 3: id[:]}, message{1: message{}})
	must(link.Read(make([]byte, 1)))
	must(room.Ban(t.Context(), r.id.Member().String()))
	harness.Eventually(t, func() error {
		if p.host.Network().Connectedness(p.target) == network.Connected {
			return fmt.Errorf("the banned member is still connected")
		}
		return nil
	})
}

func TestAnotherPeerVersionIsToldWhichSideMustUpgrade(t *testing.T) {
	net := share(t, 1, "")
	p := newProber(t, newRogue(t).id, net.Peers[0])
	for version, says := range map[int]string{peerVersion - 1: "upgrade yours", peerVersion + 1: "older worldnode"} {
		if answer := p.ask(message{1: version, 2: 1}, message{}); !bytes.Contains(answer, []byte(says)) {
			t.Errorf("version %d was told %q", version, answer)
		}
	}
}

func TestAProofThatAdmitsABannedMemberIsJustRefused(t *testing.T) {
	net, room, _, leaks := secretRoom(t)
	member := joinRogue(t, net.Peers[0].Invite("read-only"))
	must(room.Ban(t.Context(), net.Peers[1].ID))
	banned := must(roles.ParseMember(net.Peers[1].ID))
	member.await("the ban", func() bool { return member.log.Members().Role(banned) == routes.None })
	log := member.Members()
	admit := must(member.id.SignEntry(log.Room, log.Heads, 0, roles.Change{Kind: roles.Admit, Member: banned, Invite: log.Invites[0].ID, Proof: make([]byte, 128)}, nil))

	answer := newProber(t, newRogue(t).id, net.Peers[0]).ask(message{1: peerVersion, 2: 1, 3: log.Room[:]}, message{1: [][]byte{admit.Raw}}, message{}, message{})
	if !bytes.Contains(answer, []byte("not accepted")) || len(leaks(answer)) > 0 {
		t.Errorf("the stranger was told %q", answer)
	}
}
