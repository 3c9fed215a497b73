package blobs

import "time"

const (
	minPiece  = 16 << 10
	maxPiece  = 256 << 10
	minWindow = 2 * minPiece
	maxWindow = 4 << 20
	// queueBudget is how long a blob may make other traffic queue on a line with no delay of its own.
	queueBudget = time.Millisecond
)

// window is delay-based congestion control, in the manner of LEDBAT, for the blobs on one
// link. Realtime keys and heartbeats share its connection, and would wait behind whatever
// fills its buffers. So the receiver asks for only as much as comes without raising the delay.
type window struct {
	size     int // bytes that may be on their way; 0 is minWindow
	inFlight int
	quickest time.Duration
}

func (w *window) pieceSize() int { return min(max(w.size/4, minPiece), maxPiece) }

func (w *window) open() bool { return w.inFlight+w.pieceSize() <= max(w.size, minWindow) }

// arrived takes a piece that was asked for as asked bytes, and brought got after a delay.
func (w *window) arrived(asked, got int, delay time.Duration) {
	w.inFlight -= asked
	if w.quickest == 0 || delay < w.quickest {
		w.quickest = delay
	}
	change := got
	if delay-w.quickest > queueBudget+w.quickest/4 {
		change = -got / 2
	}
	w.size = min(max(w.size+change, minWindow), maxWindow)
}
