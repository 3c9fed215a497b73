// Package node embeds worldnode in a Go program.
//
// A [Node] is one identity and one data folder, and holds any number of rooms.
// A [Room] is one shared world. A [View] is one game's window: one room, one
// map, its watches and its realtime keys. All three are safe for concurrent use.
//
// This package checks arguments, waits, and converts results. What a room decides is
// in package engine, which a program has no need to import.
//
// Errors that a caller can act on match a [Reason] with errors.Is.
package node
