//go:build !race

package lab_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/internal/lab"
)

// Two cores cannot carry the 2,016 links of a room of 64. So one player and the host are real processes, with all of their links, and
// the other players are stand-ins: real nodes in one process, which block each other. That process is this test's binary, run again.

const (
	crowdSize = 64
	// standInsVariable has the muster of a process that is to be the stand-ins.
	standInsVariable = "WORLDNODE_STAND_INS"
	// With a focus, so many stand-ins are within focusRadius of the player, who is at the origin.
	inFocus, focusRadius = 8, 50
)

// muster is what the stand-ins are told.
type muster struct {
	Dir, Invite, Watch string
	Focus              bool
	Upload             int64
}

func placeOf(standIn int) float64 {
	if standIn < inFocus {
		return float64(1 + standIn)
	}
	return float64(1000 * standIn)
}

func standInKey(i int) string { return fmt.Sprint("player:pos:standin:", i) }

// runStandIns answers each line of its input with how many changes of the watched key each stand-in has had.
func runStandIns(m muster) {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx, nodes, ids, counts := context.Background(), make([]*node.Node, crowdSize-1), make([]string, crowdSize-1), make([]atomic.Int64, crowdSize-1)
	for i := range nodes {
		n, err := node.Open(node.Options{Dir: filepath.Join(m.Dir, strconv.Itoa(i)), Unwilling: true, Upload: m.Upload})
		check(err)
		nodes[i], ids[i] = n, n.ID()
	}
	views := make([]*node.View, len(nodes))
	for i, n := range nodes {
		check(n.Block(slices.Delete(slices.Clone(ids), i, i+1)...))
		room, err := n.Join(ctx, m.Invite)
		check(err)
		views[i], err = n.NewView(node.ViewOptions{})
		check(err)
		_, err = views[i].Watch(ctx, m.Watch)
		check(err)
		check(views[i].EnterRoom(ctx, room))
	}
	for i, view := range views {
		if m.Focus {
			check(view.FocusRealtime(ctx, [3]float64{placeOf(i), 0, 4096}, focusRadius))
		}
		go func() {
			for e, err := view.Next(ctx); err == nil; e, err = view.Next(ctx) {
				if changed, is := e.(event.Changed); is {
					counts[i].Add(int64(len(changed.Changes)))
				}
			}
		}()
		go func() {
			time.Sleep(frameTime * time.Duration(i) / crowdSize) // players' frames are not in step
			step := 0
			for range time.Tick(frameTime) {
				step++
				_, err := view.Set(ctx, standInKey(i), positionAt(placeOf(i), step%10))
				check(err)
			}
		}()
	}
	for line := make([]byte, 1); ; {
		if _, err := os.Stdin.Read(line); err != nil {
			return
		}
		got := make([]float64, len(counts))
		for i := range counts {
			got[i] = float64(counts[i].Swap(0))
		}
		check(json.NewEncoder(os.Stdout).Encode(got))
	}
}

// startStandIns returns what takes their counts.
func startStandIns(b *testing.B, on *lab.Machine, m muster) (take func() []float64) {
	m.Dir = b.TempDir()
	text, _ := json.Marshal(m)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), standInsVariable+"="+string(text), "GOGC=400"), b.Output()
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	var err error
	if on.Do(func() { err = cmd.Start() }); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _, _ = in.Close(), cmd.Wait() })
	answers := json.NewDecoder(out)
	return func() (counts []float64) {
		_, _ = io.WriteString(in, "\n") // the answer fails too
		if err := answers.Decode(&counts); err != nil {
			b.Fatalf("the stand-ins have ended: %v", err)
		}
		return counts
	}
}

// BenchmarkCrowd has 64 players move in one map. The one that is measured has default settings, on a line that uploads 1 Mbit/s.
func BenchmarkCrowd(b *testing.B) {
	homeLine := lab.Line{Delay: 10 * time.Millisecond, Uplink: 1_000_000}
	b.Run("host", func(b *testing.B) {
		l := lab.New(b, program)
		host := hostRoom(l.Internet.Machine())
		// A stand-in has two links and not 64, so it takes a small budget to send it to the host.
		measureCrowd(b, l, join(b, l.Internet.MachineBehind(homeLine), host.Ready.Invite), host, muster{Invite: host.Ready.Invite, Upload: 56_000 / 8})
	})
	b.Run("focus", func(b *testing.B) {
		l := lab.New(b, program)
		player, invite := found(b, l.Internet.MachineBehind(homeLine))
		call[obj](b, player, "realtime.focus", obj{"position": []float64{0, 0, 4096}, "radius": focusRadius})
		measureCrowd(b, l, player, nil, muster{Invite: invite, Focus: true})
	})
}

func measureCrowd(b *testing.B, l *lab.Lab, player, host *lab.Process, m muster) {
	m.Watch = positionKey(player)
	heard := make([]atomic.Int64, crowdSize-1)
	call[obj](b, player, "watch", obj{"prefix": "player:pos:standin:"})
	follow(b, player, func(n remote.Notification) {
		var changed struct{ Changes []struct{ Key string } }
		if n.Method == "state.changed" && n.Decode(&changed) == nil {
			for _, c := range changed.Changes {
				i, _ := strconv.Atoi(strings.TrimPrefix(c.Key, "player:pos:standin:"))
				heard[i].Add(1)
			}
		}
	})
	takeCounts := startStandIns(b, l.Internet.Machine(), m)
	takeCounts() // which waits until they have all joined
	harness.Eventually(b, func() error {
		if links := len(call[struct{ Peers []string }](b, player, "room.status", nil).Peers); links < crowdSize-1 || host != nil && links < crowdSize {
			return fmt.Errorf("the player has %d links", links)
		}
		return nil
	})
	step := 0
	everyFrame(b, func() {
		step++
		_ = player.Game.Notify(b.Context(), "set", obj{"key": m.Watch, "value": positionAt(0, step%10)}) // a failure shows in the rates
	})
	time.Sleep(15 * time.Second) // for the news of the joins to pass

	const span = 15 * time.Second
	for b.Loop() {
		takeCounts()
		for i := range heard {
			heard[i].Store(0)
		}
		stopPlayer, stopHost := meter(b, player, "player", span), meter(b, host, "host", span)
		time.Sleep(span)
		stopPlayer()
		stopHost()
		sent, got := takeCounts(), make([]float64, len(heard))
		for i := range heard {
			got[i] = float64(heard[i].Load())
		}
		for way, counts := range map[string][]float64{"out": sent, "in": got} {
			b.ReportMetric(slices.Min(counts[:inFocus])/span.Seconds(), way+"-near-least-Hz")
			b.ReportMetric(slices.Min(counts[inFocus:])/span.Seconds(), way+"-rest-least-Hz")
			b.ReportMetric(slices.Max(counts[inFocus:])/span.Seconds(), way+"-rest-most-Hz")
		}
	}
}

// meter reports what a process, which may be nil, uploads and uses of a core until stop is called, span later.
func meter(b *testing.B, p *lab.Process, name string, span time.Duration) (stop func()) {
	if p == nil {
		return func() {}
	}
	sent, used := p.Machine.Sent(), p.ProcessorTime()
	return func() {
		b.ReportMetric(float64(p.Machine.Sent()-sent)*8/1000/span.Seconds(), name+"-kbit/s")
		b.ReportMetric((p.ProcessorTime()-used).Seconds()/span.Seconds(), name+"-cores")
	}
}
