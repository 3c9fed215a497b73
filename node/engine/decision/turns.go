package decision

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/node/engine/wait"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
)

const (
	// rotation is shared among the members that wait for a turn, so it is about the longest that one waits.
	rotation = 200 * time.Millisecond
	// A turn outlasts the answer to its holder's last batch by patience, or by patienceAfterWin if that was applied.
	patience         = 20 * time.Millisecond
	patienceAfterWin = 5 * time.Millisecond
	// Past these, batches take their chances.
	maxTurns    = 64
	maxTurnKeys = 8
)

// turns is the authority's contention manager. Left alone, every player who wants a busy key signs a batch for each
// version of it, all but one lose, and the last winner has the best start. So a member that has lost gets a turn at its
// keys, and others' batches wait in line meanwhile. That only changes the order in which batches are checked.
type turns struct{ all []*turn }

type turn struct {
	keys    []place
	holder  roles.Member
	began   time.Duration
	answers int           // that the holder has had. The first is usually a conflict, which brings it up to date.
	served  bool          // its last batch was applied, or it has had its share
	lapses  time.Duration // 0 while a batch of the holder's is being decided
	line    []*request
}

func (ts *turns) at(keys []place) *turn {
	for _, t := range ts.all {
		if slices.ContainsFunc(keys, func(p place) bool { return slices.Contains(t.keys, p) }) {
			return t
		}
	}
	return nil
}

// admit reports whether a request may be checked now. If not, it keeps it for step or end to return.
func (ts *turns) admit(req *request) bool {
	t := ts.at(req.expects)
	switch {
	case t == nil:
	case t.holder == req.from:
		t.lapses, req.turn = 0, t
	default:
		t.line = append(t.line, req)
		return false
	}
	return true
}

// answered takes the verdict on a request.
func (ts *turns) answered(req *request, v rpc.Verdict, now time.Duration) {
	switch t := req.turn; {
	case t != nil && t.holder == req.from:
		t.answers, t.served, t.lapses = t.answers+1, v.Outcome == rpc.Applied, now+patience
		if t.served {
			t.lapses = now + patienceAfterWin
		}
		if t.answers > 1 && len(t.line) > 0 && now-t.began >= rotation/time.Duration(len(t.line)) {
			t.served, t.lapses = true, now
		}
	case v.Reason == roles.Conflict && req.expects != nil && len(ts.all) < maxTurns && ts.at(req.expects) == nil:
		ts.all = append(ts.all, &turn{keys: req.expects, holder: req.from, began: now, answers: 1, lapses: now + patience})
	}
}

// step passes on the turns that are over, and returns the requests that may now be checked.
func (ts *turns) step(now time.Duration) (admitted []*request) {
	ts.all = slices.DeleteFunc(ts.all, func(t *turn) bool {
		if t.lapses == 0 || now < t.lapses {
			return false
		}
		// A loser that has not come back in time is far away, or does not try again. The rest may be the same, so they do not wait for each other.
		if !t.served || len(t.line) == 0 {
			admitted = append(admitted, t.line...)
			return true
		}
		next, line := t.line[0], t.line
		*t = turn{keys: next.expects, holder: next.from, began: now}
		for _, req := range line {
			if req.from == t.holder {
				req.turn, admitted = t, append(admitted, req)
			} else {
				t.line = append(t.line, req)
			}
		}
		return false
	})
	return admitted
}

// end ends every turn, and returns the requests that were in line.
func (ts *turns) end() (waiting []*request) {
	for _, t := range ts.all {
		waiting = append(waiting, t.line...)
	}
	ts.all = nil
	return waiting
}

// deadline returns the uptime at which step next has a request to return, or 0.
func (ts *turns) deadline() (at time.Duration) {
	for _, t := range ts.all {
		if len(t.line) > 0 {
			at = wait.Earliest(at, t.lapses)
		}
	}
	return at
}
