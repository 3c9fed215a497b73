package state

import (
	"encoding/binary"
	"math"
	"slices"
	"time"
)

// A value whose lifetime is over stays in its slot, and only reads as an erase. So expiry needs no write, and is
// undone if the clock turns out to have been wrong. A log is read as of one time, which each update moves to the
// room's clock. The update reports what that hides or shows, like any other change, from an index of values by their end.

const (
	// Never is later than the end of any lifetime.
	Never = math.MaxInt64
	// maxExpiring is about how many values expire in one update. The rest are left to the next.
	maxExpiring = 4096
)

// Expiry is where a log stands in the room's time, in Unix microseconds.
type Expiry struct {
	AsOf int64 // the time at which it is read
	Next int64 // no lifetime ends after AsOf and before this
}

// Attach is called before the log is shared. It gives the log the room's clock in place of the time of each update,
// and the number under which this run of the node counts its adds, which must differ from those of all other runs.
func (l *Log) Attach(run uint64, roomTime func() int64) Expiry {
	l.run, l.roomTime, l.expiry = run, roomTime, Expiry{AsOf: roomTime()}
	l.expiry.Next, l.unburied = l.firstEndAfter(l.expiry.AsOf), l.firstEndAfter(l.ground.Buried) <= l.expiry.AsOf
	return l.expiry
}

// firstEndAfter returns 0 if it cannot tell, and the first update then looks again.
func (l *Log) firstEndAfter(t int64) int64 {
	snap := l.db.Snapshot()
	defer snap.Release()
	next, prefix := int64(Never), l.space.key(tableExpiries)
	if snap.Scan(prefix, l.space.expiriesAfter(t), func(key, _ []byte) bool {
		next = int64(binary.BigEndian.Uint64(key[len(prefix):]))
		return false
	}) != nil {
		return 0
	}
	return next
}

func (k keyspace) expiryKey(expires int64, p place) []byte {
	return append(append(append(k.numbered(tableExpiries, uint64(expires)), byte(len(p.mapID))), p.mapID...), p.key...)
}

func (k keyspace) expiriesAfter(t int64) []byte {
	return k.numbered(tableExpiries, uint64(max(t, 0))+1)
}

// indexExpiry follows a change to a slot's winner.
func (u *Update) indexExpiry(p place, s *slot) {
	if s.expires == s.storedExpires {
		return
	}
	if s.storedExpires != 0 {
		u.put(u.log.space.expiryKey(s.storedExpires, p), nil)
	}
	if s.expires != 0 {
		u.put(u.log.space.expiryKey(s.expires, p), present)
	}
	if s.expires > u.expiry.AsOf {
		u.expiry.Next = min(u.expiry.Next, s.expires)
	}
}

// expire moves the update, which has changed nothing yet, to the room's time: forwards or back.
func (u *Update) expire(to int64) {
	from := u.expiry.AsOf
	if from <= to && to < u.expiry.Next {
		u.expiry.AsOf = to
		return
	}
	var changes []Change
	prefix, next, last := u.log.space.key(tableExpiries), int64(Never), int64(0)
	u.fail(u.base.kv.Scan(prefix, u.log.space.expiriesAfter(min(from, to)), func(key, _ []byte) bool {
		expires, rest := int64(binary.BigEndian.Uint64(key[len(prefix):])), key[len(prefix)+8:]
		if from < to && len(changes) >= maxExpiring && expires > last {
			to = last
		}
		if expires > to {
			next = min(next, expires)
		}
		if expires > max(from, to) {
			return false
		}
		p := placeAt(string(rest))
		s := u.slot(p)
		before := s.record(p.mapID, p.key)
		s.asOf = to
		changes, last = append(changes, Change{before, s.record(p.mapID, p.key)}), expires
		return true
	}))
	u.expiry = Expiry{to, next}
	if to < from && last != 0 { // it may have restated as erased a value that shows again
		u.log.compaction.restart()
	}
	u.report(slices.DeleteFunc(changes, func(c Change) bool { return !c.changed() }))
	if last != 0 {
		u.log.unburied = true
	}
}

// buryExpired is the chore that moves the slots of expired values out of the way of scans.
func buryExpired(u *Update) {
	var due []place
	prefix, last := u.log.space.key(tableExpiries), int64(0)
	u.log.unburied = false
	u.fail(u.base.kv.Scan(prefix, u.log.space.expiriesAfter(u.ground.Buried), func(key, _ []byte) bool {
		expires := int64(binary.BigEndian.Uint64(key[len(prefix):]))
		if expires > u.expiry.AsOf {
			return false
		}
		if u.log.unburied = len(due) >= sliceKeys && expires > last; !u.log.unburied {
			due, last = append(due, placeAt(string(key[len(prefix)+8:]))), expires
		}
		return !u.log.unburied
	}))
	for _, p := range due {
		u.reshape().Buried = last
		if s := u.slot(p); u.tableFor(&s) != s.table {
			u.putSlot(p, s)
		}
	}
}

// followSetBack has expired values taken out of their graves, if the clock has been put back by more than it ever wavers.
func (u *Update) followSetBack() {
	if u.expiry.AsOf < u.ground.Buried-time.Minute.Microseconds() {
		u.reshape().Buried = u.expiry.AsOf
		u.sweeper().start(true)
	}
}

// HasLifetimes reports whether any value has a lifetime that has yet to end.
func (s *Snapshot) HasLifetimes() (has bool, err error) {
	err = s.kv.Scan(s.space.key(tableExpiries), s.space.numbered(tableExpiries, uint64(max(s.asOf, 0))+1), func(_, _ []byte) bool {
		has = true
		return false
	})
	return has, err
}
