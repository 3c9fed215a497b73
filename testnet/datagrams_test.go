package testnet_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/replicate/fanout"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// overQUIC is share for nodes that have no TCP, which they would prefer on one machine.
func overQUIC(t *testing.T, n int) *harness.Net {
	t.Helper()
	t.Parallel()
	net := harness.New(t, n, harness.Options{Configure: func(_ int, opts *node.Options) { opts.Listen = []string{"/ip4/127.0.0.1/udp/0/quic-v1"} }})
	net.Share("")
	return net
}

func (g *game) linkTo(p *harness.Peer) (l node.Link) {
	for _, l := range g.Room().Inspect(g.t.Context()).Links {
		if l.Member == p.ID {
			return l
		}
	}
	return l
}

// moveUntil has a key change quickly until something holds, and returns its last value.
func (g *game) moveUntil(key string, v func(step int) any, done func() error) (last string) {
	g.t.Helper()
	step := 0
	harness.Eventually(g.t, func() error {
		step++
		g.set(key, v(step))
		return done()
	})
	return must(value.From(v(step))).String()
}

func TestAMovingKeyGoesAsDatagramsAndEndsOnItsLastValue(t *testing.T) {
	net := overQUIC(t, 2)
	g := playAll(t, net)
	small := func(step int) any { return value.Vec3{float64(step)} }
	last := g[0].moveUntil("player:pos:a", small, func() error {
		if l := g[1].linkTo(net.Peers[0]); !l.Datagrams || l.Loss == nil {
			return fmt.Errorf("no datagram has come over %+v", l)
		}
		return nil
	})
	g[1].sees("player:pos:a", last)

	large := func(step int) any { return fmt.Sprint(step, strings.Repeat(".", 5000)) }
	last = g[0].moveUntil("player:pos:a", large, func() error {
		if told := len(g[1].changesTo("player:pos:a")); told < 40 {
			return fmt.Errorf("%d changes have come", told)
		}
		return nil
	})
	g[1].sees("player:pos:a", last)
	g[0].erase("player:pos:a")
	g[1].sees("player:pos:a", absent)
}

func TestAFocusThinsOutFarKeysAndKeepsTheirLastValues(t *testing.T) {
	net := share(t, 2, "")
	g, ctx := playAll(t, net), t.Context()
	wantReason(t, g[1].FocusRealtime(ctx, [3]float64{math.NaN()}, 1), node.ErrInvalid)
	wantReason(t, g[1].FocusRealtime(ctx, [3]float64{}, -1), node.ErrInvalid)
	awaitFocus := func(want bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			if g[0].linkTo(net.Peers[1]).Focused != want {
				return errors.New("the writer has yet to hear of the focus")
			}
			return nil
		})
	}
	check(g[1].FocusRealtime(ctx, [3]float64{}, 10))
	awaitFocus(true)

	last := g[0].moveUntil("player:pos:far", func(step int) any {
		g[0].set("player:pos:near", value.Vec3{1, 0, float64(step) / 1e6})
		return value.Vec3{500, 0, float64(step)}
	}, func() error {
		if near, far := len(g[1].changesTo("player:pos:near")), len(g[1].changesTo("player:pos:far")); far < 2 || near < far+20 {
			return fmt.Errorf("the near key has changed %d times, and the far one %d", near, far)
		}
		return nil
	})
	g[1].sees("player:pos:far", last)
	g[1].enter("cave")
	awaitFocus(false)
}

func TestAnUnreliableMessageArrivesOnEitherCarrier(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) *harness.Net{
		"datagrams": func(t *testing.T) *harness.Net { return overQUIC(t, 3) },
		"stream":    func(t *testing.T) *harness.Net { return share(t, 3, "") },
	} {
		t.Run(name, func(t *testing.T) {
			net := start(t)
			g := playAll(t, net)
			reaches := func(m node.Outgoing, to *game) {
				t.Helper()
				harness.Eventually(t, func() error {
					check(g[0].SendUnreliable(t.Context(), m))
					if !slices.ContainsFunc(to.messages(), func(got event.Message) bool { return got.Name == m.Name && got.From == net.Peers[0].ID }) {
						return errors.New(m.Name + " has not come")
					}
					return nil
				})
			}
			reaches(node.Outgoing{To: net.Peers[1].ID, Name: "whisper", Value: 1}, g[1])
			reaches(node.Outgoing{To: node.ToMap, Name: "large", Value: strings.Repeat(".", 5000)}, g[1])
			reaches(node.Outgoing{To: node.ToRoom, Name: "shout", Value: 1}, g[2])
			if slices.ContainsFunc(g[2].messages(), func(m event.Message) bool { return m.Name == "whisper" }) || len(g[0].messages()) > 0 {
				t.Error("a message has reached a game that it was not for")
			}
			wantReason(t, g[0].SendUnreliable(t.Context(), node.Outgoing{To: "nobody"}), node.ErrInvalid)
		})
	}
}

func TestOnlyAPreferredHostSpeaksForAnotherMember(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	r, victim := joinRogue(t, net.Peers[0].Invite("peer")), must(roles.ParseMember(net.Peers[1].ID))
	key := "room:bots:pos:victim"
	g[1].set(key, 1)
	g[0].sees(key, "1")
	forge := func(v byte) {
		var b fanout.Bundler
		for id := range uint64(4) {
			b.AddUpdate(0, "", victim, state.KeyUpdate{ID: id, Version: state.NextVersion(time.Now(), 0), Value: []byte{v}})
		}
		r.send(func() { r.out.Posts = append(r.out.Posts, b.Take(0)...) })
	}
	for marker := range 3 { // once one has come by gossip, so has what was sent before it
		forge(2)
		r.broadcast("", fmt.Sprint("marker:", marker))
		g[0].sees(fmt.Sprint("marker:", marker), "1")
	}
	g[0].has(key, "1")

	must(g[0].Room().MarkHost(t.Context(), r.id.Member().String(), true))
	harness.Eventually(t, func() error {
		forge(3)
		return g[0].compare(key, "3")
	})
	wantEqual(t, "the writer", g[0].get(key).Writer, net.Peers[1].ID)
}

func TestMalformedAndReplayedDatagramsHarmNobody(t *testing.T) {
	net := overQUIC(t, 2)
	g, r := playAll(t, net), joinRogue(t, net.Peers[0].Invite("peer"))
	key, version := "room:bots:pos:rogue", state.NextVersion(time.Now(), 0)
	r.send(func() {
		r.frames[""] = state.Frame{Seq: 2, Entries: []state.FrameEntry{{Key: key, Version: version, Value: []byte{1}, ID: 1}}}
		r.out.Posts = append(r.out.Posts, fanout.FramePost("", r.frames[""]))
	})
	g[0].sees(key, "1")
	update := func(id uint64, later state.Version, v ...byte) fanout.Post {
		return fanout.UpdatePosts("", []state.KeyUpdate{{ID: id, Version: version + later, Value: v}})[0]
	}
	junk := []fanout.Post{update(1, 1, 2), update(1, 9, 0xff), update(1, 9), update(7, 9, 4), {Packet: []byte{1, 0x80}}, {Packet: []byte{5, 9, 9}}}
	harness.Eventually(t, func() error {
		r.send(func() { r.out.Posts = append(r.out.Posts, update(1, 2, 3)) })
		return g[0].compare(key, "3")
	})
	last := g[1].moveUntil("player:pos:honest", func(step int) any {
		r.send(func() { r.out.Posts = append(r.out.Posts, slices.Repeat(junk, 20)...) })
		return step
	}, func() error {
		if told := len(g[0].changesTo("player:pos:honest")); told < 20 {
			return fmt.Errorf("%d changes have come", told)
		}
		return nil
	})
	g[0].sees("player:pos:honest", last)
	wantEqual(t, "the changes to the modified node's key", len(g[0].changesTo(key)), 2)
}

func TestALargeRoomPassesCommitsOn(t *testing.T) {
	net := share(t, 1, "")
	author, invite := must(roles.ParseMember(net.Peers[0].ID)), net.Peers[0].Invite("peer")
	var members []*rogue
	for range fanout.Degree + 3 {
		members = append(members, joinRogue(t, invite))
	}
	g := play(t, net, net.Peers[0])
	sent := func() (bytes []int64) {
		for _, l := range g.Room().Inspect(t.Context()).Links {
			bytes = append(bytes, l.Sent)
		}
		return bytes
	}
	gossiped := func() (counts []int) {
		for _, r := range members {
			r.locked(func() { counts = append(counts, r.gossiped[author]) })
		}
		return counts
	}
	for _, r := range members {
		r.await("a link to everyone", func() bool {
			return len(r.peers) == len(members) && !slices.Contains(slices.Collect(maps.Values(r.peers)), false)
		})
	}
	// A member that is slow to get a commit pulls it, perhaps from the author, so one clean round is asked for.
	const size = 20 << 10
	harness.Eventually(t, func() error {
		sentBefore, gossipedBefore := sent(), gossiped()
		g.set("state:passed", strings.Repeat(".", size))
		for i, r := range members {
			r.await("the commit, by gossip", func() bool { return r.gossiped[author] > gossipedBefore[i] })
		}
		copies := 0
		for i, after := range sent() {
			if after-sentBefore[i] > size {
				copies++
			}
		}
		if copies != fanout.Degree {
			return fmt.Errorf("the author has uploaded %d copies", copies)
		}
		return nil
	})
}
