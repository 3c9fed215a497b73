package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func rowNamed(name string) row {
	return rows[slices.IndexFunc(rows, func(r row) bool { return r.name == name })]
}

func TestTheTableJudgesMediansAndTheWorstLoss(t *testing.T) {
	r := rowNamed("realtime")
	ours, theirs := r.measures[0], r.measures[1]
	for _, c := range []struct {
		all  results
		want string
	}{
		{results{ours: {{"p50": 9, lost: 0}, {"p50": 0.5, lost: 0}, {"p50": 1, lost: 0}}, theirs: {{"p50": 0.4, lost: 0}}},
			"| 1 ms, 0 lost |  | core 0.4 ms, 0 lost (1 of 3 runs) |  | within 3× of core NATS, none lost: met (2.5×) | 2×: **missed** (2.5×) |"},
		{results{ours: {{"p50": 1, lost: 0}, {"p50": 1, lost: 1200}, {"p50": 1, lost: 0}}},
			"| 1 ms, 1,200 lost |  |  |  | within 3× of core NATS, none lost: **missed** | 2×: not measured |"},
		{results{ours: nil}, "| **failed** |  |  |  | within 3× of core NATS, none lost: not measured | 2×: not measured |"},
	} {
		var table strings.Builder
		printTable(&table, &settings{rows: []row{r}, runs: 3, scale: 1}, c.all)
		if !strings.HasSuffix(table.String(), c.want+"\n") {
			t.Errorf("got\n%swant its end to be\n%s", &table, c.want)
		}
	}
}

func TestEveryGoalReadsFiguresThatItsRowShows(t *testing.T) {
	for _, r := range rows {
		all := results{}
		for _, m := range r.measures {
			shown := figures{}
			for _, name := range placeholder.FindAllStringSubmatch(r.textOf(m), -1) {
				shown[name[1]] = 1
			}
			all[m] = []figures{shown}
		}
		for _, b := range slices.Concat(r.must.bounds, r.aim.bounds) {
			if math.IsNaN(r.figure(all, b.figure)) || b.over != "" && math.IsNaN(r.figure(all, b.over)) {
				t.Errorf("the row %s lacks a figure of %+v", r.name, b)
			}
		}
	}
}

func TestLossCountsWhatWasSentWithinTheWindow(t *testing.T) {
	m := match{diaries: []diary{
		{Sent: []int64{5, 10, 15, 20}, Got: []delivery{{12, 1e6}}},
		{Sent: []int64{12}, Got: []delivery{{5, 9e6}, {15, 3e6}}},
	}}
	if f := m.over(window{10, 20}); f[lost] != 1 || f["p50"] != 2 {
		t.Errorf("got %s, want 1 lost and a p50 of 2", f)
	}
}

func TestAGuestTimesOnlyTheOthersOfItsRoom(t *testing.T) {
	from := func(number, sent int) string { return fmt.Sprintf("..%s%016x%04x..", mark, sent, number) }
	g := &guest{number: 9, heard: map[uint16]bool{}}
	if err := g.note([]byte(from(8, 1e6)+from(9, 2e6)+from(15, 3e6)+from(10, 4e6)), 5e6); err != nil {
		t.Fatal(err)
	}
	if took := g.latencies(window{1e6, 4e6}); !slices.Equal(took, []float64{4, 2}) {
		t.Errorf("got %v ms, want 4 and 2", took)
	}
	if g.note([]byte(from(16, 1)), 2) == nil {
		t.Error("a position from another room was taken")
	}
}
