package remote

import (
	"math"
	"testing"

	"github.com/worldnode/worldnode/state/value"
)

func TestAnAddIsShownOnceWhateverArrivesMeanwhile(t *testing.T) {
	m := mirror{confirmed: map[string]Entry{}, overlay: map[string]*unanswered{}, owned: map[string]change{}}
	valueOf := func(x any) value.Value {
		v, _ := value.From(x)
		return v
	}
	hear := func(x any) { m.changed(Changed{Changes: []Entry{{Key: "n", Value: valueOf(x), Version: "v"}}}) }
	add := func(amount int64) []change {
		changes := addRequest("n", Add{Amount: amount}).changes
		m.write(changes)
		return changes
	}
	want := func(x any, version string) {
		t.Helper()
		if e, _ := m.get("n"); e.Value.String() != valueOf(x).String() || e.Version != version {
			t.Fatalf("the mirror has %v, want %v at version %q", e, x, version)
		}
	}
	first, second, third := add(1), add(10), add(100)
	want(111, "")
	hear(5001) // the first, on top of another member's 5000
	want(111, "")
	m.answered(first, answer{Value: valueOf(5001)})
	want(5111, "")
	m.answered(second, answer{refused: true})
	want(5101, "")
	hear(5101)
	m.answered(third, answer{Value: valueOf(5101)})
	want(5101, "v")

	for _, x := range []any{"text", 1.0, math.MaxInt64} {
		hear(x)
		doomed, another := add(1), add(2)
		want(x, "v")
		m.answered(doomed, answer{refused: true})
		want(x, "v")
		m.answered(another, answer{refused: true})
	}
}
