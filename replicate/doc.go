// Package replicate is everything between peers: the libp2p host, admission,
// gossip, heartbeats, reconciliation, letters and the exchange of blobs.
//
// A Network serves any number of rooms, each through a Mesh. Nothing of a room
// is sent to a peer, or taken from it, except over a link, and a link exists
// only while the room's membership says that the peer is a member.
//
// Pull and Answer, the two sides of reconciliation, do no I/O. Nor does
// package election, whose stances a Mesh carries.
package replicate
