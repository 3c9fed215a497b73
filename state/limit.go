package state

import (
	"errors"

	"github.com/worldnode/worldnode/roles"
)

// ErrRoomFull means that a room is at the cap that this node has set on its disk use.
var ErrRoomFull = errors.New("the room is full")

// Limit caps the bytes of one room on one node. The zero Limit is no cap.
//
// The history gets at most an eighth, and blobs leave an eighth for keys. Erases
// and overwrites that are no larger have a margin above the cap, and membership
// entries are always taken, so that a full room can be cleaned.
type Limit struct {
	Bytes int64
	// Blobs returns the bytes that the room keeps outside its log.
	Blobs func() int64
}

func (l Limit) full(used int64) error {
	return roles.DiskFull.Errorf("%w: it has %.1f MiB on this node, whose limit is %.1f MiB; erase keys or links to blobs, or raise --room-limit",
		ErrRoomFull, mib(used), mib(l.Bytes))
}

func (l Limit) ceiling() int64 { return l.Bytes + max(l.Bytes/4, 1<<20) }

// SetLimit is called before the log is shared.
func (l *Log) SetLimit(limit Limit) { l.limit = limit }

// Size returns the bytes of the room's commits and index. Any goroutine may call it.
func (l *Log) Size() int64 { return l.size.Load() }

// FitsBlob returns roles.DiskFull unless more bytes fit of a blob that had some. Any goroutine may call it.
func (l *Log) FitsBlob(had, more int64) error {
	if l.limit.Bytes == 0 {
		return nil
	}
	used, most := l.Size()+l.limit.Blobs(), l.limit.Bytes-l.limit.Bytes/8
	switch {
	case used+more <= most:
		return nil
	case had+more > most || used-had < most/100: // erasing would hardly help
		return roles.DiskFull.Errorf("the blob is too large for the room: blobs may fill %.1f MiB of its limit of %.1f MiB on this node; use a smaller one, or raise --room-limit",
			mib(most), mib(l.limit.Bytes))
	}
	return roles.DiskFull.Errorf("%w for this blob: it has %.1f MiB on this node, and blobs may fill %.1f MiB of its limit of %.1f MiB; erase keys or links to blobs, or raise --room-limit",
		ErrRoomFull, mib(used-had), mib(most), mib(l.limit.Bytes))
}

func mib(bytes int64) float64 { return float64(bytes) / (1 << 20) }

func (l *Log) retention() Retention {
	r := l.store.opts.History
	if l.limit.Bytes > 0 {
		r.Size = min(r.Size, l.limit.Bytes/8)
	}
	return r
}

// fits returns roles.DiskFull unless the disk and the cap allow n writes, which write gives by their position.
func (u *Update) fits(n int, write func(i int) (mapID, key string, value []byte)) error {
	limit := u.log.limit
	if err := u.writable(); err != nil || limit.Bytes == 0 {
		if !errors.Is(err, roles.DiskFull) {
			u.fail(err)
		}
		return err
	}
	// The history is trimmed only at the end of the update.
	used := u.meta.Size + u.reserved + min(int64(u.meta.HistorySize), u.log.retention().Size) + limit.Blobs()
	if u.draft != nil {
		used += writesCost(len(u.draft.writes), u.draft.size)
	}
	size := 0
	for i := range n {
		_, key, value := write(i)
		size += len(key) + len(value)
	}
	after := used + writesCost(n, size)
	if after <= limit.Bytes {
		return nil
	}
	growth, onlyErases := 0, true
	for i := range n {
		mapID, key, value := write(i)
		s := u.slot(place{mapID, key})
		old := s.winner().value
		if s.isCounter() {
			old = s.record(mapID, key).Value
		}
		growth, onlyErases = growth+len(value)-len(old), onlyErases && value == nil && old != nil
	}
	if onlyErases || growth <= 0 && after <= limit.ceiling() {
		return nil
	}
	return limit.full(used)
}

// writesCost is about what writes add: each is in a commit and in a slot.
func writesCost(writes, size int) int64 {
	return int64(2*size + writes*(slotHeadSize+writerVersionSize+2*recordOverhead))
}

// cost is what a commit adds to meta.Size, or to the history's.
func (c *Commit) cost() int64 { return recordCost(heldHeadSize + len(c.raw)) }

func recordCost(size int) int64 { return int64(size + 2*retiredHeadSize) }

func slotCost(key string, size int) int64 {
	if size == 0 {
		return 0
	}
	return int64(len(key) + size + recordOverhead)
}
