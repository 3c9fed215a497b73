package testnet_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

func TestAnEraseStaysErased(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	// With no history, the old value's commit is deleted at once.
	net := harness.New(t, 3, harness.Options{Configure: func(_ int, o *node.Options) { o.HistorySize = 1 }})
	net.Share("")
	g := playAll(t, net)
	g[0].set("state:own", "old")
	g[2].set("state:other", "old")
	net.Settle()
	net.Peers[2].Stop()
	g[0].erase("state:own")
	g[0].erase("state:other")
	// Enough to flush and compact Badger's tables several times.
	for i := range 150 {
		g[0].set("state:churn", append(make([]byte, 200<<10), byte(i)))
	}
	net.Settle()

	net.Peers[0].Restart()
	net.Peers[1].Restart()
	net.Peers[2].Start()
	net.Settle()
	for _, g := range playAll(t, net) {
		g.has("state:own", absent)
		g.has("state:other", absent)
	}
}

func TestAPartitionHealsToOneResult(t *testing.T) {
	t.Parallel()
	const a, b, witness = 0, 1, 2
	for _, order := range [][][2]int{
		{{a, b}}, {{a, witness}, {b, witness}}, {{b, witness}, {a, witness}},
	} {
		for _, eraseLast := range []bool{true, false} {
			t.Run(fmt.Sprint(order, eraseLast), func(t *testing.T) {
				net := share(t, 3, "")
				g := playAll(t, net)
				net.Partition()
				g[a].set("state:gate", 1)
				g[a].set("state:gate", 2)
				want := absent
				if eraseLast {
					g[b].set("state:gate", 3)
					g[a].erase("state:gate")
				} else {
					g[a].erase("state:gate")
					g[b].set("state:gate", 3)
					want = "3"
				}
				for _, pair := range order {
					net.Partition(group(net.Peers[pair[0]], net.Peers[pair[1]]))
					net.Settle()
				}
				net.Heal()
				net.Settle()
				for _, g := range g {
					g.has("state:gate", want)
				}
			})
		}
	}
}

// skewed starts nodes whose clocks are off by amounts that the test can change.
func skewed(t *testing.T, n int) (*harness.Net, []atomic.Int64) {
	t.Parallel()
	days := make([]atomic.Int64, n)
	net := harness.New(t, n, harness.Options{Configure: func(i int, o *node.Options) {
		o.Clock = func() time.Time { return time.Now().AddDate(0, 0, int(days[i].Load())) }
	}})
	net.Share("")
	return net, days
}

func TestAWriteBeatsWhatItHasSeen(t *testing.T) {
	net, days := skewed(t, 3)
	g := playAll(t, net)
	fast, slow, right := g[0], g[1], g[2]
	days[0].Store(365)
	days[1].Store(-1)
	for _, key := range []string{"state:clock", "player:state:clock"} {
		fast.set(key, "fast")
		slow.sees(key, `"fast"`)
		slow.set(key, "slow")
		for _, g := range g {
			g.sees(key, `"slow"`)
		}
	}

	// If the slow node's versions had been dragged a year ahead, its write would win here.
	net.Partition()
	right.set("state:other", "right")
	slow.set("state:other", "slow")
	net.Heal()
	for _, g := range g {
		g.sees("state:other", `"right"`)
	}
}

func TestAWriteOverACenturyAheadIsSetAside(t *testing.T) {
	net, days := skewed(t, 2)
	g := playAll(t, net)
	g[1].set("state:year", "before")
	net.Settle()
	days[1].Store(200 * 365)
	g[1].set("state:year", "far")
	g[1].flush() // its realtime keys are too far ahead as well
	g[0].has("state:year", `"before"`)

	// The clock is put right while the node is stopped, and no game is there to be told.
	net.Peers[1].Stop()
	days[1].Store(0)
	net.Peers[1].Start()
	net.Peers[1].Restart()
	fixed := play(t, net, net.Peers[1])
	if why := fixed.hearsRejected("state:year").Err; !strings.Contains(why.Error(), "century") {
		t.Errorf("the game was told %q", why)
	}
	fixed.sees("state:year", `"before"`)
	fixed.set("state:year", "after")
	g[0].sees("state:year", `"after"`)
	net.Settle()
	wantEqual(t, "what the other node was told", strings.Join(g[0].changesTo("state:year"), " "), `"before" "after"`)
}

func TestTheLimitsOnKeysValuesAndBatchesAreExact(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	ofSize := func(n int) []byte { return bytes.Repeat([]byte{7}, n-5) } // CBOR adds five bytes
	for _, key := range []string{"state:big", "player:state:big"} {
		for _, size := range []int{value.MaxSize - 1, value.MaxSize} {
			g[0].set(key, ofSize(size))
			wantEqual(t, "the size that arrived", len(g[1].sees(key, text(g[0].get(key))).Value), size)
		}
		wantReason(t, errOf(g[0].Set(t.Context(), key, ofSize(value.MaxSize+1))), node.ErrTooLarge)
		wantEqual(t, "the size after the refusal", len(g[0].get(key).Value), value.MaxSize)
	}

	key := "state:" + strings.Repeat("k", 512-len("state:"))
	g[0].set(key, 1)
	g[1].sees(key, "1")
	wantReason(t, errOf(g[0].Set(t.Context(), key+"k", 1)), node.ErrTooLarge)
	wantReason(t, g[0].EnterMap(t.Context(), strings.Repeat("m", 129)), node.ErrTooLarge)

	// The fullest batch there can be, in the map with the longest id.
	for _, g := range g {
		g.enter(strings.Repeat("m", 128))
	}
	batch := make([]node.Write, 4096)
	for i := range batch {
		batch[i] = node.Write{Key: fmt.Sprintf("world:sky:%04d", i), Value: make([]byte, 900<<10/4096-14-2)}
	}
	g[0].ok(g[0].Batch(t.Context(), batch...))
	g[1].sees("world:sky:4095", text(g[0].get("world:sky:4095")))
	wantReason(t, g[0].Batch(t.Context(), append(slices.Clone(batch), node.Write{Key: "state:more"})...), node.ErrTooLarge)
	batch[0].Value = make([]byte, 900<<10/4096-14-2+1)
	wantReason(t, g[0].Batch(t.Context(), batch...), node.ErrTooLarge)
}

func TestABatchIsAllOrNone(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	ok := node.Write{Key: "state:a", Value: 1}
	wantReason(t, g[1].Batch(t.Context(), ok, node.Write{Key: "world:settings:g"}), node.ErrForbidden)
	wantReason(t, g[1].Batch(t.Context(), ok, node.Write{Key: "player:pos:p"}), node.ErrInvalid)
	wantReason(t, g[1].Batch(t.Context(), ok, ok), node.ErrInvalid)
	wantReason(t, g[1].Batch(t.Context()), node.ErrInvalid)
	g[1].has("state:a", absent)

	g[1].set("state:old", 0)
	g[0].sees("state:old", "0")
	g[1].ok(g[1].Batch(t.Context(), ok, node.Write{Key: "world:sky:b", Value: nil}, node.Write{Key: "state:old", Erase: true}))
	g[0].sees("world:sky:b", "null")
	events := g[0].history()
	wantEqual(t, "the changes in the last event", len(events[len(events)-1].(event.Changed).Changes), 3)
	g[0].has("state:old", absent)
}

func TestOverwritesLeaveLittleBehind(t *testing.T) {
	const keys, history = 100, 1 << 20
	rounds := testenv.Size(50_000, 1_000_000) / keys
	t.Parallel()
	net := harness.New(t, 1, harness.Options{Configure: func(_ int, o *node.Options) { o.HistorySize = history }})
	net.Share("")
	owner := net.Peers[0]
	v := must(owner.Node().NewView(node.ViewOptions{}))
	check(v.EnterRoom(t.Context(), roomOf(t, net, owner)))
	padding := strings.Repeat("x", 90)
	var last *node.Pending
	for round := range rounds {
		val := must(value.From(fmt.Sprint(padding, round)))
		for k := range keys {
			last = v.Start(t.Context(), node.Write{Key: fmt.Sprint("state:", k), Value: val})
		}
	}
	must(last.Wait(t.Context()))

	// A joiner is sent only the current commits, so its time follows their number and size.
	spy := joinRogue(t, owner.Invite("peer"))
	if commits, size := spy.awaitSync(); commits > keys || size > keys*200*2 {
		t.Errorf("a joiner was sent %d commits, %d bytes, for %d keys", commits, size, keys)
	}
	joiner := net.Add()
	joiner.Join(owner.Invite("peer"))
	play(t, net, joiner).has("state:99", fmt.Sprintf(`"%s%d"`, padding, rounds-1))

	// Badger's share is its tables that are waiting to be compacted, which does not grow.
	owner.Stop()
	if size := folderSize(owner.Dir); size > history+32<<20 {
		t.Errorf("the folder has %d MiB after %d MiB of overwrites", size>>20, rounds*keys*100>>20)
	}
}

func folderSize(dir string) (size int64) {
	check(filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			size += must(d.Info()).Size()
		}
		return err
	}))
	return size
}

func TestListingPagesInKeyOrder(t *testing.T) {
	net := share(t, 1, "")
	g := play(t, net, net.Peers[0])
	g.fill("world:sky:", 2500, 0)
	g.fill("world:settings:", 10, 0)
	g.set("world:bots:pos:a", 0)
	g.set("world:unrouted", 0)
	g.erase("world:sky:000007")

	var keys []string
	for after := ""; ; {
		entries, next, err := g.List(t.Context(), "world:", after, 700)
		g.ok(err)
		for _, e := range entries {
			keys = append(keys, e.Key)
		}
		if after = next; next == "" {
			break
		}
		wantEqual(t, "a page's length", len(entries), 700)
	}
	wantEqual(t, "the number of keys", len(slices.Compact(slices.Clone(keys))), 2500+10+2-1)
	wantEqual(t, "sorted", slices.IsSorted(keys), true)

	g.set("state:below", 0)
	g.set("world;above", 0)
	slices.Reverse(keys)
	for _, from := range []string{"", "x", "world:sky:001000", "world:sky:000007", "world:c", "world:bots:pos:a", "a"} {
		want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return from != "" && key >= from })
		var got []string
		for after, more := from, true; more; more = after != "" {
			entries, next, err := g.ListReverse(t.Context(), "world:", after, 90)
			g.ok(err)
			for _, e := range entries {
				got = append(got, e.Key)
			}
			after = next
		}
		wantEqual(t, "the keys below "+from, slices.Equal(got, want), true)
	}
}

func TestMembersFindEachOtherAfterRestarts(t *testing.T) {
	net := share(t, 3, "")
	for _, p := range net.Peers {
		p.Stop()
	}
	for i, p := range net.Peers { // each writes while the others are away
		p.Start()
		play(t, net, p).set(fmt.Sprint("state:", i), i)
		p.Kill()
	}
	// The two that joined were never told of each other by an invite.
	net.Peers[1].Start()
	net.Peers[2].Start()
	play(t, net, net.Peers[1]).sees("state:2", "2")
	net.Peers[0].Start()
	net.Settle()
	play(t, net, net.Peers[2]).has("state:0", "0")
}

func TestCommitsCrossAMemberInTheMiddle(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	net.Partition(net.Peers[:2], net.Peers[1:])
	g[0].set("state:far", true)
	wantEqual(t, "the writer", g[2].sees("state:far", "true").Writer, net.Peers[0].ID)
}

func TestALastWriteLeavesBeforeACleanStop(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	g[1].fill("state:", 3000, "goodbye")
	net.Peers[1].Stop()
	g[0].sees("state:002999", `"goodbye"`)
}

func TestOfTwoBatchesMadeTogetherOneWinsEveryKey(t *testing.T) {
	t.Parallel()
	// While they write, the first clock passes the second, which stands still.
	const keys = 1000
	var start atomic.Pointer[time.Time]
	var readings atomic.Int64
	net := harness.New(t, 2, harness.Options{Configure: func(i int, o *node.Options) {
		o.Clock = func() time.Time {
			switch at := start.Load(); {
			case at == nil:
				return time.Now()
			case i == 0:
				return at.Add(time.Duration(readings.Add(1)) * time.Microsecond)
			default:
				return at.Add(keys / 2 * time.Microsecond)
			}
		}
	}})
	net.Share("")
	games := playAll(t, net)
	net.Partition(net.Peers[:1])
	start.Store(new(time.Now()))
	for i, g := range games {
		writes := make([]node.Write, keys)
		for k := range writes {
			writes[k] = node.Write{Key: fmt.Sprint("state:wall:", k), Value: i}
		}
		g.ok(g.Batch(t.Context(), writes...))
	}
	start.Store(nil)
	net.Heal()
	net.Settle()
	for _, g := range games {
		won := map[string]int{}
		for k := range keys {
			won[g.get(fmt.Sprint("state:wall:", k)).Value.String()]++
		}
		if len(won) != 1 {
			t.Errorf("the keys that each value has: %v", won)
		}
	}
}
