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

// retire moves a commit that was current, set aside or new to the end of the history. What a checkpoint
// has covered fills only half of that, or it would push out the overwritten values that undo needs.
func (u *Update) retire(scope string, id roles.ID) {
	size := recordCost(len(u.get(u.log.space.key(tableCommits, id[:]...))))
	u.meta.Size -= size
	if u.sweeping && int64(u.meta.HistorySize)+size > u.log.retention().Size/2 {
		u.dropped = append(u.dropped, dropped{scope, id})
		return
	}
	element := binary.BigEndian.AppendUint64(id[:], uint64(u.now.UnixMilli()))
	element = append(binary.BigEndian.AppendUint32(element, uint32(size)), scope...)
	u.put(u.log.space.numbered(tableHistory, u.meta.HistoryNext), element)
	u.meta.HistoryNext++
	u.meta.HistorySize += uint64(size)
}

// trimHistory deletes the oldest commits while the history is too large or too old.
func (u *Update) trimHistory() {
	for _, c := range u.dropped {
		u.deleteRetired(c.scope, c.id)
	}
	if u.log.rejudging.needsHistory() {
		return
	}
	limit := u.log.retention()
	cutoff := u.now.Add(-limit.Age).UnixMilli()
	budget := maxTrim + u.meta.HistoryNext - u.log.meta.HistoryNext
	for m := &u.meta; m.HistoryOldest < m.HistoryNext && budget > 0; budget-- {
		key := u.log.space.numbered(tableHistory, m.HistoryOldest)
		element := u.get(key)
		if len(element) < retiredHeadSize {
			u.fail(errDamaged)
			return
		}
		id, retired := roles.ID(element), int64(binary.BigEndian.Uint64(element[32:]))
		if m.HistorySize <= uint64(limit.Size) && retired >= cutoff || budget <= maxTrim && u.Overtime() {
			return
		}
		u.put(key, nil)
		m.HistoryOldest++
		m.HistorySize -= uint64(binary.BigEndian.Uint32(element[40:]))
		u.deleteRetired(string(element[retiredHeadSize:]), id)
	}
}

// deleteRetired deletes a commit, unless it has come back into use.
func (u *Update) deleteRetired(scope string, id roles.ID) {
	if _, current := u.current().refCount(scope, id); !current && !u.isAside(id) {
		u.put(u.log.space.key(tableCommits, id[:]...), nil)
	}
}
