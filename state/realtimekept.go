package state

import (
	"time"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/state/value"
)

// KeptKey is the value of a kept realtime key, as a host stores it from one run to the next.
type KeptKey struct {
	_        struct{} `cbor:",toarray"`
	Map, Key string
	Value    []byte
	Version  Version
}

// KeptKeys returns what lists the kept keys as they are now, whoever holds them. That may be called later, on any goroutine.
func (rt *Realtime) KeptKeys() func() []KeptKey {
	scopes := rt.sortedScopes()
	copies := make([]*btree.Map[string, cell], len(scopes))
	for i, s := range scopes {
		copies[i] = s.cells.Copy()
	}
	return func() (kept []KeptKey) {
		for i, cells := range copies {
			cells.Scan(func(key string, c cell) bool {
				if w := c.winner(); w.kept && w.value != nil {
					kept = append(kept, KeptKey{Map: scopes[i].name, Key: key, Value: w.value, Version: w.version})
				}
				return true
			})
		}
		return kept
	}
}

// Restore takes up the kept keys of an earlier run, as an heir does, in scopes that are open. It leaves out a scope in which another
// member holds any: play has gone on there, and a key that it lacks has been erased since. Versions stay, so any later write wins.
func (rt *Realtime) Restore(now time.Time, kept []KeptKey) {
	abandoned := map[string]bool{}
	for name := range rt.scopes {
		abandoned[name] = !rt.Keeps(name)
	}
	for _, k := range kept {
		if s := rt.scopes[k.Map]; abandoned[k.Map] && rt.allows(now, rt.self, k.Map, k.Key, k.Version) {
			old, _ := s.cells.Get(k.Key)
			rt.replace(s, k.Key, old, rt.adopt(s, k.Key, old, realtimeEntry{version: k.Version, value: value.Value(k.Value)}))
		}
	}
}
