package chaos

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// clockMargin is how long after one write another node's must begin, to be sure of a later clock.
const clockMargin = 10 * time.Millisecond

// What a run can find wrong with durable keys.
var (
	ErrLost     = errors.New("an acknowledged write is lost")
	errInvented = errors.New("a value that nobody can have written")
)

// place is a key in a map, or in "" if it is room-wide.
type place struct{ scope, key string }

func (p place) String() string { return fmt.Sprintf("%s in the map %q", p.key, p.scope) }

// hash identifies a value. No two writes have the same value. For a counter it is the sum, and for a cell the tile's id.
type hash uint64

const absent hash = 0

// write is one call: a set, an erase, a batch or an edit of a cell.
type write struct {
	hash   hash
	member string // "" for what a check found on every node
	began  time.Time
	// ended is when it was acknowledged, or its process was seen to be gone. Until then it is zero.
	ended time.Time
	acked bool
}

func (w *write) String() string {
	what := fmt.Sprintf("the value %x", w.hash)
	if w.hash == absent {
		what = "no value"
	}
	if w.member == "" {
		return what + " as at the last check"
	}
	return fmt.Sprintf("%s as %s wrote at %s", what, w.member, w.began.Format(clockFormat))
}

const clockFormat = "15:04:05.000"

// beats reports whether w must win over old. All the nodes share one clock.
// Of two writes that overlap, either may win.
func (w *write) beats(old *write) bool {
	ended := old.ended
	if old.member != w.member {
		ended = ended.Add(clockMargin)
	}
	return w.member != "" && (old.member == "" || !old.ended.IsZero() && ended.Before(w.began))
}

// reading is what one node showed of the room-wide durable keys and those of one map.
type reading struct {
	member string
	mapID  string
	began  time.Time
	hashes map[place]hash
	// settled means that the node must have every member's writes, and not only its own.
	settled bool
}

// ledger is the record of writes since the last check. It is safe for concurrent use.
type ledger struct {
	mu sync.Mutex
	// The first write of each place stands for what the last check found there.
	writes map[place][]*write
}

func newLedger() *ledger { return &ledger{writes: map[place][]*write{}} }

// begin records a write before it is sent.
func (l *ledger) begin(now time.Time, member string, m hash, places ...place) *write {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := &write{hash: m, member: member, began: now}
	for _, p := range places {
		if l.writes[p] == nil {
			l.writes[p] = []*write{{acked: true}}
		}
		l.writes[p] = append(l.writes[p], w)
	}
	return w
}

// end records that a write can take effect no later than now. Unless acked, it may or may not have.
func (l *ledger) end(now time.Time, w *write, acked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w.ended, w.acked = now, acked
}

// touched reports whether a place has been written since the last check.
func (l *ledger) touched(p place) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.writes[p]) > 1
}

// judge passes a reading if each key shows a write that no acknowledged one beats.
func (l *ledger) judge(r reading) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for p := range r.hashes {
		if l.writes[p] == nil && p.is(plainKey, cell) {
			return fmt.Errorf("%w: %v", errInvented, p)
		}
	}
	var wrong []error
	for p, writes := range l.writes {
		if p.scope == "" || p.scope == r.mapID {
			if err := r.judge(p, writes); err != nil {
				wrong = append(wrong, err)
			}
		}
	}
	if len(wrong) > 1 {
		return fmt.Errorf("%d keys are wrong:\n%w", len(wrong), errors.Join(wrong[:min(len(wrong), 5)]...))
	}
	return errors.Join(wrong...)
}

func (r reading) judge(p place, writes []*write) error {
	shown := r.hashes[p]
	var loss error
	for _, w := range writes {
		if w.hash != shown {
			continue
		}
		i := slices.IndexFunc(writes, func(newer *write) bool { return r.owes(newer) && newer.beats(w) })
		if i < 0 {
			return nil
		}
		loss = fmt.Errorf("%w: %v has %v, in place of %v", ErrLost, p, w, writes[i])
	}
	switch {
	case loss != nil:
		return loss
	case shown == absent:
		return fmt.Errorf("%w: %v has gone, and had %v", ErrLost, p, writes[0])
	}
	return fmt.Errorf("%w, or one that had been overwritten by the last check: %v has %x", errInvented, p, shown)
}

// owes reports whether the node had to hold w when the reading began.
func (r reading) owes(w *write) bool {
	return w.acked && w.ended.Before(r.began) && (r.settled || w.member == r.member)
}

// settle forgets every write, in favour of what all the nodes have been found to hold.
func (l *ledger) settle(hashes map[place]hash) {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.writes)
	for p, m := range hashes {
		if p.is(plainKey, cell) {
			l.writes[p] = []*write{{hash: m, acked: true}}
		}
	}
}
