package replicate

import (
	"errors"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
)

func TestAMemberGetsItsShareOfTimeAndNoMore(t *testing.T) {
	const step, span = 5 * time.Millisecond, time.Hour
	for lane, al := range allowances {
		var greedy, modest account
		var worked time.Duration
		for now := epoch; now.Sub(epoch) < span; now = now.Add(max(greedy.pause(now, al), 0)) {
			greedy.charge(now, al, step)
			worked += step
		}
		if share := span/time.Duration(al.parts) + al.burst; (worked - share).Abs() > 2*step {
			t.Errorf("in lane %d a flood got %v of %v, want %v", lane, worked, span, share)
		}
		for now := epoch; now.Sub(epoch) < time.Minute; now = now.Add(step * time.Duration(al.parts)) {
			if modest.charge(now, al, step); modest.pause(now, al) > 0 {
				t.Fatalf("in lane %d a member within its share must wait", lane)
			}
		}
		if modest.charge(epoch, al, span); modest.pause(epoch, al) != maxPause {
			t.Errorf("in lane %d the longest wait is %v", lane, modest.pause(epoch, al))
		}
	}
}

func TestAMessageOfTooManyItemsIsRefusedUnread(t *testing.T) {
	lists := make([][]bool, 16)
	for i := range lists {
		lists[i] = make([]bool, maxItems/len(lists))
	}
	var got [][]bool
	if err := decode(framed(lists)[4:], &got); !errors.Is(err, roles.TooLarge) || got != nil {
		t.Errorf("got %v", err)
	}
	if err := decode(framed(make([]byte, 2*maxItems))[4:], new([]byte)); err != nil {
		t.Errorf("one long item gave %v", err)
	}
}
