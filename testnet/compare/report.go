package main

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

var placeholder = regexp.MustCompile(`\{(\w+)\}`)

// number has three significant digits, or all those before the point.
func number(v float64) string {
	switch {
	case math.IsNaN(v) || math.IsInf(v, 0):
		return "?"
	case math.Abs(v) >= 100:
		return humanize.Comma(int64(math.Round(v)))
	}
	return fmt.Sprintf("%.3g", v)
}

func printRow(w io.Writer, cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }

func printHead(w io.Writer, cells ...string) {
	fmt.Fprintln(w)
	printRow(w, cells...)
	printRow(w, slices.Repeat([]string{"---"}, len(cells))...)
}

func printTable(w io.Writer, s *settings, all results) {
	fmt.Fprintf(w, "Medians of %d runs on %d cores, %s/%s, %s. Losses are the worst run's.", s.runs, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if s.scale != 1 {
		fmt.Fprintf(w, " Sizes are %g of what the rows say, and the goals are not scaled.", s.scale)
	}
	if s.profiles != "" {
		fmt.Fprint(w, " The nodes were profiled, which costs time and memory.")
	}
	fmt.Fprintln(w)
	printHead(w, "Workload", "worldnode", "Autobase", "NATS", "Colyseus", "Must", "Aim")
	for _, r := range s.rows {
		cells := []string{r.workload}
		for _, system := range allSystems {
			cells = append(cells, r.cellOf(all, system, s.runs))
		}
		printRow(w, append(cells, r.judge(all, r.must), r.judge(all, r.aim))...)
	}
}

func (r row) cellOf(all results, system string, runs int) string {
	var variants []string
	for _, m := range r.measures {
		done, tried := all[m]
		if m.system() != system || !tried {
			continue
		}
		text := placeholder.ReplaceAllStringFunc(r.textOf(m), func(name string) string { return number(all.of(m, strings.Trim(name, "{}"))) })
		if len(done) == 0 {
			text = "**failed**"
		} else if len(done) < runs {
			text += fmt.Sprintf(" (%d of %d runs)", len(done), runs)
		}
		variants = append(variants, text)
	}
	return strings.Join(variants, "; ")
}

func printUpload(w io.Writer, all results) {
	sizes, rates := []string{"Players at 30 Hz"}, []string{"Each node's upload before encryption, KB/s"}
	for size := range slices.Max(roomSizes) + 1 {
		if rate := all.of(roomOf64, uploadAt(size)); !math.IsNaN(rate) {
			sizes, rates = append(sizes, fmt.Sprint(size)), append(rates, number(rate))
		}
	}
	if len(sizes) > 1 {
		printHead(w, sizes...)
		printRow(w, rates...)
	}
}

func printGrowth(w io.Writer, s *settings, tenth, full results) {
	printHead(w, "Row", "Figure", "At a tenth", "In full", "Ratio")
	for _, r := range s.rows {
		m := r.measures[0]
		for _, name := range placeholder.FindAllStringSubmatch(r.textOf(m), -1) {
			small, large := tenth.of(m, name[1]), full.of(m, name[1])
			printRow(w, r.name, name[1], number(small), number(large), number(large/small))
		}
	}
}
