package reconcile

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// MaxPeerScopes bounds the maps that one member can say that it is in.
const MaxPeerScopes = 2048

// Heartbeat is what a member tells each peer of its state, twice a second.
type Heartbeat struct {
	Digest   state.Fingerprint `cbor:"1,keyasint,omitzero"`
	Entries  state.Fingerprint `cbor:"2,keyasint,omitzero"`
	Scopes   map[string]uint64 `cbor:"3,keyasint,omitempty"` // state.Realtime.Positions
	CaughtUp bool              `cbor:"4,keyasint,omitempty"`
	// Fresh means that the sender has only just learned that we listen, so what
	// we lack is not on its way.
	Fresh bool `cbor:"5,keyasint,omitempty"`
	// Checkpoints orders members by how much they have dropped for checkpoints: it is twice the number
	// that the sender has taken in, and one less while it still has commits that the last one covers.
	Checkpoints int `cbor:"6,keyasint,omitempty"`
	// Clock is the sender's own, in Unix seconds. It travels beside the heartbeat.
	Clock int64 `cbor:"-"`

	outdated bool // it knows of a checkpoint that it lacks

	Gaps []Gap `cbor:"8,keyasint,omitempty"` // the most serious first
}

// Describe fills in what a heartbeat says of its sender's log.
func (b *Heartbeat) Describe(snap *state.Snapshot, now time.Time) {
	b.Digest, b.Entries, b.Clock = snap.Digest(), snap.Entries().Fingerprint(), now.Unix()
	b.Checkpoints, b.outdated = 2*snap.Covered(), snap.Outdated()
	if snap.Sweeping() {
		b.Checkpoints--
	}
}

// Since returns the heartbeat without the large fields that are as in the last one on its link. A room of 64 has 126 heartbeats a second for each member.
func (b Heartbeat) Since(last Heartbeat) Heartbeat {
	if b.Digest == last.Digest {
		b.Digest = state.Fingerprint{}
	}
	if b.Entries == last.Entries {
		b.Entries = state.Fingerprint{}
	}
	if maps.Equal(b.Scopes, last.Scopes) {
		b.Scopes = nil
	}
	return b
}

// Over undoes Since.
func (b Heartbeat) Over(last Heartbeat) Heartbeat {
	b.Digest, b.Entries = cmp.Or(b.Digest, last.Digest), cmp.Or(b.Entries, last.Entries)
	if b.Scopes == nil {
		b.Scopes = last.Scopes
	}
	return b
}

// MaxGaps bounds the gaps in a heartbeat.
const MaxGaps = 8

// Gap is a write that a member knows itself to lack.
type Gap struct {
	_ struct{} `cbor:",toarray"`
	state.Gap
	Heard bool // from another member, which has deferred it
}

// Blocks reports whether the member has no space for the write. A quota keeps nobody
// out of a room, or any member could do that by going over it.
func (g Gap) Blocks() bool { return g.Cause == state.NoSpace && !g.Heard }

// Whole reports whether a first sync can end with what the member holds.
func (b *Heartbeat) Whole() bool { return b.CaughtUp && !slices.ContainsFunc(b.Gaps, Gap.Blocks) }

// awaited counts the gaps whose commits the member has deferred, and would take now.
func (b *Heartbeat) awaited() (n int) {
	for _, g := range b.Gaps {
		if g.Cause == state.Awaited && !g.Heard {
			n++
		}
	}
	return n
}

// Check refuses a heartbeat that is past a limit.
func (b *Heartbeat) Check() error {
	for scope := range b.Scopes {
		if len(b.Scopes) > MaxPeerScopes || len(scope) > roles.MaxMapSize {
			return roles.TooLarge.Errorf("the peer is in more than %d maps, or in one whose id is too long", MaxPeerScopes)
		}
	}
	if len(b.Gaps) > MaxGaps {
		return roles.TooLarge.Errorf("the peer names more than %d writes that it lacks", MaxGaps)
	}
	for _, g := range b.Gaps {
		if err := g.Check(); err != nil {
			return err
		}
	}
	return nil
}
