package prefetch

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/worldnode/worldnode/state/blob"
)

// absent wants one blob, which nobody has.
type absent struct{ tries atomic.Int64 }

func (*absent) Wanted(visit func(blob.ID) bool) error {
	visit(blob.Hash([]byte("lost")))
	return nil
}

func (a *absent) Fetch(context.Context, blob.ID) error {
	a.tries.Add(1)
	return errors.New("nobody has it")
}

func TestALostBlobIsTriedEverMoreSlowlyAndWhenAMemberArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := &absent{}
		p := New(room, blob.NewStore(t.TempDir()), slog.New(slog.DiscardHandler))
		after := func(what string, step func(), times int, want int64) {
			t.Helper()
			for range times {
				step()
				synctest.Wait()
			}
			if got := room.tries.Load(); got != want {
				t.Fatalf("after %s there have been %d tries, not %d", what, got, want)
			}
		}
		after("wanting it with nobody to ask", p.WantAll, 1, 0)
		after("an arrival", p.Arrived, 1, 1)
		after("1+2+4+8 ticks", p.Tick, 15, 5)
		after("15 more", p.Tick, 15, 5)
		after("another arrival", p.Arrived, 1, 6)
		p.Alone()
		after("ticks alone", p.Tick, 100, 6)
		p.Close()
		after("an arrival once closed", p.Arrived, 1, 6)
	})
}
