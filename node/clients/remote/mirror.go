package remote

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/state/value"
)

// mirror is what a node has said of the keys under a prefix, beneath the
// client's own writes that it has yet to answer. It does no I/O.
type mirror struct {
	prefix    string
	confirmed map[string]Entry
	overlay   map[string]*unanswered
	arriving  []Entry // the snapshot or the commit so far
	// owned holds the realtime keys that this client has written, which leave with its connection.
	owned map[string]change
}

func (m *mirror) get(key string) (Entry, bool) {
	e := m.confirmed[key]
	if own := m.overlay[key]; own != nil {
		e = own.Entry
	}
	return e, e.Value != nil
}

func (m *mirror) keys(prefix string) (keys []string) {
	for key := range m.confirmed {
		if m.overlay[key] == nil && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	for key, own := range m.overlay {
		if own.Value != nil && strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// edit runs change, and returns those of keys whose values it has changed, in that order.
func (m *mirror) edit(keys []string, change func()) (changes []Entry) {
	before := make(map[string]value.Value, len(keys))
	for _, key := range keys {
		e, _ := m.get(key)
		before[key] = e.Value
	}
	change()
	for _, key := range keys {
		was, first := before[key]
		if is, found := m.get(key); first && !bytes.Equal(was, is.Value) {
			is.Key, is.Erased = key, !found
			changes = append(changes, is)
		}
		delete(before, key)
	}
	return changes
}

func keysOf(entries []Entry) []string {
	keys := make([]string, len(entries))
	for i, e := range entries {
		keys[i] = e.Key
	}
	return keys
}

// changed takes a state.changed, and applies it once its commit is whole.
func (m *mirror) changed(c Changed) []Entry {
	if c.First {
		m.arriving = nil
	}
	m.arriving = append(m.arriving, c.Changes...)
	if c.Snapshot || c.More {
		return nil
	}
	expired := map[string]bool{}
	for _, e := range m.arriving {
		if e.Expired {
			expired[e.Key] = true
		}
	}
	changes := m.edit(keysOf(m.arriving), m.confirm)
	for i, e := range changes {
		changes[i].Expired = e.Erased && expired[e.Key]
	}
	return changes
}

// loaded replaces all that is confirmed with the snapshot that has come.
func (m *mirror) loaded() []Entry {
	keys := slices.AppendSeq(keysOf(m.arriving), maps.Keys(m.confirmed))
	slices.Sort(keys)
	return m.edit(keys, func() {
		clear(m.confirmed)
		m.confirm()
	})
}

func (m *mirror) confirm() {
	for _, e := range m.arriving {
		m.confirmed[e.Key] = e
		if e.Erased {
			delete(m.confirmed, e.Key)
		}
	}
	m.arriving = nil
}

// disown forgets the realtime keys that no longer have this client's value.
func (m *mirror) disown(changes []Entry) {
	for _, e := range changes {
		if !bytes.Equal(m.owned[e.Key].Value, e.Value) {
			delete(m.owned, e.Key)
		}
	}
}

func (m *mirror) write(changes []change) []Entry {
	return m.edit(keysOfChanges(changes), func() {
		for _, c := range changes {
			if !strings.HasPrefix(c.Key, m.prefix) {
				continue
			}
			if m.overlay[c.Key] == nil {
				m.overlay[c.Key] = &unanswered{Entry: m.confirmed[c.Key]}
			}
			m.overlay[c.Key].begin(c)
		}
	})
}

// answered takes the end of a write. By then the node has told of the change, so what shows through is the truth.
func (m *mirror) answered(changes []change, a answer) []Entry {
	return m.edit(keysOfChanges(changes), func() {
		for _, c := range changes {
			if own := m.overlay[c.Key]; own != nil && own.end(c, a) {
				delete(m.overlay, c.Key)
			}
			if a.Channel == "realtime" {
				m.owned[c.Key] = c
			}
			if now, mirrored := m.confirmed[c.Key]; !mirrored || !bytes.Equal(now.Value, m.owned[c.Key].Value) {
				delete(m.owned, c.Key)
			}
		}
	})
}
