// Package state is what a room holds: signed commits, the durable log that
// indexes them, and the realtime keys of the members who are online.
//
// The log is a state-based CRDT: a map of last-write-wins registers, one for each key of each
// game map (see slot), with counters laid over them (see tally). Its content is a function of the membership entries and commits that it
// holds, whatever order they came in, so members converge by exchanging what the other lacks.
// Span and Sum are the store's half of that exchange, which is range-based set reconciliation.
//
// A stored commit is in one of three states:
//
//   - current: a slot points at it, or a keep-list names it. Only these are reconciled.
//   - retired: valid but overwritten. It waits in a capped local history, for undo, and is then deleted.
//   - set aside: accepted once, and void under today's membership. It may become valid again.
//
// Rules take the time from their caller.
package state
