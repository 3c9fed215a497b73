//go:build !windows

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func TestAHostRestartsItsProgramAndLetsItWriteAsItStops(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	f := newFolder(t)
	script := fmt.Sprintf(`[ "$(%[1]q add state:runs 1)" = 1 ] && exit 3; trap '%[1]q set state:farewell 1; exit' TERM; echo waiting; sleep 600 & wait`, self)
	host, _ := f.serve("host", "--exec", script)
	host.notes(`how="exit status 3"`).notes("line=waiting").signal(syscall.SIGTERM).exits(0)
	equal(t, "its runs", f.ok("get", "state:runs"), "2\n")
	equal(t, "its last write", f.ok("get", "state:farewell"), "1\n")
}

func TestAProgramAndItsChildrenEndWithAHostThatIsKilled(t *testing.T) {
	t.Parallel()
	// The pipe ends once every process that holds it has.
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	host, _ := newFolder(t).serve("host", "--exec", fmt.Sprintf(`exec 3>%q; trap '' TERM; sleep 600 & echo waiting; sleep 600`, path))
	ended := make(chan error, 1)
	go func() {
		_, err := os.ReadFile(path)
		ended <- err
	}()
	host.notes("line=waiting").signal(syscall.SIGKILL)
	eventually(t, "the program's end", func() bool { return len(ended) > 0 })
	if err := <-ended; err != nil {
		t.Fatal(err)
	}
}

// keptIn returns a map's kept keys on a host, as text.
func keptIn(f folder, mapID string) string {
	return strings.Join(strings.Fields(f.ok("list", "world:bots:pos:", "--map", mapID)), " ")
}

// simulateOnce has a host's logic run for the one player who is in a map, and returns when that has.
func simulateOnce(t *testing.T, f folder, room string, logic remote.Logic) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	opts := remote.SimulateOptions{Room: room, Find: func() (remote.Endpoint, error) { return remote.ReadStatus(f.statusPath()) }}
	finished := errors.New("finished")
	if err := remote.Simulate(ctx, opts, func(ctx context.Context, w *remote.World) error { return cmp.Or(logic(ctx, w), finished) }); !errors.Is(err, finished) {
		t.Fatal(err)
	}
}

func playerIn(t *testing.T, invite, mapID string) *process {
	t.Helper()
	p, r := newFolder(t).serve("run", "--join", invite)
	game, err := remote.Dial(t.Context(), r.API, r.Token, remote.Options{Game: true})
	if err == nil {
		t.Cleanup(func() { _ = game.Close() })
		_, err = game.EnterRoom(t.Context(), "")
	}
	if err == nil {
		err = game.EnterMap(t.Context(), mapID)
	}
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestKeptKeysOutlastTheRestartOfAHostThatIsAlone(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	host, hosted := f.serve("host")
	player := playerIn(t, hosted.Invite, "cave")
	place := func(bot string, x int) remote.Logic {
		return func(ctx context.Context, w *remote.World) error {
			return w.Set(ctx, "world:bots:pos:"+bot, x).Wait(ctx, nil)
		}
	}
	simulateOnce(t, f, hosted.Room, place("wolf", 1))
	simulateOnce(t, f, hosted.Room, place("bat", 2))

	t.Log("alone, it keeps them through a stop")
	player.signal(syscall.SIGTERM).exits(0)
	host.signal(syscall.SIGTERM).exits(0)
	host, _ = f.serve("host")
	contains(t, keptIn(f, "cave"), "wolf", "bat")

	t.Log("and through a kill")
	file := filepath.Join(f.dir, "kept", hosted.Room)
	f.ok("set", "world:bots:pos:owl", "3", "--map", "cave")
	eventually(t, "the keys to be saved", func() bool { return strings.Contains(readFile(t, file), "owl") })
	host.signal(syscall.SIGKILL).exits(-1)
	host, _ = f.serve("host")
	contains(t, keptIn(f, "cave"), "wolf", "owl")

	t.Log("a damaged file costs only them")
	host.signal(syscall.SIGTERM).exits(0)
	if err := os.WriteFile(file, []byte(strings.Replace(readFile(t, file), "owl", "elk", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	host, _ = f.serve("host")
	host.notes("its checksum is wrong")
	equal(t, "the keys", keptIn(f, "cave"), "")
}
