package state

import (
	"errors"

	"github.com/worldnode/worldnode/roles"
)

// Refused is a write that was accepted and has since been set aside.
type Refused struct {
	Record
	Commit roles.ID
	Why    error
}

// TakeUntold returns this member's set-aside writes that no earlier call has
// returned, up to about limit of them.
func (u *Update) TakeUntold(limit int) (untold []Refused) {
	u.settle()
	u.fail(u.base.kv.Scan(u.log.space.key(tableUntold), nil, func(key, _ []byte) bool {
		id := idAtEnd(key)
		if u.get(key) == nil {
			return true
		}
		u.put(key, nil)
		h, err := decodeHeld(id, u.get(u.log.space.key(tableCommits, id[:]...)))
		if err != nil {
			u.fail(err)
			return false
		}
		why := u.judge(h.Commit)
		if !errors.Is(why, errTooFarAhead) {
			why = roles.Forbidden.Errorf("the write was set aside: it was made under a right that had been taken away (%w)", why)
		}
		for _, w := range h.body.Writes {
			if !u.slot(h.mapOf(w), w.Key).supersedes(h.body.Writer, w.Version) {
				untold = append(untold, Refused{h.record(w), id, why})
			}
		}
		return len(untold) < limit
	}))
	return untold
}

// supersedes reports whether the writer has a valid write at least as new.
func (s slot) supersedes(writer roles.Member, version Version) bool {
	at := s.stakeOf(writer)
	return at >= 0 && s.stakes[at].version >= version
}
