package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// figures are what one run has found, by name.
type figures map[string]float64

// lost is the one figure of which the worst run counts, and not the median.
const lost = "lost"

type workload func(*trial) figures

// measure is one system's part in a row.
type measure struct {
	// who is the system, and after a space its variant, if it has several.
	who string
	run workload
	// cell is its text in the table, with figures' names in braces.
	cell string
	// once marks one that is too slow to repeat.
	once bool
}

func (m *measure) system() string {
	system, _, _ := strings.Cut(m.who, " ")
	return system
}

// results holds the runs of each measure. One that has failed has an entry with none.
type results map[*measure][]figures

// of returns a figure's median over the runs, or NaN.
func (r results) of(m *measure, figure string) float64 {
	var values []float64
	for _, f := range r[m] {
		if v, ok := f[figure]; ok && !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	if figure == lost {
		return quantile(values, 1)
	}
	return quantile(values, 0.5)
}

// measureAll goes on after a failure. A row's systems take turns, so that they meet the same machine.
func measureAll(ctx context.Context, s *settings, scale float64, systems []string) (all results, failures error) {
	all = results{}
	for _, r := range s.rows {
		name := r.name
		if scale != 1 {
			name = fmt.Sprintf("%s@%g", name, scale)
		}
		for run := range s.runs {
			for _, m := range r.measures {
				if ctx.Err() != nil {
					return all, errors.Join(failures, context.Cause(ctx))
				}
				if done, tried := all[m]; !slices.Contains(systems, m.system()) || len(done) > run || tried && (m.once || len(done) == 0) {
					continue
				}
				var found figures
				began := time.Now()
				if err := attempt(ctx, s, name, scale, func(t *trial) { found = m.run(t) }); err != nil {
					err = fmt.Errorf("%s, %s: %w", name, m.who, err)
					log.Println(err)
					all[m], failures = nil, errors.Join(failures, err)
					continue
				}
				all[m] = append(all[m], found)
				log.Printf("%s, %s, run %d (%.0f s): %s", name, m.who, run+1, time.Since(began).Seconds(), found)
			}
		}
	}
	return all, failures
}

func (f figures) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		words = append(words, name+"="+number(f[name]))
	}
	return strings.Join(words, " ")
}

// quantile sorts the values, and interpolates between them. It is NaN if there are none.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	whole, part := math.Modf(q * float64(len(values)-1))
	below, above := values[int(whole)], values[min(int(whole)+1, len(values)-1)]
	return below + part*(above-below)
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }
