package kv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/fxamacker/cbor/v2"
)

// A write too large for one Badger transaction is made atomic with a journal,
// itself kept in Badger under keys that start with a zero byte. The pieces go in
// first, then the mark that makes them count. Then the ops are applied, which
// is safe to repeat, and the mark goes before the pieces do.
var (
	journalMark   = []byte("\x00mark")
	journalPieces = []byte("\x00piece")
)

const pieceSize = 512 << 10

type journalOp struct {
	_          struct{} `cbor:",toarray"`
	Key, Value []byte
}

func (b *badgerDB) writeJournaledLocked(ops []Op) error {
	journal, err := journalOf(ops)
	if err != nil {
		return err
	}
	b.garbage.made += sizeOf(journal)
	cleanup := []Op{{Key: journalMark}}
	for _, op := range journal[:len(journal)-1] {
		cleanup = append(cleanup, Op{Key: op.Key})
	}
	return b.transactInOrder(slices.Concat(journal, ops, cleanup))
}

// journalOf returns the pieces that record ops, and last the mark.
func journalOf(ops []Op) ([]Op, error) {
	var record bytes.Buffer
	enc := cbor.NewEncoder(&record)
	for _, op := range ops {
		if err := enc.Encode(journalOp{Key: op.Key, Value: op.Value}); err != nil {
			return nil, err
		}
	}
	var journal []Op
	for piece := range slices.Chunk(record.Bytes(), pieceSize) {
		journal = append(journal, Op{binary.BigEndian.AppendUint32(slices.Clone(journalPieces), uint32(len(journal))), piece})
	}
	return append(journal, Op{journalMark, []byte{1}}), nil
}

// transactInOrder applies ops in as few transactions as it can. A crash leaves
// some prefix of them applied.
func (b *badgerDB) transactInOrder(ops []Op) error {
	for len(ops) > 0 {
		n := b.fitting(ops)
		if err := b.transactLocked(ops[:n]); err != nil {
			return err
		}
		ops = ops[n:]
	}
	return nil
}

// replayJournal finishes a journaled write that had been marked, and drops one that had not.
func (b *badgerDB) replayJournal() error {
	var record []byte
	var cleanup []Op
	snap := b.newSnapshot()
	mark, err := snap.Get(journalMark)
	err = errors.Join(err, snap.scan(forward, journalPieces, journalPieces, func(key, piece []byte) bool {
		record = append(record, piece...)
		cleanup = append(cleanup, Op{Key: slices.Clone(key)})
		return true
	}))
	snap.Release()
	if err != nil {
		return err
	}
	var ops []Op
	if mark != nil {
		for len(record) > 0 {
			var op journalOp
			if record, err = cbor.UnmarshalFirst(record, &op); err != nil {
				return &Damage{[]string{"the journal of an interrupted write is damaged"}}
			}
			ops = append(ops, Op{op.Key, op.Value})
		}
		ops = append(ops, Op{Key: journalMark})
	}
	return b.transactInOrder(append(ops, cleanup...))
}

// halfWritten reports whether replayJournal has a write to finish.
func (b *badgerDB) halfWritten() bool {
	snap := b.newSnapshot()
	defer snap.Release()
	mark, _ := snap.Get(journalMark) // a failure has condemned the store
	return mark != nil
}
