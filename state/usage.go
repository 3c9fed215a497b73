package state

import (
	"errors"
	"slices"
	"sync"

	"github.com/worldnode/worldnode/roles"
)

// This file counts what each member stores in a log.
//
// A commit is charged to its writer for as long as a slot points at it. The charge is in the commit's record among the current
// ones, so it is given back without reading the commit, and a record that has none shows that it has yet to be counted. What
// a member cannot get rid of is not charged: the history has a cap of its own, and only a mod can have a commit kept or set aside.

// writeCharge is about what the index takes for one write, beside its key.
const writeCharge = slotHeadSize + writerVersionSize + 2*recordOverhead

// prefixCharge is added for each prefix that a commit erases. Every node holds those in memory, which is scarcer than disk.
const prefixCharge = 4 << 10

func (c *Commit) charge() int64 {
	charge := c.cost()
	if c.ErasesPrefix() {
		charge += int64(len(c.body.Writes)) * prefixCharge
	}
	for _, w := range c.body.Writes {
		charge += int64(len(w.Key) + writeCharge)
	}
	return charge
}

// usualHead is about what a commit has beside its writes.
const usualHead = 192

// chargeFor estimates the charge of a commit that has not been signed.
func chargeFor(writes, size int) int64 {
	return recordCost(heldHeadSize + usualHead + size + writes*(maxFraming+writeCharge))
}

// account is the stored record of one member.
type account struct {
	Charged int64
	// Hidden is the bytes of the member's values in the checkpoint Under that have been overwritten or
	// erased since. They are on the disk until the next compaction, which is the owner's business.
	Hidden int64
	Under  uint64
}

// accounts is the members' records as of the last update. Only the log's goroutine changes it, so that one reads it without the lock.
type accounts struct {
	mu       sync.Mutex
	members  map[roles.Member]account
	charged  int64 // their sum
	restated restatement
	// uncounted is the key of the first current commit that may have no charge, or nil.
	uncounted []byte
}

// restatement is what the checkpoints in use hold of each member.
type restatement struct {
	epoch    uint64
	mark     uint64 // of the checkpoints' IDs
	bytes    map[roles.Member]int64
	total    int64
	sweeping bool // so the commits that they cover may still be charged
}

func (r *restatement) follow(g *ground) {
	if r.sweeping = g.Sweep.Stage != 0; r.bytes != nil && r.epoch == g.Epoch {
		return
	}
	*r = restatement{epoch: g.Epoch, bytes: map[roles.Member]int64{}, sweeping: r.sweeping}
	for _, l := range g.layers {
		r.mark += markOf(l.ID)
		for _, w := range l.Writers {
			r.bytes[w.Member], r.total = max(r.bytes[w.Member], w.Bytes), r.total+w.Bytes
		}
	}
}

func (r *restatement) plus(m roles.Member, a account) int64 {
	restated := r.bytes[m]
	if a.Under == r.mark {
		restated = max(restated-a.Hidden, 0)
	}
	if r.sweeping {
		return max(a.Charged, restated)
	}
	return a.Charged + restated
}

// Stored returns the bytes that count against a member's quota, apart from blobs. Any goroutine may call it.
func (l *Log) Stored(m roles.Member) int64 {
	l.accounts.mu.Lock()
	defer l.accounts.mu.Unlock()
	return l.accounts.restated.plus(m, l.accounts.members[m])
}

// load reads the records. A log that has commits and no record is of the first release, and has yet to be counted.
func (as *accounts) load(s *Snapshot) error {
	prefix, members, charged := s.space.key(tableAccounts), map[roles.Member]account{}, int64(0)
	var uncounted []byte
	var failed error
	err := s.kv.Scan(prefix, nil, func(key, record []byte) bool {
		if len(key) == len(prefix) {
			uncounted = slices.Clone(record)
			return true
		}
		var a account
		failed = decodeFixed(record, &a)
		members[roles.Member(idAtEnd(key))], charged = a, charged+a.Charged
		return failed == nil
	})
	if err := errors.Join(err, failed); err != nil {
		return err
	}
	if uncounted == nil && len(members) == 0 && s.meta.Commits.Count > 0 {
		uncounted = s.space.key(tableCurrent)
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	as.members, as.charged, as.uncounted, as.restated = members, charged, uncounted, restatement{}
	as.restated.follow(s.ground)
	return nil
}

// commit takes the changes of an update that is on disk.
func (as *accounts) commit(changes accounting, g *ground) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if as.members == nil {
		as.members = map[roles.Member]account{}
	}
	for m, a := range changes.changed {
		as.charged += a.Charged - as.members[m].Charged
		as.members[m] = a
	}
	if changes.counted {
		as.uncounted = changes.uncounted
	}
	as.restated.follow(g)
}

// accounting is an update's changes to the accounts.
type accounting struct {
	saved    *accounts
	changed  map[roles.Member]account
	reserved map[roles.Member]int64 // for the commits that Decide has passed
	growth   int64                  // the sum of both

	counted   bool // it has moved accounts.uncounted
	uncounted []byte
}

func (x *accounting) account(m roles.Member) account {
	if a, changed := x.changed[m]; changed {
		return a
	}
	return x.saved.members[m]
}

func (x *accounting) setAccount(m roles.Member, a account) {
	if x.changed == nil {
		x.changed = map[roles.Member]account{}
	}
	x.changed[m] = a
}

func (x *accounting) stored(m roles.Member) int64 {
	return x.saved.restated.plus(m, x.account(m)) + x.reserved[m]
}

// storedByAll is at least the sum of stored.
func (x *accounting) storedByAll() int64 {
	return x.saved.charged + x.saved.restated.total + x.growth
}

func (x *accounting) charge(m roles.Member, bytes int64) {
	if bytes != 0 {
		a := x.account(m)
		a.Charged, x.growth = a.Charged+bytes, x.growth+bytes
		x.setAccount(m, a)
	}
}

func (x *accounting) reserve(m roles.Member, bytes int64) {
	if x.reserved == nil {
		x.reserved = map[roles.Member]int64{}
	}
	x.reserved[m] += bytes
	x.growth += bytes
}

// hide gives a member back a restated value that the first write since has beaten.
func (x *accounting) hide(p place, restated set) {
	if restated.value == nil {
		return
	}
	a, mark := x.account(restated.writer), x.saved.restated.mark
	if a.Under != mark {
		a.Hidden, a.Under = 0, mark
	}
	a.Hidden += restatedBytes(p, restated)
	x.setAccount(restated.writer, a)
}

// restatedBytes is about what a value takes in a page, which has only the end of its key.
func restatedBytes(p place, restated set) int64 {
	return int64(len(restated.value) + min(len(p.key), 16))
}

func (x *accounting) store(t *txn) {
	for m, a := range x.changed {
		t.put(t.base.space.key(tableAccounts, m[:]...), encodeFixed(a))
	}
	// The first record must not reach the disk without this one, or the log would pass for counted.
	if x.counted {
		t.put(t.base.space.key(tableAccounts), x.uncounted)
	} else if len(x.changed) > 0 && x.saved.uncounted != nil {
		t.put(t.base.space.key(tableAccounts), x.saved.uncounted)
	}
}

// countSlice is the chore that charges the commits of an older log. Until it is done, members only seem to store less than they do.
func countSlice(u *Update) {
	left, size := sliceKeys, 0
	u.usage.counted = true
	u.fail(u.base.kv.Scan(u.log.space.key(tableCurrent), u.log.accounts.uncounted, func(key, _ []byte) bool {
		if left--; left < 0 || size > maxCommitSize {
			u.usage.uncounted = slices.Clone(key)
			return false
		}
		if c := decodeCurrency(u.get(key)); c.refs > 0 && c.charge == 0 {
			h, err := u.held(idAtEnd(key))
			if u.fail(err); err != nil {
				return false
			}
			u.current().putRecord(h.Commit, c.refs)
			size += len(h.raw)
		}
		return true
	}))
}
