package kv

import (
	"bytes"
	"fmt"
	"maps"
	"testing"
)

func TestAScanSeesOneVersionOfEachKeyHoweverManyItHas(t *testing.T) {
	db, want := open(t, t.TempDir()), map[string]string{}
	defer db.Close()
	for round := range 3 * maxSteps {
		before, wantBefore := db.Snapshot(), maps.Clone(want)
		var ops []Op
		for i, key := range []string{"a", "a\x00", "a\x00\x00", "ab", "b", "c"} {
			op := Op{Key: []byte("k" + key)}
			switch {
			case round > 2*i+1:
				continue
			case (round+i)%3 == 0:
				delete(want, "k"+key)
			default:
				op.Value = append(fmt.Append(nil, round), bytes.Repeat([]byte("x"), i%2*maxStepBytes)...)
				want["k"+key] = string(op.Value)
			}
			ops = append(ops, op)
		}
		ok(t, db.Write(ops))
		after := db.Snapshot()
		if !maps.Equal(contents(t, before, "k", ""), wantBefore) || !maps.Equal(contents(t, after, "k", ""), want) {
			t.Errorf("a scan is wrong in round %d", round)
		}
		before.Release()
		after.Release()
	}
}

// BenchmarkScanPastRewrittenKey scans one key that has had 5,000 values.
func BenchmarkScanPastRewrittenKey(b *testing.B) {
	db, err := Open(b.TempDir(), testOptions)
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	for range 5000 {
		if err := db.Write([]Op{{Key: []byte("k"), Value: make([]byte, 300)}}); err != nil {
			b.Fatal(err)
		}
	}
	snap := db.Snapshot()
	defer snap.Release()
	for b.Loop() {
		if err := snap.Scan([]byte("k"), nil, func(_, _ []byte) bool { return true }); err != nil {
			b.Fatal(err)
		}
	}
}
