package link

import (
	"testing"
	"time"
)

func TestAMemberGetsItsRateLimitAndNoMore(t *testing.T) {
	const step, span = 5 * time.Millisecond, time.Hour
	epoch := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for class, r := range rates {
		var greedy, modest bucket
		var worked time.Duration
		for now := epoch; now.Sub(epoch) < span; now = now.Add(max(greedy.pause(now, r), 0)) {
			greedy.charge(now, r, step)
			worked += step
		}
		if share := span/time.Duration(r.parts) + r.burst; (worked - share).Abs() > 2*step {
			t.Errorf("in class %d a flood got %v of %v, want %v", class, worked, span, share)
		}
		for now := epoch; now.Sub(epoch) < time.Minute; now = now.Add(step * time.Duration(r.parts)) {
			if modest.charge(now, r, step); modest.pause(now, r) > 0 {
				t.Fatalf("in class %d a member within its rate limit must wait", class)
			}
		}
		if modest.charge(epoch, r, span); modest.pause(epoch, r) != maxPause {
			t.Errorf("in class %d the longest wait is %v", class, modest.pause(epoch, r))
		}
	}
}
