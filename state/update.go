package state

import (
	"bytes"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/cborhead"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// Update gathers changes to a log, which reach the disk together in one sync
// or not at all. A method that refuses its input leaves the update as it was.
//
// Update has the log's entry points and its merge function. The rules of each feature are on a type of their own, such as
// quotas or losses, which an accessor of that name gives.
type Update struct {
	txn
	log  *Log
	now  time.Time
	meta meta
	// ground is the base's until reshape has copied it.
	ground *ground
	usage  accounting

	sums    map[string]Sum                 // what to add to the stored sums, by key
	fresh   []held                         // commits stored by this update, which base lacks
	decoded map[roles.ID]map[place]winning // see winningIn
	dropped []dropped                      // see retire
	// newTallies holds the keys of the tallies that base lacks, by the prefix that their counter gives them.
	newTallies map[string][]string
	expiry     Expiry
	// writable says whether the disk has room for commits. Bans and tidying up go on a little longer than those.
	writable  func() error
	overtime  func() bool // may be nil
	restoring bool        // it rebuilds an index, so nothing in it is news
	worked    bool        // it has had its slice of a chore
	sweeping  bool        // it is in a slice of the sweep
	reserved  int64       // bytes of the room's limit, for the commits that Decide has passed

	guest   *roles.Identity // see As
	judged  *roles.State    // the membership under which the index is right
	draft   *draft          // the commit that is still taking writes
	outcome Outcome
}

// Outcome is what an update did.
type Outcome struct {
	// Changes holds the new winning writes: one list for each commit that had any,
	// and one for each time that commits were judged again.
	Changes [][]Change
	// Written holds the signed bytes of the new commits of this member and its guests.
	Written [][]byte
	// SetAside is whether one of theirs has turned void.
	SetAside bool
	// Overwritten holds their writes that have lost to concurrent ones.
	Overwritten []Overwrite
	// Gaps is a sample of the valid commits that were deferred, for lack of space or by a quota.
	Gaps []Gap
	// Prefixes holds the erases of prefixes that have taken effect.
	Prefixes []Record
	// Reload means that any key may have changed, beside those in Changes. ReloadMaps says the same of some maps.
	Reload     bool
	ReloadMaps []string
	Expiry     Expiry
	Chores
	// Repaired is whether the log has moved to a repaired store, where any key may have another value.
	Repaired bool
}

// maxListed bounds the keys whose changes are listed when a checkpoint or the erase of a prefix has changed them. Past it, views load again.
const maxListed = 1024

// maxPresized bounds the room that an update makes for as many changes as the last one had.
const maxPresized = 4096

// maxRecent bounds the bytes of an update that the log keeps for the next one to read.
const maxRecent = 128 << 10

// Update calls build, and writes what it did. On an error nothing has changed.
func (l *Log) Update(now time.Time, build func(*Update)) (Outcome, error) {
	if l.stale || l.db != l.store.current() {
		if err := l.load(); err != nil {
			return Outcome{}, err
		}
	}
	u := l.newUpdate(now, l.Snapshot())
	defer u.base.Release()
	if l.roomTime != nil {
		u.expire(l.roomTime())
	} else {
		u.expire(now.UnixMicro())
	}
	u.followSetBack()
	u.rejudger().resume()
	u.rejudger().followClock()
	build(u)
	u.settle()
	u.rejudger().endUpdate()
	u.followPreparations()
	u.history().trim()

	ops := u.ops()
	l.lastOps = min(len(ops), maxPresized)
	if u.err == nil && len(ops) > 0 {
		u.err = withReason(l.db.Write(ops))
	}
	if u.err != nil {
		l.recent = nil
		l.dropChores()
		l.stale = l.members.State() != l.saved
		if len(u.outcome.Written) > 0 { // Sign may have handed them out
			l.nextRun()
		}
		return Outcome{}, asDamage(l.db, u.err)
	}
	if u.outcome.SetAside { // a void total may turn valid again
		l.nextRun()
	}
	l.commit(u.meta)
	l.ground = u.ground
	l.accounts.commit(u.usage, l.ground)
	if len(ops) > 0 {
		l.recent = nil
		if u.size <= maxRecent {
			l.recent = u.overlay
		}
	}
	l.expiry, u.outcome.Expiry = u.expiry, u.expiry
	u.outcome.Repaired, l.repaired = l.repaired, false
	l.adoption.note(&u.outcome)
	u.outcome.Chores = l.Chores()
	return u.outcome, nil
}

func (l *Log) newUpdate(now time.Time, base *Snapshot) *Update {
	return &Update{
		txn: txn{base: base, recent: l.recent, overlay: make(map[string][]byte, l.lastOps)},
		log: l, now: now, meta: l.meta, ground: l.ground, usage: accounting{saved: &l.accounts}, judged: l.saved,
		sums: map[string]Sum{}, newTallies: map[string][]string{}, expiry: l.expiry,
		writable: sync.OnceValue(func() error { return withReason(l.db.Writable()) }),
	}
}

// Full reports whether the update has grown to the size that the store writes best.
func (u *Update) Full() bool {
	size := u.size
	if u.draft != nil {
		size += 2*u.draft.size + len(u.draft.writes)*(writerVersionSize+recordOverhead)
	}
	return size >= 512<<10
}

// Sign closes the commit that is taking writes, and returns this member's commits so far
// if peers may have them before the disk does: only a failing disk can stop them now.
func (u *Update) Sign() [][]byte {
	u.seal()
	if len(u.outcome.Written) == 0 || u.err != nil || u.Members() != u.log.saved || u.writable() != nil {
		return nil
	}
	return u.outcome.Written
}

// Members returns the membership with the update's entries so far.
func (u *Update) Members() *roles.State { return u.log.members.State() }

// settle brings the index up to date with everything that the update has been given.
func (u *Update) settle() {
	u.seal()
	if members := u.Members(); members != u.judged {
		affected := members.Affected(u.judged)
		u.judged = members
		u.layers().shelveVoid()
		if affected != nil {
			u.rejudger().start(affected)
		}
	}
}

func (u *Update) ops() []kv.Op {
	for _, key := range slices.Sorted(maps.Keys(u.sums)) {
		if sum := decodeSum(u.get([]byte(key))).plus(u.sums[key]); sum.Count == 0 {
			u.put([]byte(key), nil)
		} else {
			u.put([]byte(key), sum.encode())
		}
	}
	u.storeGround()
	u.usage.store(&u.txn)
	ops := slices.DeleteFunc(u.log.entryOps(u.log.saved.Len(), &u.meta), func(op kv.Op) bool {
		_, table := splitKey(op.Key)
		return table == tablePages && u.claimPage(idAtEnd(op.Key))
	})
	u.dropLoosePages()
	if u.meta != u.log.meta {
		u.put(u.log.space.key(tableMeta), encodeFixed(u.meta))
	}
	ops = slices.Grow(ops, len(u.overlay))
	for key, value := range u.overlay {
		ops = append(ops, kv.Op{Key: []byte(key), Value: value})
	}
	return ops
}

// pending is the store with an update's changes so far.
type pending struct{ *Update }

func (u pending) Get(key []byte) ([]byte, error) { return u.get(key), nil }

// Scan finds new records only if they are one counter's tallies.
func (u pending) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	keys := slices.Clone(u.newTallies[string(prefix)])
	err := u.base.kv.Scan(prefix, from, func(key, _ []byte) bool {
		keys = append(keys, string(key))
		return true
	})
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if record := u.get([]byte(key)); record != nil && !visit([]byte(key), record) {
			break
		}
	}
	return err
}

func (u *Update) reader() reader {
	return reader{records: pending{u}, ground: u.ground, space: u.log.space, asOf: u.expiry.AsOf}
}

func (u *Update) slot(p place) slot {
	r := u.reader()
	s := r.slot(p)
	u.fail(r.err)
	return s
}

func (u *Update) record(p place) Record {
	s := u.slot(p)
	return s.record(p.mapID, p.key)
}

func (u *Update) putSlot(p place, s slot) {
	if p.isPrefix() {
		u.prefixer().follow(p, &s)
	}
	u.indexExpiry(p, &s)
	table := u.tableFor(&s)
	if s.table == tableSlots && table == tableGraves { // the sweep may have yet to look at it, and looks for no loss in a grave
		u.losses().checkBeaten(p, &s)
	}
	if s.table != 0 && s.table != table {
		u.put(u.log.space.scoped(s.table, p.mapID, p.key), nil)
	}
	var raw []byte
	if table != 0 {
		raw = s.encode()
		u.put(u.log.space.scoped(table, p.mapID, p.key), raw)
	}
	if table == tableGraves && !u.ground.Graves {
		u.reshape().Graves = true
	}
	u.meta.Size += slotCost(p.key, len(raw)) - slotCost(p.key, s.stored)
}

// tableFor returns the table that a slot belongs in, or 0 if it needs no record. A scan
// must meet every slot that has a value, and every one that takes a checkpoint's away.
func (u *Update) tableFor(s *slot) byte {
	w, b := s.winner(), s.under()
	switch restated := b.restated.value != nil || len(b.tallies) > 0; {
	case s.empty():
		return 0
	case !w.absentAt(u.ground.Buried) || s.added[1].newest != 0 || restated:
		return tableSlots
	}
	return tableGraves
}

// report adds one list to the outcome's changes.
func (u *Update) report(changes []Change) {
	if len(changes) > 0 {
		u.outcome.Changes = append(u.outcome.Changes, changes)
	}
}

// reload reports that any key of a scope may have changed.
func (u *Update) reload(scope string) {
	if scope == "" {
		u.outcome.Reload = true
	} else if !slices.Contains(u.outcome.ReloadMaps, scope) {
		u.outcome.ReloadMaps = append(u.outcome.ReloadMaps, scope)
	}
}

func (u *Update) held(id roles.ID) (held, error) {
	return decodeHeld(id, u.get(u.log.space.key(tableCommits, id[:]...)))
}

// eachHeld is Snapshot.eachHeld with the update's own commits too.
func (u *Update) eachHeld(by func(roles.Member) bool, visit func(held)) {
	u.fail(u.base.eachHeld(by, visit))
	for _, h := range u.fresh {
		if by == nil || by(h.body.Writer) {
			visit(h)
		}
	}
}

// addEnding is how an add's write ends, up to the add itself.
var addEnding = []byte{cborhead.Null, 0, cborhead.Null, cborhead.Bytes | 24, addSize}

func mayAdd(raw []byte) bool { return bytes.Contains(raw, addEnding) }

// eachAdding is eachHeld for the commits that have an add, and perhaps a few more.
func (u *Update) eachAdding(visit func(held)) {
	u.fail(u.base.eachMatching(mayAdd, visit))
	for _, h := range u.fresh {
		if mayAdd(h.raw) {
			visit(h)
		}
	}
}
