package state

import (
	"maps"
	"slices"
	"testing"

	"github.com/worldnode/worldnode/state/internal/kv"
)

// Each update is atomic on disk, so a kill at any moment leaves what a restart between two updates finds.

func (r *replica) restart() { r.Log = must(r.store.OpenLog(r.self, r.Members().Room)) }

// churn leaves enough values and tombstones for a chore to take several slices.
func (r *replica) churn() {
	writes := items(0, 4*sliceKeys, "dropped")
	r.set(writes...)
	for i := range writes {
		writes[i].Value = nil
	}
	r.set(writes[sliceKeys:]...)
}

func (r *replica) wantValues(when string, want map[string]string) {
	r.t.Helper()
	if got := r.values(); !maps.Equal(got, want) {
		r.t.Fatalf("%s it has %d values, which differ from the %d that it had", when, len(got), len(want))
	}
}

func TestAMigrationFromFormat1GoesOnAfterARestartAtEverySlice(t *testing.T) {
	r := replicas(t, "peer")[0]
	r.churn()
	want, digest := r.values(), r.digest()
	var older []kv.Op
	must(0, r.store.scan(r.space[:], func(key, record []byte) bool {
		switch _, table := splitKey(key); table {
		case tableGraves: // format 1 has its tombstones among the values
			older = append(older, kv.Op{Key: r.space.at(tableSlots, positionIn(key)), Value: slices.Clone(record)})
			fallthrough
		case tableProgress, tableAccounts:
			older = append(older, kv.Op{Key: slices.Clone(key)})
		case tableCurrent:
			older = append(older, kv.Op{Key: slices.Clone(key), Value: currency{refs: decodeCurrency(record).refs}.encode()})
		}
		return true
	}))
	must(0, r.store.write(older...))

	steps := 0
	for r.restart(); r.Busy(); r.restart() {
		r.wantValues("after a restart", want)
		r.work()
		steps++
	}
	r.wantValues("at the end", want)
	if steps < 4 || !r.ground.Graves || r.digest() != digest {
		t.Errorf("after %d slices its tombstones have moved: %t, and its digest is the same: %t", steps, r.ground.Graves, r.digest() == digest)
	}
}

func TestARestartAtAnySliceOfACompactionLosesNothing(t *testing.T) {
	for cut, ended := 0, false; !ended; cut++ {
		all := replicas(t, "peer")
		owner, peer := all[0], all[1]
		owner.churn()
		peer.takeLog(owner)
		want := owner.values()
		workUpToCut := func(r *replica) (ended bool) {
			for left := cut; left > 0 && r.Busy(); left-- {
				r.work()
			}
			ended = !r.Busy()
			r.restart()
			r.wantValues("after a restart", want)
			r.finishChores()
			return ended
		}
		owner.update(func(u *Update) error { return u.Compact(Compaction{}) })
		ended = workUpToCut(owner)
		owner.compact(Compaction{})

		peer.takeLog(owner)
		for _, d := range deliveries(owner, false) {
			peer.deliver(d)
		}
		ended = workUpToCut(peer) && ended
		peer.pull(owner)
		for _, r := range all {
			if r.wantValues("at the end", want); r.commitCount() != 0 || r.digest() != owner.digest() {
				t.Fatalf("a restart after %d slices leaves %d commits, or another digest", cut, r.commitCount())
			}
		}
	}
}
