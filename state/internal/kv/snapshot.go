package kv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/badger/v4"

	"github.com/worldnode/worldnode/state/internal/scrub"
)

// publish replaces the shared snapshot. Sharing one keeps readers from waiting
// on a sync, as a new Badger transaction would, and from seeing part of a
// journaled write.
func (b *badgerDB) publish() { b.swap(b.newSnapshot()) }

func (b *badgerDB) newSnapshot() *badgerSnapshot {
	s := &badgerSnapshot{of: b, txn: b.db.NewTransaction(false), manifest: b.manifest, at: position{b.version, b.garbage.made}}
	s.Retain()
	b.snaps.Add(1)
	b.heldMu.Lock()
	defer b.heldMu.Unlock()
	b.held[s] = struct{}{}
	return s
}

// position is a moment in a store's history.
type position struct {
	version uint64 // of the last transaction
	garbage int64  // all that had been made
}

// oldestSnapshot returns the position of the oldest snapshot that anyone holds.
func (b *badgerDB) oldestSnapshot() (oldest position) {
	b.heldMu.Lock()
	defer b.heldMu.Unlock()
	found := false
	for s := range b.held {
		if !found || s.at.version < oldest.version {
			oldest, found = s.at, true
		}
	}
	return oldest
}

func (b *badgerDB) swap(next *badgerSnapshot) {
	b.snapMu.Lock()
	old := b.snap
	b.snap = next
	b.snapMu.Unlock()
	if old != nil {
		old.Release()
	}
}

func (b *badgerDB) Snapshot() Snapshot {
	b.snapMu.Lock()
	defer b.snapMu.Unlock()
	if b.snap == nil {
		return closedSnapshot{cmp.Or(b.Damage(), errClosed)}
	}
	b.snap.Retain()
	return b.snap
}

type closedSnapshot struct{ why error }

func (s closedSnapshot) Get([]byte) ([]byte, error)                              { return nil, s.why }
func (s closedSnapshot) Scan(_, _ []byte, _ func(_, _ []byte) bool) error        { return s.why }
func (s closedSnapshot) ScanBounded(_, _ []byte, _ func(_, _ []byte) bool) error { return s.why }
func (s closedSnapshot) ScanReverse(_, _ []byte, _ func(_, _ []byte) bool) error { return s.why }
func (closedSnapshot) Retain()                                                   {}
func (closedSnapshot) Release()                                                  {}

type badgerSnapshot struct {
	of       *badgerDB
	txn      *badger.Txn
	manifest *manifestGuard // nil while Badger is open only to read
	at       position
	holders  atomic.Int32
}

func (s *badgerSnapshot) Retain() { s.holders.Add(1) }

func (s *badgerSnapshot) Release() {
	if s.holders.Add(-1) != 0 {
		return
	}
	s.of.readers.Add(1)
	if s.of.Damage() == nil { // or else Badger may be closed, or have panicked with an iterator open
		s.txn.Discard()
	}
	s.of.readers.Add(-1)
	s.of.heldMu.Lock()
	delete(s.of.held, s)
	s.of.heldMu.Unlock()
	s.of.snaps.Done()
}

// read is one call into Badger, which panics on some damage and faults on a file that has been cut.
type read struct {
	of       *badgerDB
	faulted  bool // what debug.SetPanicOnFault was
	visiting bool // a panic now is the caller's own
}

func (s *badgerSnapshot) begin() read {
	s.of.readers.Add(1)
	return read{of: s.of, faulted: debug.SetPanicOnFault(true)}
}

// end is deferred.
func (r *read) end(err *error) {
	debug.SetPanicOnFault(r.faulted)
	defer r.of.readers.Add(-1)
	if r.visiting {
		return
	}
	if cause := recover(); cause != nil {
		*err = r.of.MarkDamaged(fmt.Sprintf("a table could not be read: %.200v", cause))
	}
}

const badRecord = "a record does not match its checksum"

func (s *badgerSnapshot) Get(key []byte) (value []byte, err error) {
	r := s.begin()
	defer r.end(&err)
	if err := s.of.Damage(); err != nil {
		return nil, err
	}
	item, err := s.txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err == nil {
		value, err = item.ValueCopy(nil)
	}
	if value = scrub.Unseal(key, value); err == nil && value == nil {
		err = s.of.MarkDamaged(badRecord)
	}
	s.of.resident.count(len(value))
	return value, err
}

// scanKind says how a scan goes.
type scanKind uint8

const (
	forward scanKind = iota
	bounded
	reverse
)

// boundedStep is how many deleted keys a bounded scan passes from one visit to the next.
const boundedStep = 8

// firstKey returns where a forward scan begins, which is past the store's own keys.
func firstKey(prefix, from []byte) []byte {
	return slices.MaxFunc([][]byte{prefix, from, {1}}, bytes.Compare)
}

func (s *badgerSnapshot) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.scan(forward, prefix, firstKey(prefix, from), visit)
}

func (s *badgerSnapshot) ScanBounded(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.scan(bounded, prefix, firstKey(prefix, from), visit)
}

func (s *badgerSnapshot) ScanReverse(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.scan(reverse, prefix, from, visit)
}

// legBytes is how much of a scan one iterator does. It holds on to every table and memtable of the
// moment at which it was made, so through a long scan those would keep their space on disk and in memory.
const legBytes = 2 << 20

func (s *badgerSnapshot) scan(kind scanKind, prefix, from []byte, visit func(key, value []byte) bool) (err error) {
	for more := true; more && err == nil; more = from != nil {
		from, err = s.scanLeg(kind, prefix, from, visit)
	}
	return err
}

// scanLeg returns the key at which the scan goes on, or nil.
func (s *badgerSnapshot) scanLeg(kind scanKind, prefix, from []byte, visit func(key, value []byte) bool) (next []byte, err error) {
	r := s.begin()
	defer r.end(&err)
	if err := s.of.Damage(); err != nil {
		return nil, err
	}
	options := badger.IteratorOptions{Prefix: prefix, Reverse: kind == reverse, AllVersions: kind != reverse}
	began, c := time.Now(), cursor{Iterator: s.txn.NewIterator(options), reverse: options.Reverse}
	defer func() {
		s.closeIterator(c.Iterator, began)
		s.of.skipped.Add(c.skipped)
		s.of.resident.count(int(c.bytes))
	}()
	more, deleted := true, 0
	call := func(value []byte) error {
		r.visiting = true
		more, deleted = visit(c.Item().Key(), value), 0
		r.visiting = false
		return s.of.Damage()
	}
	unseal := func(sealed []byte) error {
		if value := scrub.Unseal(c.Item().Key(), sealed); value != nil {
			return call(value)
		}
		return s.of.MarkDamaged(badRecord)
	}
	for c.Seek(from); c.Valid(); c.nextKey() {
		switch item := c.Item(); {
		case c.bytes >= legBytes:
			return item.KeyCopy(nil), nil
		case !item.IsDeletedOrExpired():
			err = item.Value(unseal)
		default:
			c.skipped++
			if deleted++; kind == bounded && deleted == boundedStep {
				err = call(nil)
			}
		}
		if err != nil || !more {
			break
		}
	}
	return nil, err
}

// closeIterator keeps its caller from waiting for files to be deleted. The last holder of a table that has been replaced does that,
// which after a large compaction takes 100 ms or more. The goroutine holds the snapshot, so the store's Close waits for it.
func (s *badgerSnapshot) closeIterator(it *badger.Iterator, opened time.Time) {
	if !s.manifest.changedAround(opened) {
		it.Close()
		return
	}
	s.Retain()
	s.of.readers.Add(1)
	go func() {
		defer s.Release()
		defer s.of.readers.Add(-1)
		it.Close()
	}()
}

// cursor is an iterator that moves by keys, and counts its work.
type cursor struct {
	*badger.Iterator
	reverse bool
	key     []byte // a buffer
	bytes   int64  // of the records that it has been at
	skipped int64  // deletions and old versions
}

// A scan steps through this many versions of a key, and this many bytes of them, before it seeks past the rest.
const (
	maxSteps     = 4
	maxStepBytes = 32 << 10
)

// nextKey moves to the next key. Badger keeps every version of a key until it next compacts it, and
// would step through them all. So a scan past a key that is rewritten all the time would get ever slower.
func (c *cursor) nextKey() {
	size := c.Item().EstimatedSize()
	c.key, c.bytes = c.Item().KeyCopy(c.key), c.bytes+size
	steps := min(maxSteps, maxStepBytes/(size+1))
	if c.reverse { // Badger itself then gives one version of each key
		steps = 1
	}
	for range steps {
		c.Next()
		if !c.Valid() || !bytes.Equal(c.Item().Key(), c.key) {
			return
		}
		c.skipped++
	}
	c.Seek(append(c.key, 0))
}
