package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/state/value"
)

func TestPercentilesAreCloseToThoseOfTheSortedSamples(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var halves [2]histogram
		samples := make([]time.Duration, 1+random.IntN(2000))
		for i := range samples {
			samples[i] = time.Duration(math.Exp2(41 * random.Float64())) // from 1 ns to half an hour
			halves[i%2].add(samples[i])
		}
		halves[0].merge(&halves[1])
		slices.Sort(samples)
		for _, p := range []int{1, 50, 95, 99, 100} {
			got, exact := halves[0].percentile(float64(p)), samples[(p*len(samples)+99)/100-1]
			if got < exact || got > exact+max(exact/64, time.Microsecond) || p == 100 && got != exact {
				t.Errorf("seed %d: p%d is %v, and exactly %v", seed, p, got, exact)
			}
		}
	}
}

func TestAHistogramTakesAnyDuration(t *testing.T) {
	var h histogram
	if l := latencyOf(&h); l != nil {
		t.Errorf("no samples have the latency %v", l)
	}
	h.add(-time.Second)
	h.add(math.MaxInt64)
	if low, high := h.percentile(50), h.percentile(99); low > time.Microsecond || high != math.MaxInt64 {
		t.Errorf("got %v and %v", low, high)
	}
}

func TestAMissingWriteIsReplacedOrLost(t *testing.T) {
	for _, c := range []struct {
		story         string
		seen          []uint64 // of 5
		moves, builds Outcome
	}{
		{"all", []uint64{1, 2, 3, 4, 5}, Outcome{5, 0, 0}, Outcome{5, 0, 0}},
		{"none but the greeting", []uint64{0}, Outcome{0, 0, 5}, Outcome{0, 0, 5}},
		{"a gap", []uint64{1, 4, 5}, Outcome{3, 2, 0}, Outcome{3, 0, 2}},
		{"a gap, and not the last", []uint64{1, 3, 4}, Outcome{3, 1, 1}, Outcome{3, 0, 2}},
		{"a snapshot repeats some", []uint64{1, 2, 2, 1, 5, 5}, Outcome{3, 2, 0}, Outcome{3, 0, 2}},
		{"out of order", []uint64{5, 4, 3, 2, 1}, Outcome{1, 4, 0}, Outcome{5, 0, 0}},
	} {
		var moves moveTally
		var builds buildTally
		var timedMoves, timedBuilds uint64
		for _, n := range c.seen {
			if moves.see(n) {
				timedMoves++
			}
			if builds.see(n) {
				timedBuilds++
			}
		}
		if got := moves.outcome(5); got != c.moves || timedMoves != got.Arrived {
			t.Errorf("%s: moves gave %+v with %d timed, want %+v", c.story, got, timedMoves, c.moves)
		}
		if got := builds.outcome(5); got != c.builds || timedBuilds != got.Arrived {
			t.Errorf("%s: builds gave %+v with %d timed, want %+v", c.story, got, timedBuilds, c.builds)
		}
	}
}

func TestAScheduleFitsTheDurationAndSkipsLateTicks(t *testing.T) {
	for rate, want := range map[float64]uint64{0: 0, 1e-300: 1, 0.5: 5, 7: 70, 30: 300, 1000: 10_000} {
		s := newSchedule(rate, 10*time.Second, 7, 8)
		if s.count != want || want > 0 && s.due(want-1) >= 10*time.Second {
			t.Errorf("at %v Hz: %+v, want %d ticks within 10s", rate, s, want)
		}
	}
	s := newSchedule(10, time.Minute, 1, 2) // due at 50 ms, 150 ms and so on
	for now, want := range map[time.Duration]uint64{51: 1, 249: 1, 251: 2, 1000: 9} {
		if got := s.after(0, now*time.Millisecond); got != want {
			t.Errorf("at %d ms the next tick is %d, want %d", now, got, want)
		}
	}
}

func TestAReportWarnsWhenItsFiguresCannotBeTrusted(t *testing.T) {
	for _, c := range []struct {
		report Report
		want   string
	}{
		{Report{Machine: Machine{Cores: 4, CoresUsed: 3, TimerLag: 1}, Realtime: &Channel{Planned: 100, Sent: 95}}, ""},
		{Report{Machine: Machine{Cores: 4, CoresUsed: 3.5, TimerLag: 1}}, "CPU was the limit"},
		{Report{Machine: Machine{Cores: 4, CoresUsed: 0.1, TimerLag: 20}}, "CPU was the limit"},
		{Report{Durable: &Channel{Planned: 100, Sent: 60}}, "only 60 of their 100 durable writes"},
		{Report{Links: []Link{{Rate: 30}, {Rate: 5, SlowedTo: 5}}}, "slowing realtime keys on 1 of the 2 links"},
		{Report{Others: 2, OthersAgree: 1}, "Not every other member"},
	} {
		c.report.judge()
		got := strings.Join(c.report.Warnings, "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") || c.report.Machine.Limited != strings.Contains(c.want, "CPU") {
			t.Errorf("%+v: want %q", c.report, c.want)
		}
	}
}

func TestAPlanPastALimitNamesItsFlag(t *testing.T) {
	for want, change := range map[string]func(*Plan){
		"--bots is 1;":         func(p *Plan) { p.Bots = 1 },
		"--bots is 65;":        func(p *Plan) { p.Bots = 65 },
		"--rate is NaN":        func(p *Plan) { p.Rate = math.NaN() },
		"--build-rate is -1":   func(p *Plan) { p.BuildRate = -1 },
		"nothing to measure":   func(p *Plan) { p.Rate, p.BuildRate = 0, 0 },
		"--value-size is 63":   func(p *Plan) { p.ValueSize = 63 },
		"--duration is 2h":     func(p *Plan) { p.Duration = 2 * time.Hour },
		"the limit is 1000000": func(p *Plan) { p.BuildRate, p.Duration = 1000, time.Hour },
		"the limit is 4.0 GiB": func(p *Plan) { p.BuildRate, p.ValueSize = 1000, MaxValueSize },
		"--move-prefix has 0":  func(p *Plan) { p.MovePrefix = "" },
		"--build-prefix: ":     func(p *Plan) { p.BuildPrefix = "\xff" },
	} {
		p := Plan{Bots: 8, Rate: 30, BuildRate: 2, ValueSize: 100, Duration: 10 * time.Second, MovePrefix: "a:", BuildPrefix: "b:"}
		if err := p.Check(); err != nil {
			t.Fatal(err)
		}
		change(&p)
		if err := p.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAValueIsAboutTheSizeAskedFor(t *testing.T) {
	for _, size := range []int64{MinValueSize, 100, MaxValueSize} {
		b := bot{run: &run{plan: Plan{ValueSize: size}, epoch: time.Now().Add(-time.Minute)}}
		set, err := b.write("key", 300)
		if err != nil {
			t.Fatal(err)
		}
		if got := int64(len(set["value"].(value.Value))); got < size-4 || got > size+4 {
			t.Errorf("got %d bytes, want about %d", got, size)
		}
	}
}
