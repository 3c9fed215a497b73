package reconcile

import (
	"slices"
	"testing"

	"github.com/worldnode/worldnode/state"
)

func TestWhenHeartbeatsCallForAPull(t *testing.T) {
	mine := Heartbeat{Digest: state.Fingerprint{1}, CaughtUp: true}
	for name, c := range map[string]struct {
		digests []byte
		pullsAt []int
	}{
		"equal":                          {[]byte{1, 1, 1}, nil},
		"different on connecting":        {[]byte{2}, []int{0}},
		"gossip that was on its way":     {[]byte{1, 2, 1, 3, 1}, nil},
		"a difference that stays":        {[]byte{1, 2, 2, 2, 2, 2, 2, 2}, []int{2}},
		"a peer that never stops":        {[]byte{1, 2, 3, 4, 5, 6, 7, 8, 9}, []int{4, 8}},
		"a difference that never closes": {slices.Repeat([]byte{2}, staleBeats+1), []int{0, staleBeats}},
	} {
		var g Schedule
		var pullsAt []int
		for i, digest := range c.digests {
			if g.Observe(Heartbeat{Digest: state.Fingerprint{digest}, CaughtUp: true}, mine); g.Due() {
				pullsAt, g.pulled = append(pullsAt, i), g.Begin(mine)
			}
		}
		if !slices.Equal(pullsAt, c.pullsAt) {
			t.Errorf("%s: pulled at %v, want %v", name, pullsAt, c.pullsAt)
		}
	}
}

func TestAPullThatWasPutOffIsDueOnceThereIsSpace(t *testing.T) {
	theirs := Heartbeat{Digest: state.Fingerprint{2}, CaughtUp: true}
	mine := Heartbeat{Digest: state.Fingerprint{1}, CaughtUp: true, Gaps: []Gap{{Gap: state.Gap{Cause: state.NoSpace}}}}
	var g Schedule
	g.Observe(theirs, mine)
	g.Begin(mine)
	g.Rest(10)
	if g.Observe(theirs, mine); g.Due() {
		t.Error("it does not rest")
	}
	mine.Gaps[0].Cause = state.Awaited
	if g.Observe(theirs, mine); !g.Due() {
		t.Error("it rests although there is space")
	}
}

func TestAPeerThatHasYetToSweepIsLeftAloneWhileItsDigestMoves(t *testing.T) {
	mine := Heartbeat{Digest: state.Fingerprint{1}, CaughtUp: true, Checkpoints: 2}
	for _, c := range []struct{ moving, pullAt int }{
		{1, sweepBeats + 1},
		{300, 300 + sweepBeats},
		{2 * longSweepBeats, longSweepBeats},
	} {
		var g Schedule
		beats := 0
		for !g.Due() && beats < 2*longSweepBeats {
			beats++
			step := min(beats, c.moving)
			g.Observe(Heartbeat{Digest: state.Fingerprint{2, byte(step >> 8), byte(step)}, CaughtUp: true, Checkpoints: 1}, mine)
		}
		if beats != c.pullAt {
			t.Errorf("a digest that moves for %d heartbeats is pulled from after %d, want %d", c.moving, beats, c.pullAt)
		}
	}
}
