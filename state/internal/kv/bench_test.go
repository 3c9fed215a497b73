package kv

import (
	"fmt"
	"math/rand/v2"
	"runtime/metrics"
	"testing"
)

// BenchmarkWrite has single small writes, which wait on the log, and a bulk load, which waits on tables and compactions.
func BenchmarkWrite(b *testing.B) {
	for _, keys := range []int{1, 2000} {
		b.Run(fmt.Sprint(keys, " keys"), func(b *testing.B) {
			db, err := Open(b.TempDir(), testOptions)
			if err != nil {
				b.Fatal(err)
			}
			defer db.Close()
			random, value := rand.New(rand.NewPCG(1, 2)), make([]byte, 200)
			for b.Loop() {
				ops := make([]Op, keys)
				for i := range ops {
					ops[i] = Op{fmt.Append(nil, "k", random.IntN(500_000)), value}
				}
				if err := db.Write(ops); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

// BenchmarkSustainedLoad reports the mean live heap while tables are built and compacted. Give it -benchtime 400x.
func BenchmarkSustainedLoad(b *testing.B) {
	db, err := Open(b.TempDir(), testOptions)
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	random, value := rand.New(rand.NewPCG(1, 2)), make([]byte, 2000)
	live, sum := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	for b.Loop() {
		ops := make([]Op, 256)
		for i := range ops {
			ops[i] = Op{fmt.Append(nil, "k", random.IntN(50_000)), value}
		}
		if err := db.Write(ops); err != nil {
			b.Fatal(err)
		}
		metrics.Read(live)
		sum += live[0].Value.Uint64()
	}
	b.ReportMetric(float64(sum>>20)/float64(b.N), "live-MiB")
}
