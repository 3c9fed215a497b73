package blobs

import (
	"testing"
	"time"
)

// The line has one queue, as a router's uplink has, and a realtime frame would wait for all that is in it.
func TestAWindowFillsTheLineAndKeepsItsQueueShort(t *testing.T) {
	for _, line := range []struct {
		bytesPerSecond float64
		roundTrip      time.Duration
	}{{1e6, 30 * time.Millisecond}, {10e6, 30 * time.Millisecond}, {10e6, 150 * time.Millisecond}, {100e6, time.Millisecond}} {
		type flight struct {
			size       int
			asked, due time.Duration
		}
		var w window
		var flying []flight
		var now, busyUntil, longest time.Duration
		moved, span := 0, 20*time.Second
		for now < span {
			for len(flying) == 0 || w.open() {
				size := w.pieceSize()
				w.inFlight += size
				busyUntil = max(busyUntil, now) + time.Duration(float64(size)/line.bytesPerSecond*float64(time.Second))
				flying, longest = append(flying, flight{size, now, busyUntil + line.roundTrip}), max(longest, busyUntil-now)
			}
			f := flying[0]
			now, flying, moved = f.due, flying[1:], moved+f.size
			w.arrived(f.size, f.size, now-f.asked)
		}
		if share := float64(moved) / span.Seconds() / line.bytesPerSecond; share < 0.7 || longest > 2*line.roundTrip+20*time.Millisecond {
			t.Errorf("on %+v blobs use %.0f%% of the line, and queue for up to %v", line, 100*share, longest)
		}
	}
}
