// Package replicate is everything between peers. A [Network] is a node's libp2p host,
// and serves any number of rooms, each through a [Mesh]. Nothing of a room is sent to
// a peer, or taken from it, except over a link, and a link exists only while the
// room's membership says that the peer is a member.
//
// A Mesh only joins up its protocols. Each is a package under internal, with its own
// state for the room and for each link, and each sees the room through one of [Handlers]:
//
//	session      handshake, heartbeats, redialling and standby
//	gossip       realtime frames and new commits, sent to whoever follows their scope
//	antientropy  pulls of whatever gossip has missed
//	calls        RPCs and election states
//	blobs        large values, piece by piece
//	relay        relay reservations, and the upgrade to a direct connection
//
// They share internal/link, internal/wire and internal/contacts. The rules that do no I/O, and
// that the simulator therefore runs, are in the packages reconcile, election, causal and rpc.
package replicate
