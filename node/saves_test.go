package node_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/value"
)

// player is a view on a node with no network.
type player struct {
	*node.View
	t    *testing.T
	node *node.Node
}

func alone(t *testing.T, opts node.Options) player {
	t.Helper()
	if opts.Offline = true; opts.Dir == "" {
		opts.Dir = t.TempDir()
	}
	n := open(t, opts)
	return visit(t, n, n.Home())
}

func visit(t *testing.T, n *node.Node, r *node.Room) player {
	p := player{must(n.NewView(node.ViewOptions{})), t, n}
	check(p.EnterRoom(t.Context(), r))
	return p
}

func (p player) in(mapID string) player {
	check(p.EnterMap(p.t.Context(), mapID))
	return p
}

func (p player) set(key string, v any) player {
	must(p.Set(p.t.Context(), key, v))
	return p
}

func (p player) fill(prefix string, n int) {
	for from := 0; from < n; from += 4000 {
		var writes []node.Write
		for i := from; i < min(from+4000, n); i++ {
			writes = append(writes, node.Write{Key: fmt.Sprint(prefix, i), Value: i})
		}
		check(p.Batch(p.t.Context(), writes...))
	}
}

func (p player) save(name string) node.SaveInfo {
	return must(p.Room().Save(p.t.Context(), name, node.SaveOptions{}))
}

func (p player) load(path string) node.LoadReport {
	return must(p.Room().Load(p.t.Context(), path, node.LoadOptions{}))
}

func (p player) putBlob(text string) value.Link {
	return must(p.Room().PutBlob(strings.NewReader(text))).Link
}

func (p player) wantBlob(link value.Link, text string) {
	p.t.Helper()
	content, _, err := p.Room().OpenBlob(p.t.Context(), link)
	if err != nil {
		p.t.Fatal(err)
	}
	defer content.Close()
	if got := string(must(io.ReadAll(content))); got != text {
		p.t.Errorf("the blob holds %q", got)
	}
}

// want checks all the keys under a prefix, each given as KEY=JSON.
func (p player) want(prefix string, want ...string) {
	p.t.Helper()
	entries, _, err := p.List(p.t.Context(), prefix, "", 0)
	var got []string
	for _, e := range must(entries, err) {
		got = append(got, e.Key+"="+e.Value.String())
	}
	if slices.Sort(want); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
		p.t.Errorf("in the map %s:\n got %q\nwant %q", p.Map(), got, want)
	}
}

func exportFile(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "world.jsonl")
	check(os.WriteFile(path, []byte(`{"type":"room","format":1}`+"\n"+strings.Join(lines, "\n")+"\n"+`{"type":"end"}`), 0o600))
	return path
}

func tableWith(prefix, channel, scope string) *routes.Table {
	return must(routes.Parse(fmt.Appendf(nil, "%s\n[[route]]\nprefix=%q\nchannel=%q\nrole=''\nmap_scope=%q\nauthor=[]", routes.Default().TOML(), prefix, channel, scope)))
}

func namesOf(t *testing.T, r *node.Room) (names []string) {
	for _, s := range must(r.Saves(t.Context())) {
		names = append(names, s.Name)
	}
	return names
}

func TestSavesAreFilesInTheRoomsFolder(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	n := alone(t, node.Options{Dir: dir}).node
	r := must(n.CreateRoom("Castle", node.RoomOptions{}))
	for _, room := range n.Rooms() {
		must(os.ReadDir(filepath.Join(dir, "saves", room.ID())))
	}
	p := visit(t, n, r).set("state:a", 1)
	p.save("quick")
	saved := p.set("state:b", 2).save("quick")
	if want := filepath.Join(dir, "saves", r.ID(), "quick.wnsave"); saved.Path != want || saved.Keys != 2 || saved.Saver != n.ID() || saved.Size != must(os.Stat(want)).Size() {
		t.Errorf("got %+v", saved)
	}
	wantError(t, errOf(r.Save(ctx, "../quick", node.SaveOptions{})), node.ErrInvalid, "cannot hold '/'")
	wantError(t, errOf(r.Save(ctx, "Quick", node.SaveOptions{})), node.ErrTaken, `"quick"`)
	wantError(t, r.DeleteSave(ctx, "../"+r.ID()+"/quick"), node.ErrInvalid, "cannot hold")
	wantError(t, r.DeleteSave(ctx, "slow"), node.ErrNotFound, `"slow"`)

	before := files(r.SaveDir())
	cancelled, cancel := context.WithCancel(ctx)
	if _, err := r.Save(cancelled, "quick", node.SaveOptions{Progress: func(string, int64, int64) { cancel() }}); !errors.Is(err, context.Canceled) || !maps.Equal(files(r.SaveDir()), before) {
		t.Errorf("a save that was abandoned gave %v, or changed the folder", err)
	}

	check(os.WriteFile(filepath.Join(r.SaveDir(), "cut.wnsave"), []byte(before[saved.Path][:100]), 0o600))
	wantError(t, must(r.FindSave(ctx, "CUT")).Problem, node.ErrInvalid, "cut short")
	check(r.DeleteSave(ctx, "cut"))
	if got := namesOf(t, r); !slices.Equal(got, []string{"quick"}) {
		t.Errorf("the saves are %q", got)
	}

	check(n.Leave(r.ID(), node.LeaveOptions{Erase: true}))
	back, _, err := n.LoadAsNew(ctx, saved.Path, node.LoadOptions{})
	visit(t, n, must(back, err)).want("state:", "state:a=1", "state:b=2")
}

// pauseAt returns progress that stops at a stage until resume is called.
func pauseAt(stage string) (progress node.Progress, reached <-chan struct{}, resume func()) {
	at, resumed := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() { close(at); <-resumed })
	return func(now string, _, _ int64) {
		if now == stage {
			pause()
		}
	}, at, func() { close(resumed) }
}

func collectBlobs(r *node.Room, collected chan<- int) {
	removed, _, _ := r.CollectBlobs(-time.Minute)
	collected <- removed
}

// parked reports whether a goroutine with this text in its stack is waiting for a lock or a channel.
func parked(frame string) bool {
	var dump strings.Builder
	check(pprof.Lookup("goroutine").WriteTo(&dump, 2))
	waiting := regexp.MustCompile(`^goroutine \d+ \[(sync\.|chan |select)`)
	return slices.ContainsFunc(strings.Split(dump.String(), "\n\n"), func(stack string) bool {
		return strings.Contains(stack, frame) && waiting.MatchString(stack)
	})
}

func TestPlayGoesOnDuringASave(t *testing.T) {
	p := alone(t, node.Options{HistorySize: 1})
	r, link := p.Room(), p.putBlob("tree")
	p.set("world:assets:tree", link).set("state:a", 1)
	progress, reached, resume := pauseAt("keys")
	first := r.StartSave(t.Context(), "one", node.SaveOptions{Progress: progress})
	<-reached
	check(p.set("state:a", 2).Erase(t.Context(), "world:assets:tree"))
	second := r.StartSave(t.Context(), "two", node.SaveOptions{})
	p.set("state:a", 3)

	// The save still needs the blob, which nothing else links to.
	collected := make(chan int, 1)
	go collectBlobs(r, collected)
	for deadline := time.Now().Add(time.Minute); len(collected) == 0 && !parked(".collectBlobs("); runtime.Gosched() {
		if time.Now().After(deadline) {
			t.Fatal("the collection neither waits nor ends")
		}
	}
	if len(collected) > 0 {
		t.Error("a collection did not wait for the save")
	}
	resume()
	if removed := <-collected; removed != 1 {
		t.Errorf("afterwards, %d blobs were collected", removed)
	}
	p.load(must(first.Wait(t.Context())).Path)
	p.want("state:", "state:a=1")
	p.wantBlob(link, "tree")
	p.load(must(second.Wait(t.Context())).Path)
	p.want("", "state:a=2")
}

func TestCloseFinishesASave(t *testing.T) {
	p := alone(t, node.Options{})
	p.fill("state:", 8000)
	saving := p.Room().StartSave(t.Context(), "last", node.SaveOptions{})
	check(p.node.Close())
	must(node.ExportSave(t.Context(), must(saving.Wait(t.Context())).Path, io.Discard, node.ExportOptions{}))
}

func TestLoadingWritesOnlyWhatDiffers(t *testing.T) {
	p, ctx := alone(t, node.Options{}), t.Context()
	r := p.Room()
	p.set("state:same", 1).set("state:changed", 1).set("state:erased", nil).set("player:pos:me", 1)
	p.in("cave").set("world:sky:time", "dusk")
	saved := p.save("s")
	check(p.set("state:changed", 1.0).set("state:new", 1).set("world:sky:time", "noon").Erase(ctx, "state:erased"))
	p.in("a").set("world:sky:time", "dawn").in("zzzzz").set("world:sky:time", "dawn").set("player:pos:me", 2)

	if got := p.load(saved.Path); got != (node.LoadReport{Written: 3, Erased: 3, Unchanged: 1}) {
		t.Errorf("got %+v", got)
	}
	p.want("", "state:same=1", "state:changed=1", "state:erased=null", "player:pos:me=2")
	p.in("a").want("world:")
	p.in("cave").want("world:", `world:sky:time="dusk"`)
	digest := r.Status().Digest
	if got := p.load(saved.Path); got != (node.LoadReport{Unchanged: 4}) || r.Status().Digest != digest {
		t.Errorf("loading it again: %+v", got)
	}
}

func TestLoadingPutsTheTableBack(t *testing.T) {
	p, ctx := alone(t, node.Options{}), t.Context()
	r, withGame := p.Room(), tableWith("game:", "durable", "game:")
	check(r.SetRoutes(ctx, withGame))
	shown := p.set("game:a", 1).save("shown")
	check(p.set("game:a", 2).set("game:b", 2).Room().SetRoutes(ctx, routes.Default()))
	hidden := p.save("hidden")

	if got := p.load(shown.Path); got != (node.LoadReport{Written: 1, Erased: 1, Routes: true}) || !r.Routes().Equal(withGame) {
		t.Errorf("got %+v", got)
	}
	p.want("", "game:a=1")
	if got := p.load(hidden.Path); got != (node.LoadReport{Hidden: 2, Routes: true}) || hidden.Keys != 2 {
		t.Errorf("got %+v from %+v", got, hidden)
	}
	p.want("")
}

func TestABadFileChangesNothing(t *testing.T) {
	dir := t.TempDir()
	p := alone(t, node.Options{Dir: dir})
	p.fill("state:", 3000)
	raw := must(os.ReadFile(p.set("world:assets:a", p.putBlob("a")).save("s").Path))
	p.set("state:1", "later")
	digest, newer, flipped := p.Room().Status().Digest, bytes.Clone(raw), bytes.Clone(raw)
	newer[11] = 99
	flipped[len(raw)-70]++
	path := filepath.Join(t.TempDir(), "bad.wnsave")
	var many []string
	for i := range 3000 {
		many = append(many, fmt.Sprintf(`{"key":"state:%d","value":0}`, i))
	}
	for says, bad := range map[string][]byte{
		"cut short": raw[:len(raw)-1], "damaged": flipped, "upgrade worldnode": newer,
		"world:sky:time": must(os.ReadFile(exportFile(t, append(many, `{"key":"world:sky:time","value":"in no map"}`)...))),
	} {
		check(os.WriteFile(path, bad, 0o600))
		_, _, asNew := p.node.LoadAsNew(t.Context(), path, node.LoadOptions{})
		for _, err := range []error{asNew, errOf(p.Room().Load(t.Context(), path, node.LoadOptions{}))} {
			if node.ReasonOf(err) == "" || !strings.Contains(err.Error(), says) {
				t.Errorf("got %v; want %q", err, says)
			}
		}
	}
	if p.Room().Status().Digest != digest || len(p.node.Rooms()) != 1 || len(must(p.node.LeftRooms())) != 0 || len(files(filepath.Join(dir, "saves"))) != 1 {
		t.Error("something has changed")
	}
}

func TestANewRoomIsTheLoaders(t *testing.T) {
	saver, loader := alone(t, node.Options{}), alone(t, node.Options{})
	ana, bo, table := saver.node.ID(), loader.node.ID(), tableWith("game:", "durable", "")
	saver = visit(t, saver.node, must(saver.node.CreateRoom("Castle", node.RoomOptions{Routes: table})))
	link := saver.putBlob("tree")
	saver.set("game:tree", link).set("state:"+ana, ana).in("cave").set("world:objects:"+ana+":"+ana, 1).set("world:objects:other:hut", 2)
	saved := saver.set("world:players:"+ana, "ana's").set("world:players:"+bo, "bo's").save("s")

	for i, name := range []string{"Castle", "Castle 2"} {
		r, report, err := loader.node.LoadAsNew(t.Context(), saved.Path, node.LoadOptions{})
		if check(err); r.Name() != name || r.Status().Role != routes.Owner || !r.Routes().Equal(table) || report.Written != 6 || len(loader.node.Rooms()) != i+2 {
			t.Errorf("got the room %q, and %+v", r.Name(), report)
		}
		p := visit(t, loader.node, r).in("cave")
		p.want("world:", "world:objects:"+bo+":"+ana+"=1", "world:objects:other:hut=2", "world:players:"+ana+`="ana's"`, "world:players:"+bo+`="bo's"`)
		p.want("state:", fmt.Sprintf("state:%s=%q", ana, ana))
		p.wantBlob(link, "tree")
	}
}

func TestAnInterruptedLoadLeavesNoRoom(t *testing.T) {
	dir := t.TempDir()
	p := alone(t, node.Options{Dir: dir})
	p.fill("state:", 4000)
	saved := p.set("world:assets:a", p.putBlob("a")).save("s")
	ctx, cancel := context.WithCancel(t.Context())
	_, _, err := p.node.LoadAsNew(ctx, saved.Path, node.LoadOptions{Progress: func(stage string, _, _ int64) {
		if stage == "keys" {
			if left := must(p.node.LeftRooms()); len(left) > 0 {
				t.Errorf("the unfinished room shows as %v", left)
			}
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || len(p.node.Rooms()) != 1 || len(files(filepath.Join(dir, "blobs"))) != 1 {
		t.Errorf("got %v, and %d rooms", err, len(p.node.Rooms()))
	}
}

func TestAutosavePrunesOnlyItsOwn(t *testing.T) {
	p := alone(t, node.Options{})
	r := p.Room()
	turn := func(wantMade bool) node.SaveInfo {
		t.Helper()
		info, made, err := r.Autosave(t.Context(), node.AutosaveOptions{Keep: 2})
		if err != nil || made != wantMade {
			t.Fatalf("made is %v, with %v", made, err)
		}
		return info
	}
	p.save("auto-20200101-000000")
	check(os.Rename(turn(true).Path, filepath.Join(r.SaveDir(), "kept.wnsave")))
	var last []string
	for i := range 4 {
		p.set("state:a", i)
		last = append(last, turn(true).Name)
		turn(false)
	}
	if got, want := namesOf(t, r), []string{last[3], last[2], "kept", "auto-20200101-000000"}; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("got %q, want %q", got, want)
	}

	link := alone(t, node.Options{}).putBlob("elsewhere")
	p.set("world:assets:a", link)
	partial := turn(true)
	turn(false)
	p.putBlob("elsewhere")
	if whole := turn(true); partial.MissingBlobs != 1 || whole.MissingBlobs != 0 {
		t.Errorf("got %+v, then %+v", partial, whole)
	}
}
