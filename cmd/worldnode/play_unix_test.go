//go:build !windows

package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/coder/websocket/wsjson"

	"github.com/worldnode/worldnode/node/clients/remote"
)

var programStarted = regexp.MustCompile(`msg="started the program" player=Host pid=(\d+)\n`)

func TestTheDemosBotsAreAProgramOfItsHost(t *testing.T) {
	t.Parallel()
	demo := demoProcess(t, "--play", "--json", "--log-level", "info")
	demo.Path = copyOfProgram(t, `it's "a" $game`)
	demo.start().prints("\n")
	tab := openTab(t, decode[struct{ URL string }](t, demo.stdout.String()).URL)
	news := hear(t, tab, anyNews)
	host := news.Nodes[0].Member
	player, err := remote.Connect(t.Context(), remote.WorldOptions{Options: remote.Options{Game: true}, Find: func() (remote.Endpoint, error) {
		return remote.Endpoint{API: news.Address.API, Token: news.Address.Token}, nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer player.Close()
	if err := player.Call(t.Context(), "room.enter", params{"room": "Island"}, nil); err != nil {
		t.Fatal(err)
	}

	// This player moves no bot itself.
	seesMove := func(mapID, bot string) {
		t.Helper()
		if err := player.Call(t.Context(), "map.enter", params{"map": mapID}, nil); err != nil {
			t.Fatal(err)
		}
		places := map[[3]float64]bool{}
		eventually(t, "the host to move "+bot, func() bool {
			var at struct {
				Position [3]float64 `json:"position"`
			}
			if entry, found := player.Get("world:bots:pos:" + bot); found && entry.Writer == host && entry.Value.Decode(&at) == nil {
				places[at.Position] = true
			}
			return len(places) >= 5
		})
	}
	pidOfRun := func(run int) (pid int) {
		t.Helper()
		eventually(t, "the program to start", func() bool {
			if pids := submatches(programStarted, demo.stderr.String()); len(pids) >= run {
				pid, _ = strconv.Atoi(pids[run-1]) // it is digits
			}
			return pid != 0
		})
		return pid
	}
	hasEnded := func(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
	order := func(do string) {
		t.Helper()
		if err := wsjson.Write(t.Context(), tab, params{"do": do, "member": host}); err != nil {
			t.Fatal(err)
		}
		hear(t, tab, func(n tabNews) bool { return n.Nodes[0].Stopped == (do == "stop") })
	}
	seesMove("meadow", "sheep-1")

	t.Log("it is started again if it dies, and follows the player to another map")
	if err := syscall.Kill(pidOfRun(1), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	demo.notes(`how="signal: killed" after=500ms`)
	seesMove("cavern", "slime-1")

	t.Log("it ends with the host, and finds it at its new address")
	order("stop")
	equal(t, "it has ended with the host", hasEnded(pidOfRun(2)), true)
	order("start")
	seesMove("meadow", "sheep-2")

	demo.signal(syscall.SIGINT).exits(exitOK)
	equal(t, "it has ended with the demo", hasEnded(pidOfRun(3)), true)
	equal(t, "its runs", len(submatches(programStarted, demo.stderr.String())), 3)
}

// copyOfProgram returns the path of the test's binary under another name.
func copyOfProgram(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	self, err := os.Executable()
	if err == nil && os.Link(self, path) != nil {
		syscall.ForkLock.RLock() // a child that inherited the open file would make it busy
		defer syscall.ForkLock.RUnlock()
		err = os.WriteFile(path, []byte(readFile(t, self)), 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheDemosBotsSayHowToRunThem(t *testing.T) {
	t.Parallel()
	contains(t, startDemo(t, "bots").exits(exitFailed).stderr.String(), "host --exec")
}
