// Package roles decides who may do what in a room: identities, the signed
// membership log, invites, and the one gate that every write passes.
//
// The membership log is a CRDT: a hash DAG of signed entries, each of which names the heads that
// its signer had seen. Every answer is a function of the set of entries held, never of the order
// they arrived in. Two entries are concurrent if neither is in the other's past. If one of them takes
// away the right that the other used, the removal wins and the other is void (void.go).
// Who owns the room is settled before that, by the transfers alone (reign.go).
//
// Commits are judged the same way (judge.go). A ban would void every commit of its member's, since
// none of them has seen it. So the ban carries a keep-list of those that its signer held, which stay valid.
//
// The package does no I/O, and takes time and randomness from its caller.
package roles
