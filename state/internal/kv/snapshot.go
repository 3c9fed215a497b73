package kv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"

	"github.com/worldnode/worldnode/state/internal/scrub"
)

// publish replaces the shared snapshot. Sharing one keeps readers from waiting
// on a sync, as a new Badger transaction would, and from seeing part of a
// journaled write.
func (b *badgerDB) publish() { b.swap(b.newSnapshot()) }

func (b *badgerDB) newSnapshot() *badgerSnapshot {
	s := &badgerSnapshot{of: b, txn: b.db.NewTransaction(false)}
	s.Retain()
	b.snaps.Add(1)
	return s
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
func (s closedSnapshot) ScanReverse(_, _ []byte, _ func(_, _ []byte) bool) error { return s.why }
func (closedSnapshot) Retain()                                                   {}
func (closedSnapshot) Release()                                                  {}

type badgerSnapshot struct {
	of      *badgerDB
	txn     *badger.Txn
	holders atomic.Int32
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
	return value, err
}

func (s *badgerSnapshot) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.scan(prefix, slices.MaxFunc([][]byte{prefix, from, {1}}, bytes.Compare), visit)
}

func (s *badgerSnapshot) ScanReverse(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.iterate(badger.IteratorOptions{Prefix: prefix, Reverse: true}, from, visit)
}

func (s *badgerSnapshot) scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.iterate(badger.IteratorOptions{Prefix: prefix, AllVersions: true}, from, visit)
}

func (s *badgerSnapshot) iterate(options badger.IteratorOptions, from []byte, visit func(key, value []byte) bool) (err error) {
	r := s.begin()
	defer r.end(&err)
	if err := s.of.Damage(); err != nil {
		return err
	}
	it := s.txn.NewIterator(options)
	defer it.Close()
	more := true
	var key []byte
	for it.Seek(from); more && it.Valid(); {
		item := it.Item()
		if item.IsDeletedOrExpired() {
			key = nextKey(it, key)
			continue
		}
		if err := item.Value(func(sealed []byte) error {
			value := scrub.Unseal(item.Key(), sealed)
			if value == nil {
				return s.of.MarkDamaged(badRecord)
			}
			r.visiting = true
			more = visit(item.Key(), value)
			r.visiting = false
			return s.of.Damage()
		}); err != nil {
			return err
		}
		key = nextKey(it, key)
	}
	return nil
}

// A scan steps through this many versions of a key, and this many bytes of them, before it seeks past the rest.
const (
	maxSteps     = 4
	maxStepBytes = 32 << 10
)

// nextKey moves an iterator to its next key, and returns the buffer that it has used. Badger keeps every version of a key until it
// next compacts it, and would step through them all. So a scan past a key that is rewritten all the time would get ever slower.
func nextKey(it *badger.Iterator, buffer []byte) []byte {
	key := it.Item().KeyCopy(buffer)
	for range min(maxSteps, maxStepBytes/(it.Item().EstimatedSize()+1)) {
		it.Next()
		if !it.Valid() || !bytes.Equal(it.Item().Key(), key) {
			return key
		}
	}
	it.Seek(append(key, 0))
	return key
}
