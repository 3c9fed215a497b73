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
