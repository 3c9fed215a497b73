package testnet_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

type (
	saveParams map[string]any
	saveResult struct {
		Room, Path                       string
		Size                             int64
		Keys, Written, Erased, Unchanged int
	}
)

func callSave(tb testing.TB, c *remote.Client, method string, p saveParams) (result saveResult) {
	tb.Helper()
	if err := c.Call(tb.Context(), method, p, &result); err != nil {
		tb.Fatalf("%s: %v", method, err)
	}
	return result
}

func fillRoom(tb testing.TB, c *remote.Client, keys int) {
	for from := 0; from < keys; from += 2000 {
		var writes []setParams
		for i := from; i < min(from+2000, keys); i++ {
			writes = append(writes, setParams{fmt.Sprintf("state:%07d", i), hundredBytes()})
		}
		check(c.Call(tb.Context(), "batch", saveParams{"writes": writes}, nil))
	}
}

func TestEveryoneSeesARoomPutBack(t *testing.T) {
	net := share(t, 3, routes.Default().TOML()+"\n[[route]]\nprefix='crown:'\nchannel='durable'\nrole='owner'\nmap_scope=''\nauthor=[]")
	g, ctx := playAll(t, net), t.Context()
	owner, admin, peer := g[0], g[1], g[2]
	must(owner.Room().SetRole(ctx, net.Peers[1].ID, routes.Admin))
	tower, tree := "world:objects:"+net.Peers[2].ID+":tower", must(peer.Room().PutBlob(noise(1, 600<<10)))
	owner.set("crown:jewel", 1)
	peer.set("state:same", 1)
	peer.set("world:assets:tree", tree.Link)
	peer.enter("hill")
	peer.set(tower, 3)
	net.Settle()
	saved := must(admin.Room().Save(ctx, "s", node.SaveOptions{})) // which fetches the blob
	wantEqual(t, "the blobs saved", saved.Blobs, 1)

	peer.erase(tower)
	peer.set("world:sky:fire", true)
	owner.set("crown:jewel", 2)
	net.Settle()
	digest := admin.Room().Status().Digest
	wantReason(t, errOf(peer.Room().Load(ctx, saved.Path, node.LoadOptions{})), node.ErrForbidden)
	_, err := admin.Room().Load(ctx, saved.Path, node.LoadOptions{})
	if wantReason(t, err, node.ErrForbidden); !strings.Contains(err.Error(), "crown:jewel") || admin.Room().Status().Digest != digest {
		t.Errorf("got %v, or the room has changed", err)
	}

	owner.set("crown:jewel", 1) // which the admin need not have heard of, since it syncs first
	wantEqual(t, "the report", must(admin.Room().Load(ctx, saved.Path, node.LoadOptions{})), node.LoadReport{Written: 1, Erased: 1, Unchanged: 3})
	wantEqual(t, "the tower's writer", peer.sees(tower, "3").Writer, net.Peers[1].ID)
	peer.sees("world:sky:fire", absent)
	net.Settle()
	wantEqual(t, "an unchanged key's writer", owner.has("state:same", "1").Writer, net.Peers[2].ID)
	peer.set(tower, 4)
}

func TestALoadBeatsADemotedKey(t *testing.T) {
	t.Parallel()
	net := harness.New(t, 2, harness.Options{Configure: func(i int, opts *node.Options) {
		opts.Clock = func() time.Time { return time.Now().Add(time.Duration(i) * time.Hour) }
	}})
	net.Share("")
	g, ctx := playAll(t, net), t.Context()
	owner, carrier := g[0], g[1]
	carrier.enter("cave") // where the owner is not
	carrier.set("world:sky:old", "placed")
	net.Settle()
	saved := must(owner.Room().Save(ctx, "s", node.SaveOptions{}))
	carrier.set("world:sky:new", "placed")
	for _, key := range []string{"world:sky:old", "world:sky:new"} {
		check(carrier.Demote(ctx, key))
		wantEqual(t, "the channel", carrier.set(key, "carried"), routes.Realtime)
	}
	net.Settle()
	must(owner.Room().Load(ctx, saved.Path, node.LoadOptions{}))
	wantEqual(t, "the channel", carrier.sees("world:sky:old", `"placed"`).Channel, routes.Durable)
	carrier.sees("world:sky:new", absent)
}

func TestASaveNamesTheBlobsThatItCannotGet(t *testing.T) {
	net := share(t, 2, "")
	holder, room := play(t, net, net.Peers[1]), roomOf(t, net, net.Peers[0])
	b := must(holder.Room().PutBlob(noise(2, 100)))
	holder.set("world:assets:a", b.Link)
	net.Settle()
	net.Partition()
	_, err := room.Save(t.Context(), "s", node.SaveOptions{})
	if wantReason(t, err, node.ErrNotReady); !strings.Contains(err.Error(), b.Link.String()) || len(must(room.Saves(t.Context()))) > 0 {
		t.Errorf("got %v, or a file", err)
	}
	partial := must(room.Save(t.Context(), "s", node.SaveOptions{Partial: true}))
	wantEqual(t, "the report", must(room.Load(t.Context(), partial.Path, node.LoadOptions{})), node.LoadReport{Unchanged: 1, MissingBlobs: 1})
}

func TestARoomThatIsJoiningCannotBeSaved(t *testing.T) {
	net := share(t, 1, "")
	owner := net.Peers[0]
	play(t, net, owner).set("state:a", 1)
	// The joiner reaches only a member that admits it, and never finishes sending the room.
	stalled := joinRogue(t, owner.Invite("admin"))
	joiner := net.Add().Node()
	check(joiner.Block(owner.ID))
	room := must(joiner.Join(t.Context(), stalled.inviteAndStall(owner.Invite("peer"))))
	wantReason(t, errOf(room.Save(t.Context(), "s", node.SaveOptions{})), node.ErrNotReady)

	check(joiner.Block())
	check(room.Synced(t.Context()))
	wantEqual(t, "the keys saved", must(room.Save(t.Context(), "s", node.SaveOptions{})).Keys, 1)
}

func TestPipelinedSavesKeepTheirPlace(t *testing.T) {
	net := share(t, 1, "")
	ctx := t.Context()
	for _, inJSON := range []bool{true, false} {
		c := connect(t, net, net.Peers[0], inJSON)
		fillRoom(t, c, 4000)
		var calls []*remote.Call
		for i := range 8 {
			check(c.Notify(ctx, "set", saveParams{"key": "state:turn", "value": i}))
			calls = append(calls, c.Start(ctx, "save.create", saveParams{"name": "quick"}))
		}
		check(c.Notify(ctx, "set", saveParams{"key": "state:turn", "value": "later"}))
		loaded := callSave(t, c, "save.load", saveParams{"name": "quick"})
		wantEqual(t, "the result", loaded, saveResult{Room: net.Room, Written: 1, Unchanged: 4000})
		for _, call := range calls {
			check(call.Wait(ctx, nil))
		}
		awaitValue(t, c, "state:turn", "7")

		fresh := callSave(t, c, "save.load", saveParams{"name": "quick", "as_new": true})
		wantEqual(t, "the view's room", callSave(t, c, "room.status", saveParams{}).Room, fresh.Room)
		if awaitValue(t, c, "state:turn", "7"); fresh.Room == net.Room {
			t.Error("as_new gave the same room")
		}
	}
}

func TestASaveDoesNotHoldUpItsConnection(t *testing.T) {
	net := share(t, 1, "")
	c, room := connect(t, net, net.Peers[0], false), roomOf(t, net, net.Peers[0])
	must(c.Set(t.Context(), "state:a", 1))
	hold := make(chan struct{})
	room.StartSave(t.Context(), "first", node.SaveOptions{Progress: func(string, int64, int64) { <-hold }})
	saving := c.Start(t.Context(), "save.create", saveParams{"name": "second"})
	wantEqual(t, "the channel", must(c.Set(t.Context(), "player:pos:me", 1)), "realtime")
	wantEqual(t, "the channel", must(c.Set(t.Context(), "state:b", 1)), "durable")
	close(hold)
	var saved saveResult
	check(saving.Wait(t.Context(), &saved))
	wantEqual(t, "the keys saved", saved.Keys, 1)
}

func TestAGameSetsTheStarter(t *testing.T) {
	net := share(t, 1, "")
	c := connect(t, net, net.Peers[0], true)
	enterMap(t, c, "cave")
	must(c.Set(t.Context(), "world:sky:time", "dusk"))
	callSave(t, c, "save.set_starter", saveParams{"path": callSave(t, c, "save.create", saveParams{"name": "starter"}).Path})
	callSave(t, c, "room.enter", saveParams{"room": "Home"})
	enterMap(t, c, "cave")
	awaitValue(t, c, "world:sky:time", `"dusk"`)
}

// killLoad kills a node while its load writes keys, and returns a client of the restarted node.
// The kill races the load's end, so it tries until the kill wins, and calls prepare before each try.
func killLoad(t *testing.T, net *harness.Net, params saveParams, prepare func(*remote.Client)) *remote.Client {
	p := net.Peers[0]
	for range 10 {
		c := connect(t, net, p, false)
		prepare(c)
		err := loadUntilKilled(t, p, c, params)
		p.Start()
		if errors.Is(err, remote.ErrClosed) {
			return connect(t, net, p, false)
		}
		check(err)
	}
	t.Fatal("every load ended before its kill")
	return nil
}

// loadUntilKilled kills a node once its load has begun to write keys, and returns how the load ended.
func loadUntilKilled(t *testing.T, p *harness.Peer, c *remote.Client, params saveParams) error {
	params["progress"] = true
	loading := c.Start(t.Context(), "save.load", params)
	finished := make(chan error, 1)
	go func() {
		finished <- loading.Wait(t.Context(), nil)
		_ = c.Close() // which ends the wait below
	}()
	for at := (struct{ Stage string }{}); at.Stage != "keys"; {
		n, err := c.Next(t.Context())
		if err != nil {
			break
		}
		if n.Method == "save.progress" {
			check(n.Decode(&at))
		}
	}
	p.Kill()
	return <-finished
}

func TestAKilledLoadCanBeRepeatedAndLeavesNoPartialRoom(t *testing.T) {
	t.Parallel()
	keys := testenv.Size(20_000, 60_000)
	net := processes(t, 1)
	c := connect(t, net, net.Peers[0], false)
	fillRoom(t, c, keys)
	callSave(t, c, "save.create", saveParams{"name": "s"})

	c = killLoad(t, net, saveParams{"name": "s"}, func(c *remote.Client) { fillRoom(t, c, keys+100) })
	again := callSave(t, c, "save.load", saveParams{"name": "s"})
	t.Logf("loading again: %+v", again)
	wantEqual(t, "the keys", len(readAll(t, c, "")), keys)
	wantEqual(t, "a third load", callSave(t, c, "save.load", saveParams{"name": "s"}), saveResult{Room: net.Room, Unchanged: keys})

	c = killLoad(t, net, saveParams{"name": "s", "as_new": true}, func(*remote.Client) {})
	var list struct{ Rooms []struct{ Room, Name string } }
	check(c.Call(t.Context(), "room.list", saveParams{"left": true}, &list))
	for _, r := range list.Rooms[2:] { // if a kill came after the end of its load
		callSave(t, c, "room.enter", saveParams{"room": r.Room})
		wantEqual(t, "the keys of "+r.Name, len(readAll(t, c, "")), keys)
	}
}

// BenchmarkSave times each step on a freshly started process, so that its peak memory is that step's.
func BenchmarkSave(b *testing.B) {
	run := func(name string, fill, change func(*testing.B, *harness.Peer, *remote.Client)) {
		b.Run(name, func(b *testing.B) {
			for range b.N {
				net := processes(b, 1)
				p := net.Peers[0]
				step := func(unit string, on *harness.Peer, method string, params saveParams) saveResult {
					on.Restart()
					c, began := on.Dial(remote.Options{}), time.Now()
					result := callSave(b, c, method, params)
					b.ReportMetric(time.Since(began).Seconds(), unit+"-s")
					reportMemory(b, on, "VmHWM", unit+"-peak-MiB")
					reportMemory(b, on, "RssAnon", unit+"-heap-MiB")
					return result
				}
				fill(b, p, connect(b, net, p, false))
				saved := step("save", p, "save.create", saveParams{"room": net.Room, "name": "s"})
				b.ReportMetric(float64(saved.Size)/(1<<20), "file-MiB")
				step("new", net.Add(), "save.load", saveParams{"path": saved.Path, "as_new": true})
				if change != nil {
					step("same", p, "save.load", saveParams{"room": net.Room, "name": "s"})
					change(b, p, connect(b, net, p, false))
					if got := step("back", p, "save.load", saveParams{"room": net.Room, "name": "s"}); got.Written != saved.Keys {
						b.Fatalf("got %+v", got)
					}
				}
			}
		})
	}
	for _, keys := range []int{100_000, 1_000_000} {
		fill := func(b *testing.B, _ *harness.Peer, c *remote.Client) { fillRoom(b, c, keys) }
		run(fmt.Sprint(keys, "-keys"), fill, fill)
	}
	run("1-GiB-blob", func(b *testing.B, p *harness.Peer, c *remote.Client) {
		var put struct{ CID string }
		check(json.Unmarshal(p.HTTP(http.MethodPost, "blobs", noise(1, node.MaxBlobSize)), &put))
		must(c.Set(b.Context(), "world:assets:a", must(blob.Parse(put.CID)).Link()))
	}, nil)
}
