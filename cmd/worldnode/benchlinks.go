package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/bench"
)

const (
	// maxLinkRows is all the links of four bots.
	maxLinkRows = 12
	// unusualLoss is the share of lost datagrams from which a link is listed.
	unusualLoss = 0.01
)

// describeLinks sums up the links of each carrier.
func describeLinks(links []bench.Link) string {
	var parts []string
	for _, carrier := range []string{bench.Datagram, bench.Stream} {
		var rates, losses []float64
		for _, l := range carriedBy(links, carrier) {
			if rates = append(rates, l.Rate); l.Loss != nil {
				losses = append(losses, *l.Loss)
			}
		}
		if len(rates) == 0 {
			continue
		}
		span := slices.Compact([]string{fmt.Sprintf("%.0f", slices.Min(rates)), fmt.Sprintf("%.0f", slices.Max(rates))})
		part := fmt.Sprintf("%d by %s, at %s packets a second", len(rates), carrier, strings.Join(span, " to "))
		if len(losses) > 0 {
			part += fmt.Sprintf(", with up to %.1f%% loss", 100*slices.Max(losses))
		}
		parts = append(parts, part)
	}
	return cmp.Or(strings.Join(parts, "; "), "none")
}

func carriedBy(links []bench.Link, carrier string) []bench.Link {
	return slices.DeleteFunc(slices.Clone(links), func(l bench.Link) bool { return l.Carrier != carrier })
}

// unusualLinks returns those that are slowed, then those that lose datagrams, are forwarded, or have the rarer carrier.
func unusualLinks(links []bench.Link) []bench.Link {
	rarer := bench.Stream
	if 2*len(carriedBy(links, bench.Stream)) > len(links) {
		rarer = bench.Datagram
	}
	reason := func(l bench.Link) int {
		return slices.Index([]bool{l.SlowedTo > 0, l.Loss != nil && *l.Loss >= unusualLoss, l.Via != "", l.Carrier == rarer}, true)
	}
	unusual := slices.DeleteFunc(slices.Clone(links), func(l bench.Link) bool { return reason(l) < 0 })
	slices.SortStableFunc(unusual, func(a, b bench.Link) int { return reason(a) - reason(b) })
	return unusual
}

// linkTable returns a row for every link if they are few, and otherwise for the first unusual ones. more counts the unusual ones that are left out.
func linkTable(links []bench.Link) (rows [][]string, more int) {
	heading := "link"
	if len(links) > maxLinkRows {
		heading, links = "unusual link", unusualLinks(links)
	}
	if len(links) == 0 {
		return nil, 0
	}
	rows = [][]string{{heading, "carrier", "loss", "packets/s", "slowed to", "via"}}
	for _, l := range links[:min(len(links), maxLinkRows)] {
		loss, slowed := "-", "-"
		if l.Loss != nil {
			loss = fmt.Sprintf("%.1f%%", 100**l.Loss)
		}
		if l.SlowedTo > 0 {
			slowed = fmt.Sprintf("%.3g/s", l.SlowedTo)
		}
		rows = append(rows, []string{l.From + " to " + shortID(l.To), l.Carrier, loss, fmt.Sprintf("%.0f", l.Rate), slowed, cmp.Or(shortID(l.Via), "-")})
	}
	return rows, len(links) - (len(rows) - 1)
}

func printLinks(out *output, links []bench.Link) {
	rows, more := linkTable(links)
	if rows != nil {
		out.line("")
		out.table(rows...)
	}
	if more > 0 {
		out.line("and %d more; --json has every link", more)
	}
}
