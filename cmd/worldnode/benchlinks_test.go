package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/bench"
)

func TestBenchListsOnlyTheUnusualOfManyLinks(t *testing.T) {
	t.Parallel()
	links := make([]bench.Link, 64*63)
	for i := range links {
		links[i] = bench.Link{From: fmt.Sprint("bot ", i/63+1), To: "bot 64", Carrier: bench.Datagram, Loss: new(0.0), Rate: 30}
	}
	equal(t, "the summary", describeLinks(links), "4032 by datagram, at 30 packets a second, with up to 0.0% loss")
	rows, _ := linkTable(links)
	equal(t, "rows when nothing is unusual", len(rows), 0)

	for i := range 20 {
		links[i].Carrier, links[i].Loss = bench.Stream, nil
	}
	links[100].Via, links[200].Loss = "host", new(0.125)
	links[300].SlowedTo, links[300].Rate = 5, 5
	equal(t, "the summary", describeLinks(links), "4012 by datagram, at 5 to 30 packets a second, with up to 12.5% loss; 20 by stream, at 30 packets a second")
	rows, more := linkTable(links)
	equal(t, "rows left out", more, 11)
	for i, want := range []string{
		"bot 5 to bot 64|datagram|0.0%|5|5/s|-",
		"bot 4 to bot 64|datagram|12.5%|30|-|-",
		"bot 2 to bot 64|datagram|0.0%|30|-|host",
		"bot 1 to bot 64|stream|-|30|-|-",
	} {
		equal(t, "a row", strings.Join(rows[1+i], "|"), want)
	}
}
