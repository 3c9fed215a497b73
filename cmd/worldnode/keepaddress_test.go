package main

import (
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestAKeptAddressOutlastsARestart(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	path := filepath.Join(f.dir, "address.json")
	runOnce := func(flags ...string) ready {
		p, r := f.serve(append([]string{"run"}, flags...)...)
		game(t, r)
		<-p.signal(os.Kill).done
		return r
	}
	runOnce()
	absent(t, path)

	first := runOnce("--keep-address")
	if stat, _ := os.Stat(path); runtime.GOOS != "windows" {
		equal(t, "mode", stat.Mode(), 0o600)
	}
	hostPort := strings.TrimPrefix(first.HTTP, "http://")
	equal(t, "address", runOnce("--keep-address").Info, first.Info)
	equal(t, "address on a named port", runOnce("--keep-address", "--api", hostPort).Info, first.Info)
	equal(t, "the token is kept without the flag", runOnce().Token == first.Token, false)

	other, err := net.Listen("tcp", hostPort)
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	moved := runOnce("--keep-address")
	equal(t, "the token is kept when its port is taken", moved.Token == first.Token, false)
	equal(t, "address after a move", runOnce("--keep-address").Info, moved.Info)

	must(os.WriteFile(path, []byte("rot"), 0o600))
	equal(t, "a damaged file gives the old token", runOnce("--keep-address").Token == moved.Token, false)
}
