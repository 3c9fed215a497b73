package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/testnet/testenv"
)

// withWrongClock returns a copy of a program whose time.Now is off, libraries included.
// No system gives one process a wall clock of its own, so it edits the constant by which
// time.Now moves Unix time to its own epoch, 1885: on amd64, the operand of one MOV.
func withWrongClock(t *testing.T, built string, off time.Duration) string {
	program, epoch := []byte(readFile(t, built)), -time.Date(1885, time.January, 1, 0, 0, 0, 0, time.UTC).Unix()
	const moveToESI = 0xbe
	load := func(seconds int64) []byte {
		return binary.LittleEndian.AppendUint32([]byte{moveToESI}, uint32(seconds))
	}
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" || bytes.Count(program, load(epoch)) != 1 {
		testenv.Skip(t, "only the time.Now that Go builds for linux/amd64 can be set off")
	}
	path := filepath.Join(t.TempDir(), "worldnode")
	if err := os.WriteFile(path, bytes.Replace(program, load(epoch), load(epoch+int64(off.Seconds())), 1), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPlayersWhoseClocksAreYearsApartConnect(t *testing.T) {
	const year = 365 * 24 * time.Hour
	built := filepath.Join(t.TempDir(), "built") // not the test's own program, which the race detector compiles differently
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", built, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// Before t.Parallel: a program cannot be run while a child of another test has it open for writing.
	slow, fast := withWrongClock(t, built, -20*year), withWrongClock(t, built, 20*year)
	t.Parallel()
	for i, programs := range [][2]string{{slow, fast}, {fast, slow}}[:testenv.Size(1, 2)] {
		for name, listen := range map[string]string{"TCP": "/ip4/127.0.0.1/tcp/0", "QUIC": "/ip4/127.0.0.1/udp/0/quic-v1"} {
			for _, relayed := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s host, %s, relayed %v", []string{"slow", "fast"}[i], name, relayed), func(t *testing.T) {
					t.Parallel()
					run := func(program string, f folder, args ...string) *process {
						p := f.command(args...)
						p.Path = program
						return p
					}
					owner, friend, flags := newFolder(t), newFolder(t), []string{"--listen", listen}
					if relayed {
						_, relay := newFolder(t).relay(flags...)
						flags = []string{"--listen", "none", "--relay", relay.Pass}
					}
					host := run(programs[0], owner, append([]string{"host", "--room", "Castle", "--json"}, flags...)...).start().prints("\n")
					if relayed {
						contains(t, owner.ok("doctor"), "takes calls")
					}
					owner.ok("set", "state:tower", "12")
					run(programs[1], friend, "join", decode[ready](t, host.stdout.String()).Invite, "--listen", "none").exits(exitOK)
					contains(t, run(programs[1], friend, "get", "state:tower").exits(exitOK).stdout.String(), "12")
					run(programs[1], friend, "run", "--listen", "none", "--json").start().prints("\n")
					friend.ok("set", "state:tower", "13")
					eventually(t, "the friend's write", func() bool { return strings.Contains(owner.ok("get", "state:tower"), "13") })
				})
			}
		}
	}
}
