package kv

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
)

// Upgrade is Replace for a store whose values have no seals, and keeps nothing of it.
// Such a store has no spare file either, so one that has is left as it is.
func Upgrade(dir string, opts Options, fill Fill) error {
	dir = filepath.Clean(dir)
	if err := finishReplacing(dir); err != nil || exists(dir+spareSuffix) || !exists(filepath.Join(dir, badger.ManifestFilename)) {
		return err
	}
	kept, err := replace(dir, opts, func(visit func(key, value []byte) error) error { return eachUnsealed(dir, opts, visit) }, fill)
	if err != nil {
		return err
	}
	err = os.RemoveAll(kept)
	_ = os.Remove(dir + damagedSuffix) // unless it holds something else
	return err
}

func eachUnsealed(dir string, opts Options, visit func(key, value []byte) error) error {
	files, _ := os.ReadDir(dir) // Badger says what is wrong
	for _, f := range files {
		if info, err := f.Info(); err == nil && info.Size() == 0 {
			_ = os.Remove(filepath.Join(dir, f.Name())) // a crash leaves empty logs, on which Badger fails
		}
	}
	db, err := badger.Open(tuning(dir, opts.Log))
	if err != nil {
		return err
	}
	err = db.View(func(txn *badger.Txn) (err error) {
		it := txn.NewIterator(badger.IteratorOptions{})
		defer it.Close()
		for it.Rewind(); it.Valid() && err == nil; it.Next() {
			err = it.Item().Value(func(value []byte) error { return visit(it.Item().Key(), value) })
		}
		return err
	})
	return errors.Join(err, db.Close())
}
