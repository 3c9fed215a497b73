// Package reconcile finds and fetches the durable state that one peer holds and this
// node lacks. That is anti-entropy: it repairs whatever gossip has lost, and it is also
// how a newcomer gets a room. The package does no I/O.
//
// The algorithm is range-based set reconciliation. A scope's commits are a set, ordered by
// their ids, which are hashes. A range, here a [state.Span], is the ids that share a prefix,
// and its [Summary] is their count and fingerprint. A range whose summaries agree is done.
// One that differs is split into 16, until it is small enough to list, or this node has none
// of it and takes it all. So a pull costs in proportion to the difference, not to the room.
//
//	[Pull]                        [Answer], all from one snapshot
//	Entries{Have}       --->      the membership entries that do not lead to Have
//	Scopes              --->      a summary of each scope
//	  then, for each scope that differs:
//	Split{ranges}       --->      the summaries of their 16 parts
//	List{small ranges}  --->      the ids in them
//	Fetch{missing ids}  --->      those commits
//	Stream{ranges}      --->      every commit in them
//	  and, for each checkpoint that this node lacks:
//	Pages{ids}          --->      its manifest, and then the pages that are missing
//
// Membership comes first, because a commit is judged by the entries before it. A pull goes
// one way: the peer makes its own. [Schedule] decides from the peer's heartbeats when one is due.
package reconcile
