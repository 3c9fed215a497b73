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
	owned map[string]value.Value
}

// unanswered is the latest of the writes to a key that are under way.
type unanswered struct {
	Entry
	writes int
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
	return m.edit(keysOf(m.arriving), m.confirm)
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
		if !bytes.Equal(m.owned[e.Key], e.Value) {
			delete(m.owned, e.Key)
		}
	}
}

func (m *mirror) write(entries []Entry) []Entry {
	return m.edit(keysOf(entries), func() {
		for _, e := range entries {
			if !strings.HasPrefix(e.Key, m.prefix) {
				continue
			}
			if m.overlay[e.Key] == nil {
				m.overlay[e.Key] = &unanswered{}
			}
			m.overlay[e.Key].Entry = e
			m.overlay[e.Key].writes++
		}
	})
}

// answered takes the end of a write, and its channel unless it was refused. By
// then the node has told of the change, so what shows through is the truth.
func (m *mirror) answered(entries []Entry, channel string) []Entry {
	return m.edit(keysOf(entries), func() {
		for _, e := range entries {
			if own := m.overlay[e.Key]; own != nil {
				own.writes--
				if own.writes == 0 {
					delete(m.overlay, e.Key)
				}
			}
			if channel == "realtime" {
				m.owned[e.Key] = e.Value
			}
			if now, mirrored := m.confirmed[e.Key]; !mirrored || !bytes.Equal(now.Value, m.owned[e.Key]) {
				delete(m.owned, e.Key)
			}
		}
	})
}
