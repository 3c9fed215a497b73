// Package node embeds worldnode in a Go program.
//
// A [Node] is one identity and one data folder, and holds any number of rooms.
// A [Room] is one shared world. A [View] is one game's window: one room, one
// map, its watches and its realtime keys. All three are safe for concurrent use.
//
// A write takes one path: view, route, gate, then gossip if it is realtime, or
// the log and then gossip if it is durable. On the other node it passes the
// gate again, and goes to the log and to the views.
//
// Errors that a caller can act on match a [Reason] with errors.Is.
package node
