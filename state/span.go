package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
)

// Span is a range for range-based set reconciliation, in which two peers compare the Sums
// of a range and split it where they differ. It holds the current commits of one scope whose
// IDs start with some hexadecimal digits. IDs are hashes, so splitting a span
// sixteen ways splits its commits evenly, and both peers split it alike.
type Span struct {
	_      struct{} `cbor:",toarray"`
	Scope  string   // a map, or "" for the commits with a room-wide key
	Digits []byte   // one digit, 0 to 15, in each byte
}

// Valid reports whether a span from a peer can be read and split.
func (sp Span) Valid() bool {
	for _, d := range sp.Digits {
		if d > 15 {
			return false
		}
	}
	return len(sp.Scope) <= roles.MaxMapSize && len(sp.Digits) < 2*len(roles.ID{})
}

// Child returns the part of sp whose next digit is d.
func (sp Span) Child(d int) Span {
	return Span{Scope: sp.Scope, Digits: append(sp.Digits[:len(sp.Digits):len(sp.Digits)], byte(d))}
}

func digitOf(id []byte, i int) byte { return id[i/2] >> (4 * (1 - i%2)) & 15 }

// Scopes visits the sum of each scope that has current commits and comes after
// the given one in an order of the store's own; nil starts at the first.
func (s *Snapshot) Scopes(after *string, visit func(scope string, sum Sum) bool) error {
	prefix := s.space.key(tableScopes)
	var from []byte
	if after != nil {
		from = s.space.scoped(tableScopes, *after, "\x00")
	}
	return s.kv.Scan(prefix, from, func(key, raw []byte) bool { return visit(string(key[len(prefix)+1:]), decodeSum(raw)) })
}

// Scope returns the sum of one scope.
func (s *Snapshot) Scope(scope string) (Sum, error) {
	raw, err := s.kv.Get(s.space.scoped(tableScopes, scope, ""))
	return decodeSum(raw), err
}

// Split returns the sums of sp's sixteen children. The first two levels are
// stored, so no call reads more than a 256th of the scope's IDs.
func (s *Snapshot) Split(sp Span) (sums [16]Sum, err error) {
	add := func(id []byte, sum Sum) {
		d := digitOf(id, len(sp.Digits))
		sums[d] = sums[d].plus(sum)
	}
	if len(sp.Digits) < 2 {
		err = s.scanSpan(tableBuckets, sp, nil, func(first, raw []byte) bool {
			add(first, decodeSum(raw))
			return true
		})
		return sums, err
	}
	err = s.IDs(sp, nil, func(id roles.ID) bool {
		add(id[:], sumOf(id))
		return true
	})
	return sums, err
}

// IDs visits the IDs in sp in ascending order, from the first above after if that is not nil.
func (s *Snapshot) IDs(sp Span, after *roles.ID, visit func(roles.ID) bool) error {
	var from []byte
	if after != nil {
		from = append(append(from, after[:]...), 0)
	}
	return s.scanSpan(tableCurrent, sp, from, func(id, _ []byte) bool { return visit(roles.ID(id)) })
}

// Stream visits the commits in sp, in the order and from the place that IDs does. The bytes are the visitor's to keep.
func (s *Snapshot) Stream(sp Span, after *roles.ID, visit func(roles.ID, []byte) bool) error {
	const runLength = 256
	for run := make([]roles.ID, 0, runLength); ; after, run = new(run[runLength-1]), run[:0] {
		err := s.IDs(sp, after, func(id roles.ID) bool {
			run = append(run, id)
			return len(run) < runLength
		})
		more := false
		if err == nil && len(run) > 0 {
			more, err = s.readRun(run, visit)
		}
		if err != nil || !more || len(run) < runLength {
			return err
		}
	}
}

// readRun scans for ascending IDs while few other commits lie between them, and then looks each up.
// By perf record of the row "commits" of testnet/compare at -scale 0.5, that takes 1.3% of the
// nodes' processor time, against 5.7% with lookups alone.
func (s *Snapshot) readRun(ids []roles.ID, visit func(roles.ID, []byte) bool) (more bool, err error) {
	const maxBetween = 4
	more, between := true, 0
	err = s.kv.Scan(s.space.key(tableCommits), s.space.key(tableCommits, ids[0][:]...), func(key, record []byte) bool {
		between++
		if idAtEnd(key) == ids[0] {
			more, between, ids = visit(ids[0], slices.Clone(record[min(len(record), heldHeadSize):])), 0, ids[1:]
		}
		return more && len(ids) > 0 && between <= maxBetween
	})
	for ; err == nil && more && len(ids) > 0; ids = ids[1:] {
		var raw []byte
		if raw, err = s.RawCommit(ids[0]); err == nil {
			more = visit(ids[0], raw)
		}
	}
	return more, err
}

// scanSpan visits a table whose keys are a scope and then an ID, or the start of one.
func (s *Snapshot) scanSpan(table byte, sp Span, from []byte, visit func(id, value []byte) bool) error {
	n := len(sp.Digits)
	first := make([]byte, (n+1)/2)
	for i, d := range sp.Digits {
		first[i/2] |= d << (4 * (1 - i%2))
	}
	skip := len(s.space.scoped(table, sp.Scope, ""))
	prefix := s.space.scoped(table, sp.Scope, string(first[:n/2]))
	return s.kv.Scan(prefix, s.space.scoped(table, sp.Scope, max(string(first), string(from))), func(key, value []byte) bool {
		id := key[skip:]
		return (n%2 == 0 || digitOf(id, n-1) == sp.Digits[n-1]) && visit(id, value)
	})
}

// Holds reports whether a commit of the scope is held, current or not.
func (s *Snapshot) Holds(scope string, id roles.ID) (bool, error) {
	record, err := s.kv.Get(s.space.scoped(tableCurrent, scope, string(id[:])))
	if record == nil && err == nil { // only now read the whole commit
		record, err = s.kv.Get(s.space.key(tableCommits, id[:]...))
	}
	return record != nil, err
}
