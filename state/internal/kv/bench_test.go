package kv

import (
	"fmt"
	"math/rand/v2"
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
