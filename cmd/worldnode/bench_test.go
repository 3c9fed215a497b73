package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/bench"
)

// twoBots prepares a bench that must leave nothing on disk.
func twoBots(t *testing.T, args ...string) *process {
	f, tmp := newFolder(t), t.TempDir()
	t.Cleanup(func() {
		if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
			t.Errorf("the bench left %v behind (%v)", left, err)
		}
		absent(t, f.dir)
	})
	args = append([]string{"bench", "--bots", "2", "--duration", "1s", "--build-rate", "5"}, args...)
	return f.command(args...).env("TMPDIR="+tmp, "TMP="+tmp)
}

func TestBenchInAThrowawayRoom(t *testing.T) {
	t.Parallel()
	p := twoBots(t, "--json").env("WORLDNODE_JOIN=a host's invite", "WORLDNODE_RATE=1MB").exits(exitOK)
	r := decode[bench.Report](t, p.stdout.String())
	equal(t, "planned moves", r.Realtime.Planned, 60)
	equal(t, "planned builds", r.Durable.Planned, 10)
	equal(t, "moves accounted for", r.Realtime.Arrived+r.Realtime.Replaced, r.Realtime.Sent)
	equal(t, "builds that arrived", r.Durable.Arrived, r.Durable.Sent)
	if len(r.Links) != 2 || r.Links[0].From != "bot 1" || r.Links[0].To != "bot 2" || r.Links[0].Carrier == "" || r.Links[0].SlowedTo != 0 {
		t.Errorf("the links are %+v", r.Links)
	}
	if !r.DigestsAgree || r.Realtime.Latency.P50 <= 0 || r.Durable.Latency.P50 <= 0 || r.Upload.Mean <= 0 || r.Download.Mean <= 0 {
		t.Errorf("a figure is missing from %s", &p.stdout)
	}
}

func TestBenchInAHostedRoom(t *testing.T) {
	t.Parallel()
	host := newFolder(t)
	_, up := host.serve("host", "--room", "Castle", "--routes", tempFile(t, `route = [
		{prefix = "walls:", channel = "durable", role = "peer", map_scope = "", author = ["walls:"]}]`))

	refused := twoBots(t, "--join", up.Invite, "--json").exits(exitFailed)
	refused.failure("invalid", "--build-prefix")
	contains(t, refused.stderr.String(), "for good", "keeps bot 1 as a member")

	host.ok("set", "walls:"+up.Member, "the host's own")
	walls := func() int { return strings.Count(host.ok("list", "walls:"), "\n") }
	done := twoBots(t, "--join", up.Invite, "--build-prefix", "walls:").exits(exitOK)
	contains(t, done.stdout.String(), "p99", "realtime", "durable", "upload", "packets a second", "bot 2 to bot 1", "the bots' agree; 1 of 1 other member")
	contains(t, done.stderr.String(), "the room has confirmed it")
	contains(t, host.ok("member", "list"), `"bot 1"`, `"bot 2"`)
	equal(t, "keys after a whole run", walls(), 1)

	cut := twoBots(t, "--join", up.Invite, "--build-prefix", "walls:", "--duration", "1h").start()
	eventually(t, "the bots to build", func() bool { return walls() > 1 })
	cut.signal(syscall.SIGINT).exits(exitInterrupted)
	equal(t, "keys after Ctrl-C", walls(), 1)
}
