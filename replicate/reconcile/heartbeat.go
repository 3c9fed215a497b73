package reconcile

import (
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
)

// MaxPeerScopes bounds the maps that one member can say that it is in.
const MaxPeerScopes = 2048

// Heartbeat is what a member tells each peer of its state, twice a second.
type Heartbeat struct {
	Digest   state.Fingerprint `cbor:"1,keyasint"`
	Entries  state.Fingerprint `cbor:"2,keyasint"`
	Scopes   map[string]uint64 `cbor:"3,keyasint"` // state.Realtime.Positions
	CaughtUp bool              `cbor:"4,keyasint,omitempty"`
	// Fresh means that the sender has only just learned that we listen, so what
	// we lack is not on its way.
	Fresh bool `cbor:"5,keyasint,omitempty"`
}

// Check refuses a heartbeat that is past a limit.
func (b *Heartbeat) Check() error {
	for scope := range b.Scopes {
		if len(b.Scopes) > MaxPeerScopes || len(scope) > roles.MaxMapSize {
			return roles.TooLarge.Errorf("the peer is in more than %d maps, or in one whose id is too long", MaxPeerScopes)
		}
	}
	return nil
}
