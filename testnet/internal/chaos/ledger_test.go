package chaos

import (
	"errors"
	"maps"
	"testing"
	"time"
)

var door, gate = place{"", "room:door"}, place{"cave", "map:gate"}

// at is a time in a test's story, in milliseconds.
func at(n int) time.Time { return time.Unix(1000, 0).Add(time.Duration(n) * time.Millisecond) }

// told is a write to the door. With an end of 0 it is still under way.
type told struct {
	member       string
	mark         mark
	began, ended int
	inDoubt      bool
}

func TestTheLedgerAllowsOnlyWhatNoAcknowledgedWriteBeats(t *testing.T) {
	const checked, one, two, never mark = 10, 1, 2, 99
	for _, c := range []struct {
		name   string
		before mark // what the last check found
		writes []told
		// shown has the verdict on each value, for a node that must have every write.
		shown map[mark]error
	}{
		{"a new key is lost", absent, []told{{"ana", one, 1, 2, false}},
			map[mark]error{one: nil, absent: ErrLost, never: errInvented}},
		{"a key is lost after its check", checked, nil,
			map[mark]error{checked: nil, absent: ErrLost, never: errInvented}},
		{"a value is stale since the check", checked, []told{{"ana", one, 1, 2, false}},
			map[mark]error{one: nil, checked: ErrLost, absent: ErrLost}},
		{"a member's earlier value is stale", absent, []told{{"ana", one, 1, 2, false}, {"ana", two, 3, 4, false}},
			map[mark]error{two: nil, one: ErrLost, absent: ErrLost}},
		{"another member's earlier value is stale", absent, []told{{"ana", one, 1, 2, false}, {"bo", two, 13, 14, false}},
			map[mark]error{two: nil, one: ErrLost}},
		{"an erased value is resurrected", checked, []told{{"ana", one, 1, 2, false}, {"bo", absent, 20, 21, false}},
			map[mark]error{absent: nil, one: ErrLost, checked: ErrLost}},
		{"an erase outlives a later value", checked, []told{{"ana", absent, 1, 2, false}, {"bo", one, 20, 21, false}},
			map[mark]error{one: nil, absent: ErrLost}},
		{"either of two that overlap wins", checked, []told{{"ana", one, 1, 50, false}, {"bo", two, 20, 21, false}},
			map[mark]error{one: nil, two: nil, checked: ErrLost}},
		{"either of two within the clocks' leeway wins", absent, []told{{"ana", one, 1, 2, false}, {"bo", two, 11, 12, false}},
			map[mark]error{one: nil, two: nil}},
		{"a write in doubt may have been made", checked, []told{{"ana", one, 1, 2, true}},
			map[mark]error{one: nil, checked: nil, absent: ErrLost}},
		{"a write in doubt is stale after a later one", absent, []told{{"ana", one, 1, 2, true}, {"ana", two, 3, 4, false}},
			map[mark]error{two: nil, one: ErrLost}},
		{"a write under way may come last", absent, []told{{"ana", one, 1, 0, true}, {"bo", two, 50, 51, false}},
			map[mark]error{one: nil, two: nil, absent: ErrLost}},
		{"a write acknowledged during the reading may be missing", checked, []told{{"ana", one, 99, 101, false}},
			map[mark]error{one: nil, checked: nil}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLedger()
			l.settle(holding(door, c.before))
			for _, w := range c.writes {
				if begun := l.begin(at(w.began), w.member, w.mark, door); w.ended != 0 {
					l.end(at(w.ended), begun, !w.inDoubt)
				}
			}
			for m, want := range c.shown {
				if got := l.judge(reading{member: "cy", began: at(100), marks: holding(door, m), settled: true}); !errors.Is(got, want) {
					t.Errorf("showing %d gave %v, want %v", m, got, want)
				}
			}
		})
	}
}

func holding(p place, m mark) map[place]mark {
	if m == absent {
		return nil
	}
	return map[place]mark{p: m}
}

func TestACheckForgetsWhatWasOverwrittenOrErased(t *testing.T) {
	l := newLedger()
	l.end(at(2), l.begin(at(1), "ana", 1, door, gate), true)
	l.end(at(4), l.begin(at(3), "ana", 2, door), true)
	l.end(at(6), l.begin(at(5), "ana", absent, gate), true)
	l.settle(holding(door, 2))
	for name, c := range map[string]struct {
		marks map[place]mark
		want  error
	}{
		"as checked":  {map[place]mark{door: 2}, nil},
		"stale":       {map[place]mark{door: 1}, errInvented},
		"resurrected": {map[place]mark{door: 2, gate: 1}, errInvented},
	} {
		if got := l.judge(reading{member: "bo", mapID: "cave", began: at(100), marks: c.marks}); !errors.Is(got, c.want) {
			t.Errorf("%s gave %v, want %v", name, got, c.want)
		}
	}
}

func TestBetweenChecksANodeOwesItsOwnWritesInTheMapThatItShows(t *testing.T) {
	l := newLedger()
	l.end(at(2), l.begin(at(1), "ana", 1, gate), true)
	for _, c := range []struct {
		member, mapID string
		want          error
	}{{"ana", "cave", ErrLost}, {"ana", "hill", nil}, {"bo", "cave", nil}} {
		if got := l.judge(reading{member: c.member, mapID: c.mapID, began: at(100)}); !errors.Is(got, c.want) {
			t.Errorf("%s showing nothing in %s gave %v, want %v", c.member, c.mapID, got, c.want)
		}
	}
}

func TestATornBatchIsNoticed(t *testing.T) {
	group, marks := door.group(groupWidth), map[place]mark{gate: 7}
	for _, p := range group {
		marks[p] = 1
	}
	mixed, short := maps.Clone(marks), maps.Clone(marks)
	mixed[group[0]] = 2
	delete(short, group[0])
	if a, b, c := whole(marks), whole(mixed), whole(short); a != nil || !errors.Is(b, errTorn) || !errors.Is(c, errTorn) {
		t.Errorf("whole: %v\nmixed: %v\nshort: %v", a, b, c)
	}
}
