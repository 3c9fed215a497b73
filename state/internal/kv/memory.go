package kv

import (
	"context"
	"strings"
	"sync"

	"github.com/tidwall/btree"
)

// Memory returns a DB that never touches the disk. It outlives Close, as a disk would.
func Memory() DB { return &memoryDB{tree: new(btree.Map[string, []byte])} }

type memoryDB struct {
	mu   sync.Mutex
	tree *btree.Map[string, []byte] // never modified once stored here
}

func (db *memoryDB) Snapshot() Snapshot {
	db.mu.Lock()
	defer db.mu.Unlock()
	return memorySnapshot{db.tree}
}

func (db *memoryDB) Write(ops []Op) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.tree = db.tree.Copy()
	for _, op := range ops {
		if op.Value == nil {
			db.tree.Delete(string(op.Key))
		} else {
			db.tree.Set(string(op.Key), op.Value)
		}
	}
	return nil
}

func (*memoryDB) Writable() error  { return nil }
func (*memoryDB) Backlog() Backlog { return CaughtUp }
func (*memoryDB) Close() error     { return nil }
func (*memoryDB) Damage() error    { return nil }

func (*memoryDB) MarkDamaged(problem string) error         { return &Damage{[]string{problem}} }
func (*memoryDB) Verify(context.Context) ([]string, error) { return nil, nil }

type memorySnapshot struct{ tree *btree.Map[string, []byte] }

func (s memorySnapshot) Get(key []byte) ([]byte, error) {
	value, _ := s.tree.Get(string(key))
	return value, nil
}

func (s memorySnapshot) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	s.tree.Ascend(max(string(prefix), string(from)), func(key string, value []byte) bool {
		return strings.HasPrefix(key, string(prefix)) && visit([]byte(key), value)
	})
	return nil
}

func (s memorySnapshot) ScanBounded(prefix, from []byte, visit func(key, value []byte) bool) error {
	return s.Scan(prefix, from, visit)
}

func (s memorySnapshot) ScanReverse(prefix, from []byte, visit func(key, value []byte) bool) error {
	s.tree.Descend(string(from), func(key string, value []byte) bool {
		return strings.HasPrefix(key, string(prefix)) && visit([]byte(key), value)
	})
	return nil
}

func (memorySnapshot) Retain()  {}
func (memorySnapshot) Release() {}
