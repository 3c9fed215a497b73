package sim

// Tally counts what happened in a history.
type Tally map[Feature]int

// Feature is something that makes a history worth running.
type Feature string

// The features. Those about the outcome are counted once it has healed.
const (
	Entries        Feature = "entries"
	Commits        Feature = "commits"
	VoidEntries    Feature = "void entries"
	RefusedEntries Feature = "forged entries that all refused"
	RefusedCommits Feature = "forged commits that all refused"
	SetAside       Feature = "commits set aside on a node"
	CameBack       Feature = "set-aside commits that came back on a node"
	Saved          Feature = "commits saved by a keep-list"
	Forgotten      Feature = "commits deleted from a tiny history"
	SplitSpans     Feature = "requests to split a span"
)

// Where the rules give less than a strict reading of the promises. These are
// counted and do not fail a history; limits_test.go shows each.
const (
	// KeptByBystander is a commit that no remover had seen, kept by a concurrent
	// entry that left its right alone.
	KeptByBystander Feature = "commits kept only by an honest entry that removed nothing"
	// KeptByAccomplice is the same, where that entry was backdated or forged.
	KeptByAccomplice Feature = "commits kept only by a forged entry that removed nothing"
	// KeptOnVoidGrant is a commit made under a right that has turned void, kept
	// by an entry whose signer did not know that yet.
	KeptOnVoidGrant Feature = "commits kept though their right was void"
	// ShieldedByVoidRank is an entry that a concurrent removal does not void,
	// because of a rank that its signer had from a void entry.
	ShieldedByVoidRank Feature = "entries shielded by a void rank"
)

func (w *world) tallyOutcome() {
	o := w.outcome()
	all := w.held(w.nodes[0])
	w.Tally[Entries], w.Tally[Commits] = len(w.model), len(w.commits)
	w.Tally[VoidEntries], w.Tally[RefusedEntries] = len(w.model.in(all&^o.live)), len(w.entries)-len(w.model)
	for _, c := range w.commits {
		if o.current[c] && !w.model.unopposed(c, all, all&^o.live) {
			w.Tally[Saved]++
		}
		if c.forged && !o.held[c] && !c.writer.accepted[c] {
			w.Tally[RefusedCommits]++
		}
	}
}
