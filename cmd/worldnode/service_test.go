package main

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

// game connects as a game would, and enters the room that it is given.
func game(t *testing.T, r ready) (*remote.Client, remote.Place) {
	t.Helper()
	client, err := remote.Dial(t.Context(), r.API, r.Token, remote.Options{Game: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	at, err := call[remote.Place](t.Context(), client, "room.enter", params{})
	if err != nil {
		t.Fatal(err)
	}
	return client, at
}

func TestRunPublishesItsStatusAndStopsCleanly(t *testing.T) {
	t.Parallel()
	for _, stop := range []os.Signal{syscall.SIGTERM, syscall.SIGINT} {
		f, elsewhere := newFolder(t), filepath.Join(t.TempDir(), "ready.json")
		p := f.command("run").env("WORLDNODE_JSON=yes", "WORLDNODE_STATUS_FILE="+elsewhere, "WORLDNODE_NAME=Builder").start().prints("\n")
		line := p.stdout.String()
		contains(t, line, `"ready":true`, `"protocol":1`, `"api":"ws://127.0.0.1:`, `"http":"http://127.0.0.1:`, `"token":"`, `"member":"12D3KooW`)
		r := decode[ready](t, line)
		for _, path := range []string{elsewhere, f.statusPath()} {
			equal(t, path, jsonText(decode[ready](t, readFile(t, path)))+"\n", line)
			if stat, _ := os.Stat(path); runtime.GOOS != "windows" {
				equal(t, "mode", stat.Mode(), 0o600)
			}
		}
		_, at := game(t, r)
		equal(t, "first room", at.Name, "Home")
		contains(t, f.ok("status"), "running, at "+r.API, "Builder")

		equal(t, "stdout", p.signal(stop).exits(exitOK).stdout.String(), line)
		absent(t, elsewhere)
		absent(t, f.statusPath())
	}
}

func TestASecondNodeIsRefusedAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	f, other := newFolder(t), newFolder(t)
	_, first := f.serve("run")
	before := readFile(t, f.statusPath())
	f.refuses("taken", "another worldnode is using it", "host", "--status-file", f.statusPath())
	other.refuses("taken", "belongs to a node that is running", "run", "--status-file", f.statusPath())
	absent(t, other.dir)
	equal(t, "status file", readFile(t, f.statusPath()), before)
	game(t, first)
}

func TestAKilledNodesStatusFileIsIgnored(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	p, first := f.serve("run")
	f.ok("set", "state:a", "1")
	<-p.signal(os.Kill).done
	p, second := f.serve("run")
	equal(t, "member", second.Member, first.Member)
	<-p.signal(os.Kill).done
	equal(t, "value", f.ok("get", "state:a"), "1\n")
	absent(t, f.statusPath())
}

func TestBadFlagsLeaveNoFolder(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer taken.Close()
	port := taken.Addr().(*net.TCPAddr).Port

	f := newFolder(t)
	f.refuses("taken", "in use", "run", "--api", taken.Addr().String())
	f.refuses("taken", "in use", "host", "--listen", fmt.Sprint("/ip4/127.0.0.1/tcp/", port))
	f.refuses("invalid", "/ip4/", "run", "--listen", "4001")
	f.refuses("invalid", "nonsense", "run", "--api", "nonsense")
	f.refuses("invalid", "--allow-remote-api", "run", "--api", "0.0.0.0:0")
	f.refuses("invalid", "origin", "run", "--allow-origin", "not an origin")
	f.refuses("invalid", "status file", "run", "--status-file", t.TempDir())
	f.refuses("invalid", "control characters", "run", "--name", "a\x1b")
	f.refuses("invalid", "not an invite", "run", "--join", "hello")
	f.refuses("invalid", "Home", "host", "--room", "home")
	f.refuses("invalid", "map id", "host", "--map", "")
	f.refuses("not_found", "no file", "host", "--routes", filepath.Join(t.TempDir(), "none.toml"))
	f.refuses("invalid", "line 2", "host", "--routes", tempFile(t, badTable))
	absent(t, f.dir)
}

func TestAUsageErrorSuggestsWhatWasMeant(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.command("stauts").exits(exitUsage).notes("status")
	f.command("room", "crate").exits(exitUsage).notes("unknown command")
	f.command("ban", "Vandal", "--undo", "1h").exits(exitUsage).notes("did you mean `worldnode member ban`?")
	f.command("--data", "x", "delete", "a").exits(exitUsage).notes("did you mean `worldnode erase`?")
	f.command("save", "restore", "a", "--as-new").exits(exitUsage).notes("did you mean `worldnode save load`?")
	f.command("save", "quick").exits(exitUsage).notes("has list, create, load, delete")
	f.command("host", "Castle").exits(exitUsage).notes("worldnode host --room Castle")
	f.command("status", "-data", "x").exits(exitUsage).notes("write --data")
	f.command("member", "undo", "Vandal", "--since", "2").exits(exitUsage).notes("2s, 2m, 2h or 2d")
	f.command("set", "a").exits(exitUsage).notes("set KEY VALUE")
	f.command("get", "--nope", "--json").exits(exitUsage).failure("invalid", "--nope")
	f.command("run").env("WORLDNODE_PARENT_PID=soon").exits(exitUsage).notes("WORLDNODE_PARENT_PID")
	f.command("invite", "--ttl", "0").exits(exitUsage).notes("7d")
	if p := f.command("status").exits(exitFailed); strings.Count(p.stderr.String(), "\n") != 1 {
		t.Errorf("a failure should be one line:\n%s", &p.stderr)
	}
}

func TestNodeEndsWithItsParent(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	parent, _ := newFolder(t).serve("run") // any process will do
	pid := strconv.Itoa(parent.Process.Pid)
	p, _ := f.serve("run", "--parent-pid", pid)
	<-parent.signal(os.Kill).done
	p.exits(exitOK)
	absent(t, f.statusPath())

	late := newFolder(t)
	late.refuses("invalid", "no running process", "run", "--parent-pid", pid)
	absent(t, late.dir)
}

func TestNodeOutlivesItsPipes(t *testing.T) {
	t.Parallel()
	for _, pipe := range []string{"closed", "never read"} {
		f := newFolder(t)
		r, w, err := os.Pipe()
		must(err)
		defer r.Close()
		defer w.Close()
		if pipe == "closed" {
			must(r.Close())
		}
		p := f.command("run", "--json")
		p.Stdout, p.Stderr = w, w
		p.start()
		eventually(t, "the status file", func() bool { _, err := os.Stat(f.statusPath()); return err == nil })
		client, _ := game(t, decode[ready](t, readFile(t, f.statusPath())))
		for i := range 300 { // each is warned of, which comes to more than a pipe holds
			must(client.Call(t.Context(), "set", params{"key": fmt.Sprintf("%0400d", i), "value": 1}, nil))
		}
		p.signal(syscall.SIGTERM).exits(exitOK)
		absent(t, f.statusPath())
	}
}

func TestRunJoinsBeforeItIsReady(t *testing.T) {
	t.Parallel()
	host, hosted := newFolder(t).serve("host")
	f := newFolder(t)
	p, r := f.serve("run", "--join", hosted.Invite)
	_, at := game(t, r)
	equal(t, "room", at.Room, hosted.Room)
	f.ok("join", hosted.Invite) // returns once all of it has arrived
	p.signal(syscall.SIGTERM).exits(exitOK)
	host.signal(syscall.SIGTERM).exits(exitOK)

	_, r = f.serve("run", "--join", hosted.Invite)
	_, at = game(t, r)
	equal(t, "room, with nobody online", at.Room, hosted.Room)
}

func TestHostCreatesRoomsOnce(t *testing.T) {
	t.Parallel()
	f, table := newFolder(t), tempFile(t, ownTable)
	p, first := f.serve("host", "--room", "Castle", "--room", "Arena, east", "--routes", table)
	if len(first.Rooms) != 2 || first.Rooms[1].Name != "Arena, east" || first.Rooms[1].Invite == "" ||
		first.Invite != first.Rooms[0].Invite || first.Room != first.Rooms[0].Room {
		t.Fatalf("the ready line is %s", &p.stdout)
	}
	contains(t, f.ok("routes", "explain", "doors:1"), `"Castle"`, "doors:*")
	p.signal(syscall.SIGTERM).exits(exitOK)

	p, again := f.serve("host", "--routes", table)
	if len(again.Rooms) != 2 || again.Room != first.Room || again.Invite != "" || again.Rooms[0].RoutesDiffer {
		t.Errorf("after a restart the ready line is %s", &p.stdout)
	}
	p.signal(syscall.SIGTERM).exits(exitOK)

	p = f.command("host", "--routes", tempFile(t, `unrouted = "reject"`)).env("WORLDNODE_ROOM=Castle, Keep").start().prints("Ready")
	p.prints("worldnode invite --room Castle").prints(`Created the room "Keep"`).prints("\nwn1").notes(`"Castle" keeps its own route table`).notes("worldnode routes set ")
	if token := decode[ready](t, readFile(t, f.statusPath())).Token; strings.Contains(p.stdout.String(), token) {
		t.Error("the text form shows the token")
	}
}

func TestHostKeepsAMapAlive(t *testing.T) {
	t.Parallel()
	hostFolder, f := newFolder(t), newFolder(t)
	_, hosted := hostFolder.serve("host", "--map", "cave")
	p, r := f.serve("run", "--join", hosted.Invite)
	client, _ := game(t, r)
	must(client.Call(t.Context(), "map.enter", params{"map": "cave"}, nil))
	must(client.Call(t.Context(), "set", params{"key": "world:bots:pos:owl", "value": 7}, nil))
	// The host is asked only after the writer has gone, so only its own view can have kept the key.
	must(client.Call(t.Context(), "set", params{"key": "player:pos:me", "value": 1}, nil))
	eventually(t, "the writes to arrive", func() bool { return strings.Contains(hostFolder.ok("list"), "player:pos:me") })
	p.signal(syscall.SIGTERM).exits(exitOK)
	eventually(t, "the writer to go", func() bool { return strings.Contains(hostFolder.ok("status"), "with 1 online") })
	equal(t, "kept key", hostFolder.ok("get", "world:bots:pos:owl", "--map", "cave"), "7\n")
}
