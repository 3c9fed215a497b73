package kept

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldnode/worldnode/state"
)

// room has one key, whose version is the edition.
type room struct{ edition, reads atomic.Uint64 }

func (r *room) Edition() uint64 { return r.edition.Load() }

func (r *room) Keys() func() []state.KeptKey {
	r.reads.Add(1)
	return func() []state.KeptKey { return []state.KeptKey{{Key: "k", Version: state.Version(r.Edition())}} }
}

func TestKeysAreReadOnlyWhileTheyDifferFromTheFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := filepath.Join(t.TempDir(), "kept")
		file := func() *File { return &File{Path: filepath.Join(dir, "room"), Log: slog.New(slog.DiscardHandler)} }
		var r room
		r.edition.Store(1)
		if err := os.WriteFile(dir, nil, 0o600); err != nil { // in the folder's way, so the first saves fail
			t.Fatal(err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { file().Run(ctx, &r) })
		defer running.Wait()
		defer cancel()
		wait := func() { time.Sleep(10 * saveEvery); synctest.Wait() }
		wait()
		if err := os.Remove(dir); err != nil {
			t.Fatal(err)
		}
		for _, edition := range []uint64{1, 2} {
			r.reads.Store(0)
			r.edition.Store(edition)
			wait()
			if keys := file().Load(); r.reads.Load() != 1 || len(keys) != 1 || keys[0].Version != state.Version(edition) {
				t.Errorf("edition %d was read %d times, and the file has %+v", edition, r.reads.Load(), keys)
			}
		}
	})
}
