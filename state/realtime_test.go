package state

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// crowd is some members' realtime states, joined by links that are reliable and
// ordered, and by gossip that is neither.
type crowd struct {
	random  *rand.Rand
	now     time.Time
	lives   []*Realtime
	mirrors []map[string]string // what each has told its game
	online  []bool
	links   map[[2]int][]func() // from, to
	gossip  []func()
	updates int
}

func newCrowd(seed uint64, names ...string) *crowd {
	c := &crowd{random: rand.New(rand.NewPCG(seed, 0)), now: epoch, links: map[[2]int][]func(){}}
	members := membership(names...).State()
	for _, name := range names {
		c.lives, c.mirrors, c.online = append(c.lives, NewRealtime(who(name).Member(), members)), append(c.mirrors, map[string]string{}), append(c.online, true)
	}
	return c
}

func (c *crowd) others(i int, f func(j int)) {
	for j := range c.lives {
		if j != i && c.online[i] && c.online[j] {
			f(j)
		}
	}
}

func (c *crowd) onLink(from, to int, deliver func()) {
	c.links[[2]int{from, to}] = append(c.links[[2]int{from, to}], deliver)
}

// pump does what a node does after every step.
func (c *crowd) pump(i int) {
	l := c.lives[i]
	for _, change := range l.TakeChanges() {
		if c.mirrors[i][change.After.Key] = change.After.Value.String(); change.After.Value == nil {
			delete(c.mirrors[i], change.After.Key)
		}
	}
	uptime := c.now.Sub(epoch)
	for _, u := range l.TakeUpdates("", uptime) {
		c.others(i, func(j int) {
			deliver := func() { c.lives[j].ReceiveUpdate(c.now, l.self, u) }
			c.gossip = append(c.gossip, deliver, deliver)
		})
		c.updates++
	}
	l.Rest(uptime)
	if frame, ok := l.NextFrame("", uptime); ok {
		c.others(i, func(j int) { c.gossip = append(c.gossip, func() { c.lives[j].Receive(c.now, l.self, "", frame) }) })
	}
	var asked []int
	l.Missing(func(peer roles.Member, _ string) {
		asked = append(asked, slices.IndexFunc(c.lives, func(o *Realtime) bool { return o.self == peer }))
	})
	for _, j := range slices.Sorted(slices.Values(asked)) {
		c.onLink(i, j, func() {
			snapshot := c.lives[j].Snapshot("")
			c.onLink(j, i, func() { l.ReceiveSnapshot(c.now, c.lives[j].self, "", snapshot) })
		})
	}
}

func (c *crowd) beat(i int) {
	at := c.lives[i].Positions()
	c.others(i, func(j int) { c.onLink(i, j, func() { c.lives[j].Announce(c.now, c.lives[i].self, at, false) }) })
}

func (c *crowd) deliverOnLink(from, to int) {
	if queue := c.links[[2]int{from, to}]; len(queue) > 0 {
		c.links[[2]int{from, to}] = queue[1:]
		queue[0]()
	}
}

func (c *crowd) disconnect(i int) {
	c.others(i, func(j int) {
		c.lives[i].Depart(c.now, c.lives[j].self)
		c.lives[j].Depart(c.now, c.lives[i].self)
		delete(c.links, [2]int{i, j})
		delete(c.links, [2]int{j, i})
	})
	c.online[i] = false
}

func (c *crowd) set(i int, key string, v value.Value, kept bool) {
	held, _ := c.lives[i].Get("", key)
	must(0, c.lives[i].Set(c.now, RealtimeWrite{Key: key, Value: v, Version: NextVersion(c.now, held.Version), View: 1, Kept: kept}))
}

// settle loses all gossip, so only heartbeats can bring agreement.
func (c *crowd) settle() {
	for range 30 {
		c.now = c.now.Add(100 * time.Millisecond)
		for i, l := range c.lives {
			l.Tick(c.now)
			c.pump(i)
			c.beat(i)
			c.others(i, func(j int) {
				for len(c.links[[2]int{i, j}]) > 0 {
					c.deliverOnLink(i, j)
				}
			})
		}
	}
	c.gossip = nil
}

func TestRealtimeKeysAgreeDespiteLossAndReordering(t *testing.T) {
	keys := []string{"player:pos:a", "player:pos:b", "room:bots:pos:a", "room:bots:pos:b"}
	updates := 0
	for seed := range uint64(200) {
		c := newCrowd(seed, "a", "b", "c", "d")
		for step := range 300 {
			i, j, k := c.random.IntN(4), c.random.IntN(4), c.random.IntN(len(keys))
			c.now = c.now.Add(time.Duration(c.random.IntN(2+6*int(seed%2))) * time.Millisecond)
			switch roll := c.random.IntN(100); {
			case roll < 15:
				c.set(i, keys[k], must(value.From(step)), k >= 2)
			case roll < 18:
				c.set(i, keys[k], nil, false)
			case roll < 20:
				c.lives[i].DropView(1, "")
			case roll < 21:
				c.disconnect(i)
			case roll < 30:
				c.online[i] = true
				c.beat(i)
			case roll < 65:
				c.deliverOnLink(j, i)
			case len(c.gossip) > 0:
				at := c.random.IntN(len(c.gossip))
				if roll < 90 {
					c.gossip[at]()
				}
				c.gossip = slices.Delete(c.gossip, at, at+1)
			}
			c.pump(i)
		}
		c.online = []bool{true, true, true, true}
		c.settle()
		c.set(0, keys[0], must(value.From("last")), false)
		c.settle()

		for i, l := range c.lives {
			for _, key := range keys {
				got, _ := l.Get("", key)
				want, _ := c.lives[0].Get("", key)
				if got.Version != want.Version || got.Writer != want.Writer || got.Value != nil && c.mirrors[i][key] != want.Value.String() ||
					got.Value == nil && c.mirrors[i][key] != "" {
					t.Fatalf("seed %d: member %d has %v, and told its game %q; the first has %v", seed, i, got, c.mirrors[i][key], want)
				}
			}
			if c.mirrors[i][keys[0]] != `"last"` {
				t.Fatalf("seed %d: the last write did not reach member %d", seed, i)
			}
		}
		updates += c.updates
	}
	if updates < 200 {
		t.Errorf("only %d changes went as updates", updates)
	}
}

func TestAnEraseIsForgottenOnlyAfterItHasSpread(t *testing.T) {
	c := newCrowd(0, "a", "b")
	c.set(0, "room:bots:pos:a", must(value.From(1)), true)
	c.settle()
	c.set(1, "room:bots:pos:a", nil, false)
	for range 2 * lingering / (3 * time.Second) {
		c.settle()
	}
	for i, l := range c.lives {
		if n := l.scopes[""].cells.Len(); n != 0 || len(c.mirrors[i]) != 0 {
			t.Errorf("member %d still has %d keys, and shows %v", i, n, c.mirrors[i])
		}
	}
}

func TestRealtimeKeysHaveALimit(t *testing.T) {
	l := newCrowd(0, "a").lives[0]
	large := must(value.From(make([]byte, value.MaxSize-100)))
	set := func(i int, v value.Value) error {
		return l.Set(epoch, RealtimeWrite{Key: fmt.Sprint("player:pos:", i), Value: v, Version: 1, View: 1})
	}
	for i := range MaxRealtimeSize / value.MaxSize {
		must(0, set(i, large))
	}
	if err := set(-1, large); !errors.Is(err, roles.TooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	if err := errors.Join(set(0, large), set(1, nil), set(-1, large)); err != nil {
		t.Errorf("replacing a key, and after an erase: %v", err)
	}
}

func TestAFrameFarAheadIsAskedAboutOnce(t *testing.T) {
	c := newCrowd(0, "a", "b")
	c.settle()
	l, peer := c.lives[0], c.lives[1]
	l.Receive(c.now, peer.self, "", Frame{Seq: 1 << 60})
	asked := 0
	for range 5 {
		l.Missing(func(roles.Member, string) { asked++ })
		l.ReceiveSnapshot(c.now, peer.self, "", peer.Snapshot(""))
	}
	if asked != 1 {
		t.Errorf("it asked %d times", asked)
	}
}
