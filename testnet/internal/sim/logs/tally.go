package logs

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/testnet/internal/sim"
)

// The features. Those about the outcome are counted once it has healed.
const (
	Entries         sim.Feature = "entries"
	Commits         sim.Feature = "commits"
	VoidEntries     sim.Feature = "void entries"
	RefusedEntries  sim.Feature = "forged entries that all refused"
	RefusedCommits  sim.Feature = "forged commits that all refused"
	SetAside        sim.Feature = "commits set aside on a node"
	CameBack        sim.Feature = "set-aside commits that came back on a node"
	Saved           sim.Feature = "commits saved by a keep-list"
	Forgotten       sim.Feature = "commits deleted from a tiny history"
	Transfers       sim.Feature = "transfers"
	SecondTransfers sim.Feature = "transfers that lost to another by the same owner"
	LateEntries     sim.Feature = "entries that an ex-owner backdated"
	Replacements    sim.Feature = "replaced members"
	SplitSpans      sim.Feature = "requests to split a span"
)

// Where the rules give less than a strict reading of the promises. These are
// counted and do not fail a history; limits_test.go shows each.
const (
	// KeptByBystander is a commit that no remover had seen, kept by a concurrent
	// entry that left its right alone.
	KeptByBystander sim.Feature = "commits kept only by an honest entry that removed nothing"
	// KeptByAccomplice is the same, where that entry was backdated or forged.
	KeptByAccomplice sim.Feature = "commits kept only by a forged entry that removed nothing"
	// KeptOnVoidGrant is a commit made under a right that has turned void, kept
	// by an entry whose signer did not know that yet.
	KeptOnVoidGrant sim.Feature = "commits kept though their right was void"
	// ShieldedByVoidRank is an entry that a concurrent removal does not void,
	// because of a rank that its signer had from a void entry.
	ShieldedByVoidRank sim.Feature = "entries shielded by a void rank"
)

func (k checker) tallyOutcome() {
	o := k.outcome()
	all := k.held(k.replicas[0])
	k.Tally[Entries], k.Tally[Commits] = len(k.model), len(k.commits)
	k.Tally[VoidEntries], k.Tally[RefusedEntries] = len(k.model.in(all&^o.live)), len(k.entries)-len(k.model)
	for _, e := range k.model.asOf(all) {
		switch {
		case e.late:
			k.Tally[LateEntries]++
		case e.Kind == roles.Replace:
			k.Tally[Replacements]++
		case e.Kind == roles.Transfer && e == slices.MaxFunc(k.model.heirs(all, e.title), stronger):
			k.Tally[Transfers]++
		case e.Kind == roles.Transfer:
			k.Tally[SecondTransfers]++
		}
	}
	for _, c := range k.commits {
		if o.current[c] && !k.model.unopposed(c, all, all&^o.live) {
			k.Tally[Saved]++
		}
		if c.forged && !o.held[c] && !c.writer.accepted[c] {
			k.Tally[RefusedCommits]++
		}
	}
}
