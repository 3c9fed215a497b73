package state

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

// Only Badger keeps deleted records, so this is on disk.
func TestASliceEndsAmongDeletedRecordsAndMissesNoKey(t *testing.T) {
	t.Parallel()
	store := onDisk(t.TempDir())
	defer store.Close()
	r := &replica{Log: must(store.CreateLog(who("owner"), membership())), t: t, now: epoch}
	setRange := func(from, to int, v any) {
		var writes []Write
		for i := from; i < to; i++ {
			writes = append(writes, write(fmt.Sprintf("state:%04d", i), v))
		}
		r.set(writes...)
	}
	setRange(0, 600, 1)
	setRange(10, 500, nil) // which leaves deleted slots
	setRange(200, 400, 2)  // and deleted graves
	wantAllInSlices := func() {
		r.update(func(u *Update) error {
			for budget := 1; budget < 12; budget++ {
				var want, got []place
				must(0, u.base.walk(route{erased: true}, func(p place, _ *slot) bool {
					want = append(want, p)
					return true
				}))
				for from, more := "", true; more; more = from != "" {
					from = u.walkSlice(u.base, route{from: from, erased: true}, budget, func(p place, _ *slot) int {
						got = append(got, p)
						return 1
					})
				}
				if len(want) != 600 || !slices.Equal(got, want) {
					t.Fatalf("slices of %d visit %d of %d keys", budget, len(got), len(want))
				}
			}
			return nil
		})
	}
	wantAllInSlices()
	r.update(func(u *Update) error {
		from := place{"", "state:0010"}.position()
		next := u.walkSlice(u.base, route{from: from}, 2, func(place, *slot) int { return 1 })
		if next <= from || next >= (place{"", "state:0100"}).position() {
			t.Errorf("a short slice has gone on until %q", next)
		}
		return nil
	})

	before := r.values()
	r.compact(Compaction{})
	wantAllInSlices()
	if !maps.Equal(r.values(), before) {
		t.Error("the compaction has changed a value")
	}
}
