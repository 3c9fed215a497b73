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
	hash         hash
	began, ended int
	inDoubt      bool
}

func TestTheLedgerAllowsOnlyWhatNoAcknowledgedWriteBeats(t *testing.T) {
	const checked, one, two, never hash = 10, 1, 2, 99
	for _, c := range []struct {
		name   string
		before hash // what the last check found
		writes []told
		// shown has the verdict on each value, for a node that must have every write.
		shown map[hash]error
	}{
		{"a new key is lost", absent, []told{{"ana", one, 1, 2, false}},
			map[hash]error{one: nil, absent: ErrLost, never: errInvented}},
		{"a key is lost after its check", checked, nil,
			map[hash]error{checked: nil, absent: ErrLost, never: errInvented}},
		{"a value is stale since the check", checked, []told{{"ana", one, 1, 2, false}},
			map[hash]error{one: nil, checked: ErrLost, absent: ErrLost}},
		{"a member's earlier value is stale", absent, []told{{"ana", one, 1, 2, false}, {"ana", two, 3, 4, false}},
			map[hash]error{two: nil, one: ErrLost, absent: ErrLost}},
		{"another member's earlier value is stale", absent, []told{{"ana", one, 1, 2, false}, {"bo", two, 13, 14, false}},
			map[hash]error{two: nil, one: ErrLost}},
		{"an erased value is resurrected", checked, []told{{"ana", one, 1, 2, false}, {"bo", absent, 20, 21, false}},
			map[hash]error{absent: nil, one: ErrLost, checked: ErrLost}},
		{"an erase outlives a later value", checked, []told{{"ana", absent, 1, 2, false}, {"bo", one, 20, 21, false}},
			map[hash]error{one: nil, absent: ErrLost}},
		{"either of two that overlap wins", checked, []told{{"ana", one, 1, 50, false}, {"bo", two, 20, 21, false}},
			map[hash]error{one: nil, two: nil, checked: ErrLost}},
		{"either of two within the clocks' margin wins", absent, []told{{"ana", one, 1, 2, false}, {"bo", two, 11, 12, false}},
			map[hash]error{one: nil, two: nil}},
		{"a write in doubt may have been made", checked, []told{{"ana", one, 1, 2, true}},
			map[hash]error{one: nil, checked: nil, absent: ErrLost}},
		{"a write in doubt is stale after a later one", absent, []told{{"ana", one, 1, 2, true}, {"ana", two, 3, 4, false}},
			map[hash]error{two: nil, one: ErrLost}},
		{"a write under way may come last", absent, []told{{"ana", one, 1, 0, true}, {"bo", two, 50, 51, false}},
			map[hash]error{one: nil, two: nil, absent: ErrLost}},
		{"a write acknowledged during the reading may be missing", checked, []told{{"ana", one, 99, 101, false}},
			map[hash]error{one: nil, checked: nil}},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := newLedger()
			l.settle(holding(door, c.before))
			for _, w := range c.writes {
				if begun := l.begin(at(w.began), w.member, w.hash, door); w.ended != 0 {
					l.end(at(w.ended), begun, !w.inDoubt)
				}
			}
			for m, want := range c.shown {
				if got := l.judge(reading{member: "cy", began: at(100), hashes: holding(door, m), settled: true}); !errors.Is(got, want) {
					t.Errorf("showing %d gave %v, want %v", m, got, want)
				}
			}
		})
	}
}

func holding(p place, m hash) map[place]hash {
	if m == absent {
		return nil
	}
	return map[place]hash{p: m}
}

func TestACheckForgetsWhatWasOverwrittenOrErased(t *testing.T) {
	l := newLedger()
	l.end(at(2), l.begin(at(1), "ana", 1, door, gate), true)
	l.end(at(4), l.begin(at(3), "ana", 2, door), true)
	l.end(at(6), l.begin(at(5), "ana", absent, gate), true)
	l.settle(holding(door, 2))
	for name, c := range map[string]struct {
		hashes map[place]hash
		want   error
	}{
		"as checked":  {map[place]hash{door: 2}, nil},
		"stale":       {map[place]hash{door: 1}, errInvented},
		"resurrected": {map[place]hash{door: 2, gate: 1}, errInvented},
	} {
		if got := l.judge(reading{member: "bo", mapID: "cave", began: at(100), hashes: c.hashes}); !errors.Is(got, c.want) {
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
	group, hashes := door.group(groupWidth), map[place]hash{gate: 7}
	for _, p := range group {
		hashes[p] = 1
	}
	mixed, short := maps.Clone(hashes), maps.Clone(hashes)
	mixed[group[0]] = 2
	delete(short, group[0])
	if a, b, c := whole(hashes), whole(mixed), whole(short); a != nil || !errors.Is(b, errTorn) || !errors.Is(c, errTorn) {
		t.Errorf("whole: %v\nmixed: %v\nshort: %v", a, b, c)
	}
}
