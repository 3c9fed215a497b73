package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/bench"
)

func printBench(out *output, plan bench.Plan, r *bench.Report) {
	out.line("%d bots for %v, each with %v realtime and %v durable writes a second, of about %d bytes.",
		r.Bots, plan.Duration, plan.Rate, plan.BuildRate, plan.ValueSize)
	out.line("")
	rows := [][]string{{"", "p50", "p95", "p99", "max", "writes", "arrived", "replaced", "lost"}}
	if r.Realtime != nil {
		rows = append(rows, channelRow("realtime", r.Realtime, fmt.Sprint(r.Realtime.Replaced)))
	}
	if r.Durable != nil {
		rows = append(rows, channelRow("durable", r.Durable, "-"))
	}
	out.table(rows...)
	out.line("")
	out.line("Latency is game to game, and each write is due at %s.", count(r.Bots-1, "other bot"))
	if r.Realtime != nil {
		out.line("A replaced value gave way to a newer one, by design. A lost one never arrived, nor a newer one.")
	}
	out.line("")

	digests := "the bots' differ"
	if r.DigestsAgree {
		digests = "the bots' agree"
	}
	switch {
	case plan.Invite == "":
	case r.Others == 0:
		digests += "; no other member was online at the end"
	default:
		digests += fmt.Sprintf("; %d of %s online reported the same", r.OthersAgree, count(r.Others, "other member"))
	}
	out.table(
		[]string{"upload", describeTraffic(r.Upload)},
		[]string{"download", describeTraffic(r.Download)},
		[]string{"links", describeLinks(r.Links)},
		[]string{"digests", digests},
		[]string{"cpu", fmt.Sprintf("%.2f of %s, for all the bots", r.Machine.CoresUsed, count(r.Machine.Cores, "core"))},
	)
	printLinks(out, r.Links)
	for _, warning := range r.Warnings {
		out.line("")
		out.line("Warning: %s", warning)
	}
}

func channelRow(name string, ch *bench.Channel, replaced string) []string {
	row := []string{name, "-", "-", "-", "-", fmt.Sprint(ch.Sent), fmt.Sprint(ch.Arrived), replaced, fmt.Sprint(ch.Lost)}
	if l := ch.Latency; l != nil {
		for i, ms := range []float64{l.P50, l.P95, l.P99, l.Max} {
			row[1+i] = fmt.Sprintf("%.2f ms", ms)
		}
	}
	return row
}

func describeTraffic(t bench.Traffic) string {
	return fmt.Sprintf("%s/s for each bot, and %s/s for the busiest", humanize.Bytes(uint64(t.Mean)), humanize.Bytes(uint64(t.Max)))
}
