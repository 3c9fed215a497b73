package pause

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPauseLastsItsTimeUnlessItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		if err := For(ctx, time.Second); err != nil || time.Since(began) != time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
		if err := For(ctx, time.Hour); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != 3*time.Second {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestTickersThatStartApartTickTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		defer func(was time.Time) { epoch = was }(epoch)
		epoch = time.Now()
		time.Sleep(30 * time.Millisecond)
		slow := NewTicker(500 * time.Millisecond)
		time.Sleep(40 * time.Millisecond)
		quick := NewTicker(125 * time.Millisecond)
		var last time.Time
		for range 4 {
			last = <-quick.C
			time.Sleep(time.Millisecond) // its work
			quick.Again()
		}
		if at := <-slow.C; !at.Equal(last) || at.Sub(epoch) != 500*time.Millisecond {
			t.Errorf("the slow one ticks after %v, and the quick one's fourth comes after %v", at.Sub(epoch), last.Sub(epoch))
		}
	})
}
