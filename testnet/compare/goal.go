package main

import (
	"math"
	"slices"
	"strings"
)

// goal is met if all its bounds are.
type goal struct {
	text   string
	bounds []bound
}

// bound limits a figure, or the ratio of two. Each is named WHO:FIGURE, or for worldnode just FIGURE.
type bound struct {
	figure, over string
	least, most  float64
}

func wants(text string, bounds ...bound) goal { return goal{text, bounds} }

func atMost(most float64, figure string) bound { return bound{figure: figure, most: most} }

func atLeast(least float64, figure string) bound { return bound{figure, "", least, math.Inf(1)} }

// within holds if figure is at most this many times over.
func within(times float64, figure, over string) bound { return bound{figure, over, 0, times} }

// beats holds if figure is at least this many times over.
func beats(times float64, figure, over string) bound { return bound{figure, over, times, math.Inf(1)} }

func (r row) figure(all results, name string) float64 {
	who, figure, qualified := strings.Cut(name, ":")
	if !qualified {
		who, figure = worldnode, name
	}
	at := slices.IndexFunc(r.measures, func(m *measure) bool { return m.who == who })
	if at < 0 {
		return math.NaN()
	}
	return all.of(r.measures[at], figure)
}

// judge returns the goal's cell: its text, whether it is met, and the ratios that say so.
func (r row) judge(all results, g goal) string {
	if len(g.bounds) == 0 {
		return ""
	}
	var ratios []string
	missed, unknown := false, false
	for _, b := range g.bounds {
		v := r.figure(all, b.figure)
		if b.over != "" {
			v /= r.figure(all, b.over)
			if !math.IsNaN(v) {
				ratios = append(ratios, number(v)+"×")
			}
		}
		missed, unknown = missed || v < b.least || v > b.most, unknown || math.IsNaN(v)
	}
	verdict := "met"
	if missed {
		verdict = "**missed**"
	} else if unknown {
		verdict = "not measured"
	}
	if len(ratios) > 0 {
		verdict += " (" + strings.Join(ratios, ", ") + ")"
	}
	return g.text + ": " + verdict
}
