package bench

import (
	"fmt"
	"time"
)

// Report is what a run measured.
type Report struct {
	Bots    int     `json:"bots"`
	Seconds float64 `json:"seconds"`
	// A channel that the plan left out is nil.
	Realtime *Channel `json:"realtime,omitempty"`
	Durable  *Channel `json:"durable,omitempty"`
	Upload   Traffic  `json:"upload"`
	Download Traffic  `json:"download"`
	Links    []Link   `json:"links"`
	// DigestsAgree is about the bots. Others counts the other members who were
	// online at the end, and OthersAgree those of them with the same digest.
	DigestsAgree bool     `json:"digests_agree"`
	Others       int      `json:"others"`
	OthersAgree  int      `json:"others_agree"`
	Machine      Machine  `json:"machine"`
	Warnings     []string `json:"warnings"`
}

// Channel is how the moves fared, or the builds.
type Channel struct {
	// Planned and Sent count the writes of all the bots.
	Planned uint64 `json:"planned"`
	Sent    uint64 `json:"sent"`
	Outcome
	Latency *Latency `json:"latency_ms,omitempty"` // nil if nothing arrived
}

// Latency is in milliseconds, from before one bot's call to another's notification.
type Latency struct {
	P50 float64 `json:"p50"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
	Max float64 `json:"max"`
}

// Traffic is in bytes a second for one bot, before encryption.
type Traffic struct {
	Mean float64 `json:"mean"`
	Max  float64 `json:"max"`
}

// Machine is how hard this machine had to work while the bots wrote.
type Machine struct {
	Cores     int     `json:"cores"`
	CoresUsed float64 `json:"cores_used"`
	// TimerLag is the p95 of how late a timer fired, in milliseconds. Unlike
	// CoresUsed, it also rises when other programs have the processor.
	TimerLag float64 `json:"timer_lag_ms"`
	Limited  bool    `json:"cpu_limited"`
}

// The CPU was the limit past either of these.
const (
	busyShare  = 0.8
	lateMillis = 5
)

func millis(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func latencyOf(h *histogram) *Latency {
	if h.count == 0 {
		return nil
	}
	return &Latency{millis(h.percentile(50)), millis(h.percentile(95)), millis(h.percentile(99)), millis(h.longest)}
}

func trafficOf(bytes []int64, over time.Duration) (t Traffic) {
	for _, n := range bytes {
		rate := float64(n) / over.Seconds()
		t.Mean += rate / float64(len(bytes))
		t.Max = max(t.Max, rate)
	}
	return t
}

// Lost counts the lost deliveries of both channels.
func (r *Report) Lost() (n uint64) {
	for _, c := range []*Channel{r.Realtime, r.Durable} {
		if c != nil {
			n += c.Lost
		}
	}
	return n
}

// judge sets Machine.Limited and Warnings from the figures.
func (r *Report) judge() {
	r.Warnings = []string{}
	warn := func(format string, args ...any) { r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...)) }
	m := &r.Machine
	m.Limited = m.CoresUsed > busyShare*float64(m.Cores) || m.TimerLag > lateMillis
	if m.Limited {
		warn("This machine's CPU was the limit, not the room: the bots used %.1f of %d cores, and timers ran %.1f ms late at p95. "+
			"Use fewer bots or lower rates, or close other programs.", m.CoresUsed, m.Cores, m.TimerLag)
	}
	short := func(c *Channel, what string) {
		if c != nil && c.Sent*100 < c.Planned*95 {
			warn("The bots fell behind, and made only %d of their %d %s, so the load was lighter than was asked for.", c.Sent, c.Planned, what)
		}
	}
	short(r.Realtime, "moves")
	short(r.Durable, "durable writes")
	slowed := 0
	for _, l := range r.Links {
		if l.SlowedTo > 0 {
			slowed++
		}
	}
	if slowed > 0 {
		warn("The default upload budget was slowing realtime keys on %d of the %d links. "+
			"For a game, raise --upload on its node, set a realtime focus, or add a preferred host.", slowed, len(r.Links))
	}
	if r.OthersAgree < r.Others {
		warn("Not every other member reported the bots' digest. Either one is behind, or somebody else was still writing durable keys.")
	}
}
