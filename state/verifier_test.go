package state

import (
	"slices"
	"testing"
)

func TestAVerifierRemembersOnlyTheBytesThatItHasPassed(t *testing.T) {
	raw := replicas(t)[0].set(write("state:a", 1))
	forged := slices.Clone(raw)
	forged[len(forged)-1] ^= 1

	var v Verifier
	first := must(v.Verify([][]byte{raw}))[0]
	for range 2 {
		if good, complaint := v.Verify([][]byte{forged}); len(good) > 0 || complaint == nil {
			t.Fatal("a copy with another signature passed")
		}
	}
	if again := must(v.Verify([][]byte{slices.Clone(raw)}))[0]; again != first {
		t.Error("the same bytes were verified twice")
	}
}

func TestAVerifierKeepsTheOrderOfCommitsThatItKnowsInPart(t *testing.T) {
	r := replicas(t)[0]
	a, b, c := r.set(write("state:a", 1)), r.set(write("state:b", 1)), r.set(write("state:c", 1))
	var v Verifier
	known := must(v.Verify([][]byte{b}))[0]
	good, complaint := v.Verify([][]byte{a, a[1:], b, c})
	if complaint == nil || len(good) != 3 || !slices.Equal(good[0].raw, a) || good[1] != known || !slices.Equal(good[2].raw, c) {
		t.Errorf("%d of the three sound commits passed, or in another order, with %v", len(good), complaint)
	}
}
