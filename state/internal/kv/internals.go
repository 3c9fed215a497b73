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
// A Badger that had the variable and did not call it would be caught by manifestGuard.checkCalled.
//
//go:linkname badgerSyncFunc github.com/dgraph-io/badger/v4.syncFunc
var badgerSyncFunc func(*os.File) error

// manifestSyncHooked is false if Badger has no such variable. The linker then makes a new one, which is nil.
var manifestSyncHooked bool

func init() {
	manifestSyncHooked = badgerSyncFunc != nil
	badgerSyncFunc = syncManifest
}

// builderPool finds the buffers that dropBuildersLocked frees. No sync depends on it.
func builderPool(db *badger.DB) (*z.AllocatorPool, error) {
	field := reflect.ValueOf(db).Elem().FieldByName("allocPool")
	if !field.IsValid() || field.Type() != reflect.TypeFor[*z.AllocatorPool]() || field.IsNil() {
		return nil, unknownBadger("it keeps its buffers in another way")
	}
	return (*z.AllocatorPool)(field.UnsafePointer()), nil
}
