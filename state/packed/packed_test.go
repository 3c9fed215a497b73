package packed

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

func TestAListHoldsWhatASortedMapWould(t *testing.T) {
	type item struct {
		N    int
		Data []byte
	}
	rng := rand.New(rand.NewPCG(1, 2))
	var list List[item]
	want := map[string]item{}
	for i := range 5000 {
		n := rng.IntN(3000)
		key := fmt.Sprintf("%0*d", n%200, n)
		if _, known := want[key]; !known {
			want[key] = item{n, [][]byte{nil, {}, make([]byte, n)}[n%3]}
			if i%1000 == 0 {
				want[key] = item{n, make([]byte, maxPage+n)}
			}
		}
		list.Append(key, want[key])
	}
	if list.Sort(); list.Len() != len(want) {
		t.Fatalf("it has %d items, for %d keys", list.Len(), len(want))
	}
	for i, key := range slices.Sorted(maps.Keys(want)) {
		if at, found := list.Search(key); at != i || !found || !reflect.DeepEqual(list.At(i), want[key]) {
			t.Fatalf("%q is at %d (%t), and item %d is that of %d", key, at, found, i, list.At(i).N)
		}
	}
	if _, found := list.Search("absent"); found {
		t.Error("it has found a key that it was not given")
	}
}
