package sim

import (
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/state"
)

// Pull is a reconciliation between two nodes of type N. Other events may happen between its rounds.
type Pull[N any] struct {
	*reconcile.Pull
	To, From        N
	Theirs          *state.Snapshot // in memory, so it needs no releasing
	Rounds, Records int
}

// Pulls runs the reconciliations of a history that has no clock for its network.
type Pulls[N any] struct {
	History *History
	// Round plays one request and its reply, and returns false if none was left.
	Round    func(*Pull[N]) bool
	underWay []*Pull[N]
}

// Start takes a pull to its end, or only through its first round.
func (ps *Pulls[N]) Start(p *Pull[N]) {
	if ps.History.Chance(50) {
		ps.Finish(p)
	} else {
		ps.Add(p)
		ps.Round(p)
	}
}

// Add leaves a pull for Resume.
func (ps *Pulls[N]) Add(p *Pull[N]) { ps.underWay = append(ps.underWay, p) }

// Resume takes some pull a little further, or abandons it.
func (ps *Pulls[N]) Resume() {
	if len(ps.underWay) == 0 {
		return
	}
	p := Pick(ps.History.Random, ps.underWay...)
	if ps.History.Chance(10) || !ps.Round(p) || !ps.Round(p) {
		ps.Drop(func(other *Pull[N]) bool { return other == p })
	}
}

// Drop abandons some of the pulls that are under way.
func (ps *Pulls[N]) Drop(which func(*Pull[N]) bool) {
	ps.underWay = slices.DeleteFunc(ps.underWay, which)
}

// Finish plays all of a pull's rounds, and returns it.
func (ps *Pulls[N]) Finish(p *Pull[N]) *Pull[N] {
	for ps.Round(p) {
		if p.Rounds > 100 {
			Failf("reconciliation falls silent", "%v's pull from %v does not end", p.To, p.From)
		}
	}
	return p
}

// OverWire returns a message after it has passed through its CBOR.
func OverWire[T any](sent T) (arrived T) {
	Must(0, cbor.Unmarshal(Must(cbor.Marshal(sent)), &arrived))
	return arrived
}
