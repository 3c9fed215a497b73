package testnet_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// inMountNamespace holds the binary's path, in a test process that has mounts of its own.
const inMountNamespace = "TESTNET_BINARY_IN_NAMESPACE"

// withOwnMounts runs the calling test again in a new mount namespace, with any flags. It returns the binary's path there, and "" outside.
func withOwnMounts(t *testing.T, flags ...string) (binary string) {
	if binary = os.Getenv(inMountNamespace); binary != "" {
		return binary
	}
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), append(flags, "-test.run=^"+t.Name()+"$", "-test.v")...)
	cmd.Env = append(os.Environ(), inMountNamespace+"="+program())
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	switch out, err := cmd.CombinedOutput(); {
	case errors.Is(err, fs.ErrPermission):
		testenv.Skip(t, "making a mount namespace needs root: %v", err)
	case err != nil || !strings.Contains(string(out), "--- PASS"):
		t.Fatalf("%v\n%s", err, out)
	default:
		t.Logf("%s", out)
	}
	return ""
}

// fillDisk leaves so many bytes free, by the size of one file.
func fillDisk(path string, leave int64) {
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600))
	defer file.Close()
	for {
		var disk syscall.Statfs_t
		check(syscall.Statfs(path, &disk))
		excess := int64(disk.Bavail)*disk.Bsize - leave
		if excess <= 0 {
			return
		}
		// The node may take some of that meanwhile.
		if err := syscall.Fallocate(int(file.Fd()), 0, must(file.Stat()).Size(), excess); !errors.Is(err, syscall.ENOSPC) {
			check(err)
			return
		}
	}
}

func wantDiskFull(t *testing.T, err error) {
	t.Helper()
	if refusal, ok := errors.AsType[*remote.Error](err); !ok || refusal.Reason != string(node.ErrDiskFull) {
		t.Fatalf("got %v, want disk_full", err)
	}
}

func TestAFullDiskRefusesWritesAndLosesNone(t *testing.T) {
	binary := withOwnMounts(t)
	if binary == "" {
		return
	}
	disk := t.TempDir()
	check(syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=160m"))
	t.Cleanup(func() { check(syscall.Unmount(disk, syscall.MNT_DETACH)) })
	net := harness.New(t, 2, harness.Options{Binary: binary})
	p, ballast := net.Peers[1], filepath.Join(disk, "ballast")
	p.Stop()
	p.Dir = filepath.Join(disk, "data")
	p.Start()
	net.Share("")
	ctx, other, c := t.Context(), connect(t, net, net.Peers[0], false), connect(t, net, p, false)
	must(c.Set(ctx, "state:before", "kept"))

	round := 0
	goesOnFull := func() {
		t.Helper()
		round++
		wantDiskFull(t, errOf(c.Set(ctx, "state:refused", 1)))
		awaitValue(t, c, "state:before", `"kept"`)
		must(other.Set(ctx, "state:missed", round))
		must(c.Set(ctx, "player:pos:"+p.ID, round))
		must(other.Set(ctx, "player:pos:"+net.Peers[0].ID, round))
		awaitValue(t, other, "player:pos:"+p.ID, fmt.Sprint(round))
		awaitValue(t, c, "player:pos:"+net.Peers[0].ID, fmt.Sprint(round))
	}
	recovers := func() {
		t.Helper()
		check(os.Remove(ballast))
		harness.Eventually(t, func() error { return errOf(c.Set(ctx, "state:after", round)) })
		awaitValue(t, c, "state:missed", fmt.Sprint(round))
		awaitValue(t, other, "state:after", fmt.Sprint(round))
		awaitValue(t, c, "state:refused", absent)
		net.Settle()
	}

	// The node's own writes fill it.
	fillDisk(ballast, 130<<20)
	var err error
	for i := 0; err == nil && i < 100; i++ {
		_, err = c.Set(ctx, fmt.Sprint("state:large:", i), make([]byte, 200_000))
	}
	wantDiskFull(t, err)
	goesOnFull()
	recovers()

	// Another program takes the last byte, and the node is killed, or stopped, and started meanwhile.
	for _, end := range []func(){p.Kill, p.Stop} {
		fillDisk(ballast, 0)
		goesOnFull()
		end()
		p.Start()
		c = connect(t, net, p, false)
		goesOnFull()
		recovers()
	}
	p.Stop()
	if v := must(node.VerifyFolder(ctx, p.Dir, node.VerifyFolderOptions{})); len(v.Problems) > 0 {
		t.Errorf("the check gave %+v", v)
	}
	wantNoRepair(t, p)
}

func wantNoRepair(t *testing.T, p *harness.Peer) {
	t.Helper()
	if _, err := os.Stat(filepath.Join(p.Dir, "store.damaged")); err == nil {
		t.Error("the node took its store for damaged")
	}
}

// diskUse counts the blocks, since Badger's logs are sparse.
func diskUse(dir string) (size int64) {
	check(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		_ = syscall.Stat(path, &stat) // a compaction may have removed it
		size += stat.Blocks * 512
		return nil
	}))
	return size
}

func TestRepeatedKillsMidWriteLoseNothingAndLeaveTheFolderSmall(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const rounds, keys, size = 12, 20, 100_000
	net := processes(t, 1)
	p, acknowledged, written := net.Peers[0], map[string]int{}, 0
	type value struct {
		N       int    `json:"n"`
		Padding []byte `json:"padding"`
	}
	for round := range rounds + 1 {
		c := connect(t, net, p, false)
		for key, want := range acknowledged {
			e, _, err := c.Get(t.Context(), key)
			var got value
			if check(errors.Join(err, e.Value.Decode(&got))); got.N < want {
				t.Fatalf("after %d kills %s is at %d, and %d was acknowledged", round, key, got.N, want)
			}
		}
		if round == rounds {
			break
		}
		var calls []*remote.Call
		key := func(i int) string { return fmt.Sprint("state:", i%keys) }
		for i := range 200 {
			calls = append(calls, c.Start(t.Context(), "set", map[string]any{"key": key(i), "value": value{round*1000 + i, make([]byte, size)}}))
		}
		for i, call := range calls {
			if i == 60+7*round { // with the rest on their way to the disk
				p.Kill()
			}
			if call.Wait(t.Context(), nil) == nil {
				acknowledged[key(i)], written = round*1000+i, written+size
			}
		}
		p.Start()
	}
	wantNoRepair(t, p)
	// The history has 32 MiB, and Badger's log and the tables that wait for a compaction have the rest.
	harness.Eventually(t, func() error {
		if used, files := diskUse(p.Dir), len(must(os.ReadDir(filepath.Join(p.Dir, "store")))); used > 80<<20 || files > 50 {
			return fmt.Errorf("the folder has %d MiB in %d files, after %d MiB of writes", used>>20, files, written>>20)
		}
		return nil
	})
	t.Logf("%d MiB on disk after %d MiB of writes", diskUse(p.Dir)>>20, written>>20)
}
