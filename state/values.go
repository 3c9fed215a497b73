package state

import "github.com/worldnode/worldnode/roles"

// maxDecoded bounds the commits whose sets an update remembers.
const maxDecoded = 16

// winningIn reads what a stored commit set a key to. Neighbouring keys tend to
// share a commit, so it remembers the last few that it has decoded.
func (u *Update) winningIn(id roles.ID, p place) winning {
	if u.decoded[id] == nil {
		h, err := u.held(id)
		if err != nil {
			u.fail(err)
			return winning{}
		}
		if u.decoded == nil || len(u.decoded) >= maxDecoded {
			u.decoded = map[roles.ID]map[place]winning{}
		}
		u.decoded[id] = make(map[place]winning, len(h.body.Writes))
		for _, w := range h.body.Writes {
			u.decoded[id][h.body.placeOf(w)] = w.winning()
		}
	}
	w, written := u.decoded[id][p]
	if !written {
		u.fail(errDamaged)
	}
	return w
}
