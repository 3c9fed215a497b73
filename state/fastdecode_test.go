package state

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/roles"
)

func sampleRecords() (raws [][]byte) {
	for _, size := range []int{0, 1, 23, 24, 255, 256, 70000} {
		for _, v := range []Version{0, 23, 24, 255, 256, 1<<16 - 1, 1 << 16, 1<<32 - 1, 1 << 32, math.MaxUint64} {
			raws = append(raws, sealCommit(who("owner"), commitBody{Room: roles.ID{1}, Heads: []roles.ID{{2}, {3}}, Map: "é", Writes: []commitWrite{
				{Key: strings.Repeat("k", size%300), InMap: true, Version: v, Value: make([]byte, size)}, {Key: "erased", Version: v, Expires: uint64(v), Seen: make([]byte, size%30), Add: make([]byte, size%60)},
			}}).raw)
		}
	}
	return raws
}

// Members whose readers disagreed about one commit would never converge.
func agreesWithTheLibrary(t *testing.T, raw []byte) bool {
	fast, ok := fastDecodeCommit(raw)
	if body, err := unsealCommit(raw, roles.Unseal); ok && (err != nil || !reflect.DeepEqual(fast, body)) {
		t.Fatalf("%x reads as %+v, and unseals as %+v, %v", raw, fast, body, err)
	}
	return ok
}

func TestTheFastDecodersTakeOnlyWhatTheLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, raw := range sampleRecords() {
		if !agreesWithTheLibrary(t, raw) {
			t.Fatalf("%x was left to the slow reader", raw)
		}
		for i := 0; i < 2000 && len(raw) < 1000; i++ {
			at := random.IntN(len(raw))
			agreesWithTheLibrary(t, slices.Concat(raw[:at], []byte{byte(random.Uint32()), raw[at]}[:random.IntN(3)], raw[at+1:]))
		}
	}
}

func FuzzFastDecoders(f *testing.F) {
	for _, raw := range sampleRecords()[:40] {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw []byte) { agreesWithTheLibrary(t, raw) })
}
