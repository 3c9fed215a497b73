package kv

import (
	"fmt"
	"os"
	"reflect"
	_ "unsafe" // for go:linkname

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/ristretto/v2/z"
)

// This file has all that the store takes from Badger beyond its API. A program that embeds a node
// may be built with a later Badger than go.mod names, so a store refuses to open if any of it has gone.

func unknownBadger(difference string) error {
	return fmt.Errorf("this program was built with a version of Badger that worldnode cannot use safely, since %s; build it with the one in worldnode's go.mod", difference)
}

// badgerSyncFunc is the variable through which Badger syncs a MANIFEST, which it has for its own tests.
// No option, callback or log line comes between a new table and the deletion of what it replaces, but this does.
//
//go:linkname badgerSyncFunc github.com/dgraph-io/badger/v4.syncFunc
var badgerSyncFunc func(*os.File) error

// manifestSyncHooked is false if Badger has no such variable. The linker then makes a new one, which is nil.
var manifestSyncHooked bool

func init() {
	manifestSyncHooked = badgerSyncFunc != nil
	badgerSyncFunc = syncManifest
}

// checkInternals looks for the fields that are found by reflection. They serve speed and memory, and no sync depends on them.
func checkInternals(db *badger.DB) error {
	if len(mappedLog(db)) == 0 || builderPool(db) == nil {
		return unknownBadger("its fields have changed")
	}
	return nil
}

// builderPool returns nil if Badger no longer has one.
func builderPool(db *badger.DB) *z.AllocatorPool {
	field := reflect.ValueOf(db).Elem().FieldByName("allocPool")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*z.AllocatorPool]() {
		return nil
	}
	return (*z.AllocatorPool)(field.UnsafePointer())
}

// mappedLog returns the memory of the log that Badger is writing, or nil if it no
// longer keeps that there. The caller holds writeMu, so Badger is not changing logs.
func mappedLog(db *badger.DB) []byte {
	v := reflect.ValueOf(db)
	for _, field := range [...]string{"mt", "wal", "MmapFile", "Data"} {
		if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
			return nil
		}
		v = v.Elem().FieldByName(field)
	}
	if !v.IsValid() || v.Type() != reflect.TypeFor[[]byte]() {
		return nil
	}
	return v.Bytes()
}
