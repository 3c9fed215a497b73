package node_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
)

// Every test and example here also shows that Close leaves no goroutine behind.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, opts node.Options) *node.Node {
	t.Helper()
	opts.Loopback = true
	n, err := node.Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { check(n.Close()) })
	return n
}

func wantError(t *testing.T, err, target error, says string) {
	t.Helper()
	if !errors.Is(err, target) || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v; want %v, saying %q", err, target, says)
	}
}

func errOf[T any](_ T, err error) error { return err }

func files(dir string) map[string]string {
	all := map[string]string{}
	check(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all[path] = string(must(os.ReadFile(path)))
		}
		return err
	}))
	return all
}

func TestAFolderHasOneNode(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my wörld")
	first := open(t, node.Options{Dir: dir})
	wantError(t, errOf(node.Open(node.Options{Dir: dir, Offline: true})), node.ErrFolderInUse, dir)
	check(first.Close())
	if info := must(os.Stat(filepath.Join(dir, "identity.key"))); runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the key's mode is %v", info.Mode())
	}
	again := open(t, node.Options{Dir: dir})
	if again.ID() != first.ID() || !slices.Equal(again.Addrs(), first.Addrs()) && len(first.Addrs()) > 0 {
		t.Errorf("it came back as %s at %v", again.ID(), again.Addrs())
	}
}

func TestAFolderThatCannotBeUsedIsLeftUntouched(t *testing.T) {
	for name, c := range map[string]struct {
		spoil  func(dir string) error
		reason error
		says   string
	}{
		"newer": {func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "format"), fmt.Append(nil, "worldnode data format ", node.DataFormat+1, "\r\n"), 0o600)
		}, node.ErrProtocol, "upgrade"},
		"no identity": {func(dir string) error { return os.Remove(filepath.Join(dir, "identity.key")) }, node.ErrInvalid, "backup"},
		"bad identity": {func(dir string) error {
			return os.WriteFile(filepath.Join(dir, "identity.key"), []byte("oops"), 0o600)
		}, node.ErrInvalid, "identity.key"},
	} {
		dir := t.TempDir()
		check(errors.Join(open(t, node.Options{Dir: dir}).Close(), c.spoil(dir)))
		before := files(dir)
		wantError(t, errOf(node.Open(node.Options{Dir: dir, Loopback: true})), c.reason, c.says)
		if !maps.Equal(files(dir), before) {
			t.Errorf("%s: the folder changed", name)
		}
	}
}

func TestANodeListensOnLoopbackAndMovesOffATakenPort(t *testing.T) {
	dir := t.TempDir()
	n := open(t, node.Options{Dir: dir})
	addrs := n.Addrs()
	if len(addrs) != 2 || !strings.HasPrefix(addrs[0], "/ip4/127.0.0.1/tcp/") || !strings.HasSuffix(addrs[1], "/quic-v1") {
		t.Fatalf("it listens on %v", addrs)
	}
	other := t.TempDir()
	for _, addr := range addrs {
		wantError(t, errOf(node.Open(node.Options{Dir: other, Loopback: true, Listen: []string{addr}})), node.ErrTaken, "in use")
	}
	wantError(t, errOf(node.Open(node.Options{Dir: other, Loopback: true, Listen: []string{"/ip4/0.0.0.0/tcp/0"}})), node.ErrInvalid, "loopback")
	wantError(t, errOf(node.Open(node.Options{Dir: other, Loopback: true, Listen: []string{"localhost:80"}})), node.ErrInvalid, "/ip4/")

	// A remembered port that someone else has taken is no reason not to start.
	check(n.Close())
	squatter := must(net.Listen("tcp", "127.0.0.1:"+filepath.Base(addrs[0])))
	defer squatter.Close()
	if moved := open(t, node.Options{Dir: dir}).Addrs(); moved[0] == addrs[0] {
		t.Errorf("it listens on %v", moved)
	}
}

func TestTwoNodesOnQUICAlone(t *testing.T) {
	quic := []string{"/ip4/127.0.0.1/udp/0/quic-v1"}
	host, guest := open(t, node.Options{Dir: t.TempDir(), Listen: quic}), open(t, node.Options{Dir: t.TempDir(), Listen: quic})
	room := must(host.CreateRoom("QUIC", node.RoomOptions{}))
	writer, reader := must(host.NewView(node.ViewOptions{})), must(guest.NewView(node.ViewOptions{}))
	check(writer.EnterRoom(t.Context(), room))
	invite, _, err := room.Invite(t.Context(), node.InviteOptions{})
	check(err)
	check(reader.EnterRoom(t.Context(), must(guest.Join(t.Context(), invite))))
	must(reader.Watch(t.Context(), ""))
	missing := map[string]bool{"state:a": true, "player:pos:a": true}
	for key := range missing {
		must(writer.Set(t.Context(), key, 1))
	}
	for len(missing) > 0 {
		if e, ok := must(reader.Next(t.Context())).(event.Changed); ok {
			for _, c := range e.Changes {
				delete(missing, c.Key)
			}
		}
	}
}

func TestAnOfflineNodeInvitesButCannotJoin(t *testing.T) {
	dir := t.TempDir()
	n := open(t, node.Options{Dir: dir, Offline: true})
	room := must(n.CreateRoom("Later", node.RoomOptions{}))
	_, _, err := room.Invite(t.Context(), node.InviteOptions{})
	wantError(t, err, node.ErrUnreachable, "never been online")
	check(errors.Join(n.Close(), open(t, node.Options{Dir: dir}).Close()))

	// It makes invites from the addresses of its last run, which work at the next.
	n = open(t, node.Options{Dir: dir, Offline: true})
	invite, _, err := must(n.Room("later")).Invite(t.Context(), node.InviteOptions{})
	check(err)
	guest := open(t, node.Options{Dir: t.TempDir()})
	wantError(t, errOf(guest.Join(t.Context(), invite)), node.ErrUnreachable, "127.0.0.1")
	if len(guest.Rooms()) != 1 {
		t.Error("a failed join left a room behind")
	}
	check(n.Close())
	open(t, node.Options{Dir: dir})
	check(must(guest.Join(t.Context(), invite)).Synced(t.Context()))
}

func TestARoomIsFoundByNameOrIDPrefix(t *testing.T) {
	n := open(t, node.Options{Dir: t.TempDir(), Offline: true})
	a, b := must(n.CreateRoom("Twin", node.RoomOptions{})), must(n.CreateRoom(" twin ", node.RoomOptions{}))
	must(n.CreateRoom("home", node.RoomOptions{}))
	wantError(t, errOf(n.Room("TWIN")), node.ErrInvalid, a.ID())
	wantError(t, errOf(n.Room("nowhere")), node.ErrNotFound, "nowhere")
	wantError(t, errOf(n.CreateRoom("", node.RoomOptions{})), node.ErrInvalid, "name")
	wantError(t, errOf(n.CreateRoom("a\nb", node.RoomOptions{})), node.ErrInvalid, "control")
	if must(n.Room(strings.ToUpper(b.ID()[:20]))) != b || must(n.Room("home")) != n.Home() || n.Rooms()[0] != n.Home() {
		t.Error("a room was not found by a prefix of its id, or Home by its name")
	}
}

func TestClosingANodeEndsEverythingInUse(t *testing.T) {
	n := open(t, node.Options{Dir: t.TempDir()})
	room := must(n.CreateRoom("Busy", node.RoomOptions{}))
	var users, started sync.WaitGroup
	for i := range 8 {
		v := must(n.NewView(node.ViewOptions{}))
		must(v.Watch(t.Context(), ""))
		started.Add(1)
		users.Go(func() {
			for _, err := v.Next(t.Context()); err == nil; _, err = v.Next(t.Context()) {
			}
		})
		users.Go(func() {
			var err error
			for round := 0; err == nil; round++ {
				_, _, listErr := v.List(t.Context(), "", "", 0)
				if round == 0 {
					listErr = nil
				}
				err = errors.Join(listErr, v.EnterRoom(t.Context(), room), v.EnterMap(t.Context(), fmt.Sprint(round%3)),
					errOf(v.Set(t.Context(), fmt.Sprint("world:sky:", i), round)), errOf(v.Set(t.Context(), "world:bots:pos:a", round)))
				if room.Status(); round == 20 {
					started.Done()
				}
			}
			if !errors.Is(err, node.ErrClosed) {
				t.Errorf("a view ended with %v", err)
			}
		})
	}
	started.Wait()
	check(n.Close())
	users.Wait()
	wantError(t, n.Leave("Busy", node.LeaveOptions{Erase: true}), node.ErrClosed, "closed")
	wantError(t, errOf(n.CreateRoom("Late", node.RoomOptions{})), node.ErrClosed, "closed")
}

func TestABlobThatCouldNeverFitIsNotBlamedOnWhatTheRoomHolds(t *testing.T) {
	t.Parallel()
	n := must(node.Open(node.Options{Dir: t.TempDir(), Offline: true, RoomLimit: 4 << 20}))
	defer n.Close()
	refused := func(size int, why string) {
		t.Helper()
		_, err := n.Home().PutBlob(io.LimitReader(strings.NewReader(strings.Repeat("x", size)), int64(size))) // in pieces
		if !errors.Is(err, node.ErrDiskFull) || !strings.Contains(err.Error(), why) {
			t.Errorf("a blob of %d bytes gave %v, not %q", size, err, why)
		}
	}
	refused(5<<20, "too large for the room: blobs may fill 3.5 MiB of its limit of 4.0 MiB")
	must(n.Home().PutBlob(strings.NewReader(strings.Repeat("y", 2<<20))))
	refused(2<<20, "the room is full for this blob: it has 2.0 MiB")
}
