// Command compare measures worldnode beside Autobase, NATS and Colyseus, on loopback,
// and prints a Markdown table. From the repository's root:
//
//	go -C testnet/compare run .
//
// It is a module of its own, which keeps the other systems out of the product's
// go.mod. Memory and processor time are read from /proc, so they need Linux.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

const (
	worldnode = "worldnode"
	autobase  = "autobase"
	nats      = "nats"
	colyseus  = "colyseus"
)

var allSystems = []string{worldnode, autobase, nats, colyseus}

// settings is the command line, and what has been built for it.
type settings struct {
	rows    []row
	systems []string
	runs    int
	scale   float64
	growth  bool

	cache, profiles, scratch       string
	binary, natsServer, node       string
	autobaseScript, colyseusScript string
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if len(os.Args) == 2 && parts[os.Args[1]] != nil {
		err = playPart(ctx, parts[os.Args[1]])
	} else {
		err = compare(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func parseFlags() (*settings, error) {
	s := &settings{}
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	known := strings.Join(names, ", ")
	only := flag.String("only", "", "measure the rows whose name matches this `REGEXP`: "+known)
	systems := flag.String("systems", strings.Join(allSystems, ","), "the `LIST` of systems to measure")
	flag.IntVar(&s.runs, "runs", 3, "take the median of `N` runs")
	flag.Float64Var(&s.scale, "scale", 1, "multiply every size and span by this `FACTOR`, up to 10")
	flag.BoolVar(&s.growth, "growth", false, "also measure worldnode at a tenth of the scale, and print the ratios")
	flag.StringVar(&s.cache, "cache", "", "keep the prepared folders in this `DIR`; empty it when the way that data is stored changes")
	flag.StringVar(&s.profiles, "profile", "", "write the measured nodes' CPU and heap profiles to this `DIR`")
	flag.StringVar(&s.binary, "binary", "", "measure this worldnode `FILE` instead of building one")
	flag.StringVar(&s.node, "node", "node", "the `PATH` of Node 22 or later, for Autobase and Colyseus")
	flag.Parse()

	pattern, err := regexp.Compile("(?i)" + *only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	s.systems = strings.Fields(strings.ToLower(strings.ReplaceAll(*systems, ",", " ")))
	for _, name := range s.systems {
		if !slices.Contains(allSystems, name) {
			return nil, fmt.Errorf("-systems: %q is none of %s", name, strings.Join(allSystems, ", "))
		}
	}
	s.rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !pattern.MatchString(r.name) })
	switch {
	case flag.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag; choose rows with -only", flag.Arg(0))
	case len(s.rows) == 0:
		return nil, fmt.Errorf("-only %q matches none of the rows: %s", *only, known)
	case !slices.ContainsFunc(allSystems, s.needs):
		return nil, fmt.Errorf("-systems %q has no part in the chosen rows", *systems)
	case s.runs < 1:
		return nil, errors.New("-runs must be 1 or more")
	case !(s.scale > 0 && s.scale <= 10):
		return nil, errors.New("-scale must be above 0, and at most 10")
	}
	return s, nil
}

// needs reports whether a system was asked for, and has a part in a chosen row.
func (s *settings) needs(system string) bool {
	return slices.Contains(s.systems, system) && slices.ContainsFunc(s.rows, func(r row) bool {
		return slices.ContainsFunc(r.measures, func(m *measure) bool { return m.system() == system })
	})
}

func compare(ctx context.Context) error {
	s, err := parseFlags()
	if err != nil {
		return err
	}
	if s.scratch, err = os.MkdirTemp("", "worldnode-compare-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch)
	if err := s.setUp(ctx); err != nil {
		return err
	}

	full, err := measureAll(ctx, s, s.scale, s.systems)
	printTable(os.Stdout, s, full)
	printUpload(os.Stdout, full)
	if s.growth && s.needs(worldnode) {
		tenth, tenthErr := measureAll(ctx, s, s.scale/10, []string{worldnode})
		printGrowth(os.Stdout, s, tenth, full)
		err = errors.Join(err, tenthErr)
	}
	return err
}
