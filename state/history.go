package state

import (
	"encoding/binary"

	"github.com/worldnode/worldnode/roles"
)

// The history is a queue of the commits that are no longer current. An element
// is the commit's ID, when it was retired in Unix milliseconds, its size and
// its scope. A commit can come back into use while its element waits.
const retiredHeadSize = 32 + 8 + 4

// maxTrim bounds the work that trimming adds to one update, beyond making room
// for what that update retires.
const maxTrim = 1024

// dropped is a commit that skips the history.
type dropped struct {
	scope string
	id    roles.ID
}

// history keeps the commits that are no longer current, within the room's retention.
type history struct{ *Update }

func (u *Update) history() history { return history{u} }

// retire moves a commit that was current, set aside or new to the end of the history. What a checkpoint
// has covered fills only half of that, or it would push out the overwritten values that undo needs.
func (h history) retire(scope string, id roles.ID) {
	size := recordCost(len(h.get(h.log.space.key(tableCommits, id[:]...))))
	h.meta.Size -= size
	if h.sweeping && int64(h.meta.HistorySize)+size > h.log.retention().Size/2 {
		h.dropped = append(h.dropped, dropped{scope, id})
		return
	}
	element := binary.BigEndian.AppendUint64(id[:], uint64(h.now.UnixMilli()))
	element = append(binary.BigEndian.AppendUint32(element, uint32(size)), scope...)
	h.put(h.log.space.numbered(tableHistory, h.meta.HistoryNext), element)
	h.meta.HistoryNext++
	h.meta.HistorySize += uint64(size)
}

// trim deletes the oldest commits while the history is too large or too old.
func (h history) trim() {
	for _, c := range h.dropped {
		h.deleteRetired(c.scope, c.id)
	}
	if h.log.rejudging.needsHistory() {
		return
	}
	limit := h.log.retention()
	cutoff := h.now.Add(-limit.Age).UnixMilli()
	budget := maxTrim + h.meta.HistoryNext - h.log.meta.HistoryNext
	for m := &h.meta; m.HistoryOldest < m.HistoryNext && budget > 0; budget-- {
		key := h.log.space.numbered(tableHistory, m.HistoryOldest)
		element := h.get(key)
		if len(element) < retiredHeadSize {
			h.fail(errDamaged)
			return
		}
		id, retired := roles.ID(element), int64(binary.BigEndian.Uint64(element[32:]))
		if m.HistorySize <= uint64(limit.Size) && retired >= cutoff || budget <= maxTrim && h.Overtime() {
			return
		}
		h.put(key, nil)
		m.HistoryOldest++
		m.HistorySize -= uint64(binary.BigEndian.Uint32(element[40:]))
		h.deleteRetired(string(element[retiredHeadSize:]), id)
	}
}

// deleteRetired deletes a commit, unless it has come back into use.
func (h history) deleteRetired(scope string, id roles.ID) {
	if _, current := h.current().refCount(scope, id); !current && !h.isAside(id) {
		h.put(h.log.space.key(tableCommits, id[:]...), nil)
	}
}
