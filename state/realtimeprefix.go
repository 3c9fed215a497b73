package state

import (
	"strings"
	"time"

	"github.com/worldnode/worldnode/roles"
)

// Under returns the realtime values of a scope whose keys start with prefix, in order.
func (rt *Realtime) Under(scope, prefix string) (values []Record) {
	if s := rt.scopes[scope]; s != nil {
		s.cells.Ascend(prefix, func(key string, c cell) bool {
			under := strings.HasPrefix(key, prefix)
			if w := c.winner(); under && w.value != nil {
				values = append(values, w.record(scope, key))
			}
			return under
		})
	}
	return values
}

// EraseAll is Set for erases of keys that Under has just returned. It makes all of them or none:
// the erase of another member's value counts as one of this member's keys while it lingers.
func (rt *Realtime) EraseAll(now time.Time, erases []RealtimeWrite) error {
	grown, total := map[string]usage{}, rt.totals[rt.self]
	var ofGuest usage
	for _, w := range erases {
		s := rt.scopes[w.Map]
		c, _ := s.cells.Get(w.Key)
		if w.Guest != (roles.Member{}) {
			if ofGuest = ofGuest.plus(rt.guestGrowth(w.Guest, c, w.Key, nil)); !rt.guests[w.Guest].plus(ofGuest).within(guestQuota) {
				return errGuestFull
			}
		}
		if _, own := c.of(rt.self); own {
			continue
		}
		more := usage{1, len(w.Key)}
		grown[w.Map], total = grown[w.Map].plus(more), total.plus(more)
		if q := quotaFor(w.Guest); !s.usage[rt.self].plus(grown[w.Map]).within(q.scope) || !total.within(q.total) {
			return errTooManyErases
		}
	}
	for _, w := range erases {
		if err := rt.Set(now, w); err != nil {
			return err
		}
	}
	return nil
}

var errTooManyErases = roles.TooLarge.Errorf("the prefix has more realtime keys than the %d that this node can erase in one map within %v; erase longer prefixes in turn",
	maxRealtimeKeys, lingering)
