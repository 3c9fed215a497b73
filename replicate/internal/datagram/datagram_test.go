package datagram

import (
	"math"
	"testing"
)

func TestLossIsMeasuredThroughWrapsAndReordering(t *testing.T) {
	var l losses
	if _, known := l.share(); known {
		t.Error("a loss is known before anything has come")
	}
	for n := 1; n < 5000; n += 10 {
		for _, next := range []int{0, 2, 1, 3, 4, 5, 7, 8, 9} {
			l.count(byte(n + next))
		}
	}
	if share, _ := l.share(); math.Abs(share-0.1) > 0.005 {
		t.Errorf("one in ten is measured as %v", share)
	}
}
