package fanout

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func who(i int) *roles.Identity { return roles.NewIdentity([32]byte{byte(i), byte(i >> 8)}) }

func at(x float64) value.Value { return must(value.From(value.Vec3{x, 1.5, 0.25})) }

const frameTime = time.Second / 30

// player is a node at the origin, whose peers stand along x, each a metre further.
type player struct {
	*Router
	outlets []*Outlet
	now     time.Duration
	got     []int   // by each peer, in the last second
	sent    float64 // likewise, in bytes with headers
}

func newPlayer(rate int64, peers int) *player {
	p := &player{Router: NewRouter(who(0).Member(), &Budget{Rate: rate})}
	for i := range peers {
		o := p.Attach(who(i+1).Member(), Line{Datagrams: true})
		o.Hear(map[string]uint64{"": 1}, nil)
		o.Observe(Packet{Updates: []Authored[state.KeyUpdate]{{Record: state.KeyUpdate{Value: at(float64(i + 1))}}}})
		p.outlets = append(p.outlets, o)
	}
	return p
}

// play moves for three seconds, and counts the last.
func (p *player) play() {
	for frame := range 90 {
		if frame%30 == 0 {
			p.got, p.sent = make([]int, len(p.outlets)), 0
		}
		p.now += frameTime
		published := p.Envelope(p.now, UpdatePosts("", []state.KeyUpdate{{ID: 1, Version: 1 << 50, Value: at(0)}})[0])
		for i, o := range p.outlets {
			if packet := o.Pass(p.now, published); packet != nil {
				p.got[i], p.sent = p.got[i]+1, p.sent+o.cost(len(packet))
			}
		}
		if frame%15 == 14 {
			p.Plan(p.now)
		}
	}
}

func TestTheBudgetSlowsTheFarthestFirst(t *testing.T) {
	p := newPlayer(40_000, 40)
	p.play()
	if p.sent > 40_000 || p.sent < 36_000 || p.got[0] != 30 || p.got[39] != 2 || !slices.IsSortedFunc(p.got, func(a, b int) int { return b - a }) {
		t.Errorf("it sends %.0f bytes a second, and the peers get %v", p.sent, p.got)
	}
	if near, far := p.outlets[0].Status(), p.outlets[39].Status(); near.Slowed != 0 || far.Slowed != SlowInterval || near.Rate < 28 || far.Rate > 4 {
		t.Errorf("the nearest shows as %+v, and the farthest as %+v", near, far)
	}
}

func TestHeartbeatsComeOutOfTheBudget(t *testing.T) {
	p := newPlayer(40_000, 9)
	if p.play(); slices.Min(p.got) != 30 {
		t.Fatalf("within the budget the peers get %v", p.got)
	}
	p.outlets[0].Spend(10_000, 1)
	p.outlets[0].demand.updates, p.outlets[0].demand.keys = 15_000, 30
	if p.Plan(p.now + time.Second/2); p.outlets[0].Status().Slowed == 0 {
		t.Error("30 KB of updates fit in a budget of 40, beside 20 of other traffic")
	}
}

func TestAPeerOnTheSameNetworkIsNeverSlowed(t *testing.T) {
	p := newPlayer(8_000, 20)
	p.outlets[19] = p.Attach(who(20).Member(), Line{Local: true, Datagrams: true})
	if p.play(); p.got[19] != 30 || p.got[18] > 2 {
		t.Errorf("the peers get %v", p.got)
	}
}

func TestAFocusSlowsOnlyThePositionsOutsideIt(t *testing.T) {
	p := newPlayer(0, 2)
	p.outlets[0].Hear(nil, &Preferences{Focus: []Sphere{{Radius: 5}}})
	p.outlets[1].Hear(nil, &Preferences{Focus: []Sphere{{Centre: [3]float64{100}, Radius: 5}}})
	if p.play(); !slices.Equal(p.got, []int{30, 2}) {
		t.Errorf("the peers get %v", p.got)
	}
	for range 3 {
		health := UpdatePosts("", []state.KeyUpdate{{ID: 2, Version: 1, Value: []byte{7}}})[0]
		if p.outlets[1].Pass(p.now, p.Envelope(p.now, health)) == nil {
			t.Error("a value that is no position was left out")
		}
	}
}

func TestAHostTakesOverPastTheBudgetAndIsLeftWhenItDies(t *testing.T) {
	p := newPlayer(40_000, 40)
	host := p.outlets[39]
	hosts := []Short{host.short}
	for _, o := range p.outlets[1:39] { // the first cannot reach it
		o.Hear(o.scopes, &Preferences{Hosts: hosts})
	}
	host.Hear(host.scopes, &Preferences{Forwards: true, Upload: 80_000})
	p.SetPreferences(Preferences{Hosts: hosts})
	if p.play(); p.got[1] != 30 {
		t.Fatalf("with a host whose own budget is too small, the peers get %v", p.got)
	}
	host.Hear(host.scopes, &Preferences{Forwards: true, Focus: []Sphere{{Centre: [3]float64{100}}}})
	if p.play(); p.got[0] != 30 || p.got[39] != 30 || slices.Max(p.got[1:39]) != 0 || p.outlets[1].Status().Via != host.peer {
		t.Fatalf("with a host the peers get %v", p.got)
	}
	if packet := host.Pass(p.now, p.Envelope(p.now, FramePost("", state.Frame{Seq: 1}))); !must(Decode(packet)).ToForward {
		t.Error("the host is not asked to forward a frame")
	}
	if p.outlets[1].Pass(p.now, p.Envelope(p.now, FramePost("elsewhere", state.Frame{Seq: 1}))) == nil {
		t.Error("a map that the host is not in is left to it")
	}
	p.SetPreferences(Preferences{})
	if s := p.outlets[38].Status(); s.Via != (roles.Member{}) || s.Slowed == 0 {
		t.Errorf("as soon as the host has gone, a far peer shows as %+v", s)
	}
}

func TestFramesAreHeldWhileTheyAlonePassTheBudget(t *testing.T) {
	p := newPlayer(10_000, 10)
	var hold time.Duration
	for range 3 {
		for _, o := range p.outlets {
			o.Pass(p.now, p.Envelope(p.now, FramePost("", state.Frame{Entries: []state.FrameEntry{{Value: make([]byte, 1000)}}})))
		}
		p.now += time.Second / 2
		hold = p.Plan(p.now)
	}
	if p.play(); hold != 4*leastHold || p.Plan(p.now) != 0 {
		t.Errorf("they are held for %v, and afterwards for %v", hold, p.Plan(p.now))
	}
}

func TestRoomsShareTheirNodesBudget(t *testing.T) {
	b, busy, quiet := &Budget{Rate: 1000}, new(Router), new(Router)
	b.share(busy, 5000)
	if got := []float64{b.share(quiet, 100), b.share(busy, 5000), b.share(quiet, 0), b.share(busy, 5000)}; !slices.Equal(got, []float64{500, 900, 500, 1000}) {
		t.Errorf("the shares are %v", got)
	}
}

func TestABundleIsSplitIntoDatagramsWithoutItsReceiversOwnKeys(t *testing.T) {
	var b Bundler
	for i := range 64 {
		b.AddUpdate(0, "m", who(i).Member(), state.KeyUpdate{ID: 1, Version: 1 << 50, Value: at(float64(i))})
	}
	b.AddUpdate(0, "m", who(1).Member(), state.KeyUpdate{ID: 2, Version: 1, Value: make([]byte, 2000)})
	host := newPlayer(0, 3)
	var datagrams, updates int
	rest := Split(host.outlets[2].Pass(0, host.Envelope(0, b.Take(0)[0])), func(part []byte) {
		datagrams, updates = datagrams+1, updates+len(must(Decode(part)).Updates)
		if len(part) > MaxDatagram {
			t.Errorf("a datagram has %d bytes", len(part))
		}
	})
	if large := must(Decode(rest)); datagrams != 2 || updates != 63 || len(large.Updates) != 1 || !large.Forwarded || large.Updates[0].Author != ShortOf(who(1).Member()) {
		t.Errorf("%d datagrams have %d updates, and the stream has %+v", datagrams, updates, large)
	}
}

func TestAMemberThatFloodsAHostUsesUpOnlyItsOwnAllowance(t *testing.T) {
	var b Bundler
	for range 5000 {
		b.AddUpdate(0, "", who(1).Member(), state.KeyUpdate{ID: 1, Value: make([]byte, 1000)})
	}
	b.AddUpdate(0, "", who(2).Member(), state.KeyUpdate{ID: 1, Value: at(1)})
	size, posts := 0, b.Take(0)
	for _, p := range posts {
		size += len(p.Packet)
	}
	if last := must(Decode(posts[len(posts)-1].Packet)).Updates; size > authorBurst+MaxDatagram || last[len(last)-1].Author != ShortOf(who(2).Member()) {
		t.Errorf("it forwards %d bytes, or not the other member's", size)
	}
}

func TestCommitsReachEveryoneOnceAndNobodyUploadsMany(t *testing.T) {
	for _, size := range []int{Degree + 2, 64, 100} {
		for _, withHost := range []bool{false, true} {
			routers, members := map[Short]*Router{}, map[Short]roles.Member{}
			author := newPlayer(0, size-1)
			for _, o := range author.outlets {
				routers[o.short], members[o.short] = NewRouter(o.peer, new(Budget)), o.peer
			}
			host := author.outlets[3]
			if withHost {
				host.Hear(nil, &Preferences{Forwards: true})
				author.SetPreferences(Preferences{Hosts: []Short{host.short}})
				routers[host.short].SetPreferences(Preferences{Forwards: true})
			}
			sent, room, got := Commits{Raw: [][]byte{{1}, {2}}, Run: 3, First: 4}, roles.ID{1}, map[Short]int{}
			var deliver func(from roles.Member, p Post)
			deliver = func(from roles.Member, p Post) {
				if len(p.To) > Degree && (!withHost || from != host.peer) {
					t.Errorf("a member uploads %d copies", len(p.To))
				}
				for _, to := range p.To {
					relayed, next, err := routers[to].OpenRelayed(room, from, p.Packet)
					if got[to]++; err != nil || relayed.Author != author.self || !reflect.DeepEqual(relayed.Commits, sent) {
						t.Fatalf("a member gets %+v, %v", relayed, err)
					}
					if next != nil {
						deliver(members[to], *next)
					}
				}
			}
			deliver(author.self, author.CommitPosts(who(0), room, sent)[0])
			for s := range routers {
				if got[s] != 1 {
					t.Fatalf("in a room of %d, a member gets %d copies", size, got[s])
				}
			}
		}
	}
}

func TestNobodyCanChangeOrMisdirectRelayedCommits(t *testing.T) {
	author, room := newPlayer(0, 20), roles.ID{1}
	post := author.CommitPosts(who(0), room, Commits{Raw: [][]byte{{1}}, Run: 0x77, First: 4})[0]
	child := author.outlets[slices.IndexFunc(author.outlets, func(o *Outlet) bool { return o.short == post.To[0] })].peer
	open := func(room roles.ID, from roles.Member, packet []byte) error {
		_, _, err := NewRouter(child, new(Budget)).OpenRelayed(room, from, packet)
		return err
	}
	renumbered := bytes.Replace(post.Packet, []byte{0x18, 0x77, 4}, []byte{0x18, 0x77, 5}, 1)
	if open(room, author.self, post.Packet) != nil || open(room, author.self, renumbered) == nil ||
		open(roles.ID{2}, author.self, post.Packet) == nil || open(room, who(99).Member(), post.Packet) == nil {
		t.Error("the packet is refused as it was made, or taken with other numbers, in another room or from a stranger")
	}
}

func samples() map[string][]byte {
	frame := state.Frame{Seq: 4, Entries: []state.FrameEntry{{Key: "k", Version: 5, Value: []byte{6}, Kept: true, ID: 7}, {Key: "e"}}}
	update := state.KeyUpdate{ID: 7, Version: 300, Value: []byte{8}}
	var b Bundler
	b.AddFrame(0, "", roles.Member{1, 2, 3, 4}, frame)
	b.AddUpdate(0, "", roles.Member{1, 2, 3, 4}, update)
	bundles := b.Take(0)
	return map[string][]byte{
		"\x01\x07\xac\x02\x01\x08":                                                   UpdatePosts("", []state.KeyUpdate{update})[0].Packet,
		"\x02\x04\x02\x01k\x05\x07\x03\x01\x06\x01e\x00\x00\x00\x00":                 FramePost("", frame).Packet,
		"\x82\x01\x02\x03\x04\x04\x02\x01k\x05\x07\x03\x01\x06\x01e\x00\x00\x00\x00": bundles[0].Packet,
		"\x81\x01\x02\x03\x04\x07\xac\x02\x01\x08":                                   bundles[1].Packet,
		"\x03\x0a\x0b\x01\x09":                                                       commitsPacket(Commits{Raw: [][]byte{{9}}, Run: 10, First: 11}),
		"\x05\x02\x01m\x01n\x01\x0c":                                                 MessagePost(nil, rpc.Message{To: rpc.ToMap, Scope: "m", Name: "n", Value: []byte{12}}).Packet,
	}
}

// Once this peer version is released, these bytes change only with the version.
func TestPacketsArePinned(t *testing.T) {
	for want, got := range samples() {
		if _, err := Decode(got); string(got) != want || err != nil {
			t.Errorf("a packet is %x, want %x; reading it gives %v", got, want, err)
		}
	}
}

// Whatever is read can be packed again, forwarded and split, and then reads the same.
func FuzzPackets(f *testing.F) {
	for packet := range samples() {
		f.Add([]byte(packet))
	}
	author := newPlayer(0, 10)
	f.Add(author.CommitPosts(who(0), roles.ID{}, Commits{Raw: [][]byte{{1}}})[0].Packet)
	f.Fuzz(func(t *testing.T, packet []byte) {
		p, err := Decode(packet)
		if err != nil {
			return
		}
		receiver := newPlayer(10_000, 1)
		outlet := receiver.outlets[0]
		outlet.Hear(nil, &Preferences{Focus: []Sphere{{Radius: 1}}})
		outlet.Observe(p)
		if p.Relayed != nil {
			_, _, _ = receiver.OpenRelayed(roles.ID{}, author.self, p.Relayed)
		}
		for _, frame := range p.Frames {
			if again := must(Decode(FramePost("", frame.Record).Packet)).Frames[0].Record; !reflect.DeepEqual(again, frame.Record) {
				t.Fatalf("%+v reads back as %+v", frame.Record, again)
			}
		}
		for _, u := range p.Updates {
			if value.Check(u.Record.Value) != nil {
				continue
			}
			var b Bundler
			b.AddUpdate(0, "", author.self, u.Record)
			var again []byte
			passed := receiver.Attach(who(2).Member(), Line{Datagrams: true}).Pass(0, receiver.Envelope(0, b.Take(0)[0]))
			if rest := Split(passed, func(part []byte) { again = part }); rest != nil {
				again = rest
			}
			if got := must(Decode(again)).Updates[0].Record; !reflect.DeepEqual(got, u.Record) {
				t.Fatalf("%+v is forwarded as %+v", u.Record, got)
			}
		}
	})
}
