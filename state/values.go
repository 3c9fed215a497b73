package state

import "github.com/worldnode/worldnode/roles"

// valueFinder reads values out of stored commits. Neighbouring keys tend to
// share a commit, so it remembers the last few that it has decoded.
type valueFinder struct {
	load   func(roles.ID) (held, error)
	recent map[roles.ID]map[string][]byte
}

// in returns what a commit wrote to key.
func (f *valueFinder) in(id roles.ID, key string) ([]byte, error) {
	if f.recent[id] == nil {
		h, err := f.load(id)
		if err != nil {
			return nil, err
		}
		if f.recent == nil || len(f.recent) >= 16 {
			f.recent = map[roles.ID]map[string][]byte{}
		}
		f.recent[id] = make(map[string][]byte, len(h.body.Writes))
		for _, w := range h.body.Writes {
			f.recent[id][w.Key] = w.Value
		}
	}
	value, written := f.recent[id][key]
	if !written {
		return nil, errDamaged
	}
	return value, nil
}
