// Package roles decides who may do what in a room: identities, the signed
// membership log, invites, and the one gate that every write passes.
//
// It does no I/O and takes time and randomness from its caller. Every answer
// is a function of the set of entries held, never of the order they arrived in.
package roles
