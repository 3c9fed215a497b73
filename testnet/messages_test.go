package testnet_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/state/value"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

func (g *game) send(m node.Outgoing) (int, error) {
	return g.Send(g.t.Context(), m).Wait(g.t.Context())
}

func (g *game) messages() (all []event.Message) {
	g.ok(g.Drain(g.t.Context()))
	for _, e := range g.history() {
		if m, ok := e.(event.Message); ok {
			all = append(all, m)
		}
	}
	return all
}

func TestAMessageReachesThoseItIsFor(t *testing.T) {
	net := share(t, 4, "")
	p, g := net.Peers, playAll(t, net)
	g[3].served("", p[0], p[0])
	gather(p[1], g[1], g[2], g[3])
	g = append(g, play(t, net, p[3]))

	for _, to := range []struct {
		node.Outgoing
		games string
	}{
		{node.Outgoing{To: node.ToRoom}, "0124"},
		{node.Outgoing{To: node.ToMap}, "12"},
		{node.Outgoing{To: node.ToMap, Map: "default"}, "04"},
		{node.Outgoing{To: node.ToMap, Map: "nowhere"}, ""},
		{node.Outgoing{To: p[2].ID}, "2"},
		{node.Outgoing{To: p[3].ID}, "34"},
		{node.Outgoing{To: node.ToSimulator}, "1"},
		{node.Outgoing{To: node.ToRoomSimulator}, "0"},
	} {
		to.Name, to.Value = to.To+"/"+to.Map, []int{1, 2}
		wantEqual(t, "the receipts for "+to.Name, must(g[3].send(to.Outgoing)), len(to.games))
		got := ""
		for i, g := range g {
			for _, m := range g.messages() {
				if m.Name == to.Name && m.From == p[3].ID && m.To == to.To && m.Value.String() == "[1,2]" {
					got += fmt.Sprint(i)
				}
			}
		}
		wantEqual(t, "the games that got "+to.Name, got, to.games)
	}

	wantReason(t, errOf(g[3].send(node.Outgoing{To: "everyone"})), node.ErrInvalid)
	wantReason(t, errOf(g[3].send(node.Outgoing{To: node.ToRoom, Value: make([]byte, value.MaxSize)})), node.ErrTooLarge)
	g[2].Close()
	wantReason(t, errOf(g[3].send(node.Outgoing{To: p[2].ID})), node.ErrUnreachable)
	p[2].Stop()
	wantReason(t, errOf(g[3].send(node.Outgoing{To: p[2].ID})), node.ErrUnreachable)
}

func TestMessagesComeOnceAndInOrderAcrossBrokenLinks(t *testing.T) {
	net := share(t, 2, "")
	p, g := net.Peers, playAll(t, net)
	const total = 6000
	var sent []*node.Later[int]
	for i := range total {
		if i%1000 == 500 { // with hundreds on their way
			check(p[i/1000%2].Node().Block(p[0].ID, p[1].ID))
			check(p[i/1000%2].Node().Block())
		}
		harness.Eventually(t, func() error { // it is refused at once while the member is not live
			s := g[0].Send(t.Context(), node.Outgoing{To: p[1].ID, Value: []any{i, strings.Repeat("x", i%2000)}, Timeout: time.Minute})
			if _, err := s.Wait(atOnce); errors.Is(err, node.ErrUnreachable) {
				return err
			}
			sent = append(sent, s)
			return nil
		})
	}
	var confirmed, got []int
	for i, s := range sent {
		wantEqual(t, "the receipts", must(s.Wait(t.Context())), 1)
		confirmed = append(confirmed, i)
	}
	for _, m := range g[1].messages() {
		var parts []any
		check(m.Value.Decode(&parts))
		got = append(got, int(parts[0].(int64)))
	}
	if !slices.Equal(got, confirmed) {
		t.Fatalf("%d messages came and %d were confirmed, or they differ in order", len(got), len(confirmed))
	}
}

func TestARequestGetsItsReply(t *testing.T) {
	net := share(t, 2, "")
	p, g := net.Peers, playAll(t, net)
	g[1].served("default", p[0], p[0])
	request := func(from *game, name string, timeout time.Duration) (*node.Later[node.Reply], uint64) {
		reply := from.Request(t.Context(), node.Outgoing{To: node.ToSimulator, Name: name, Timeout: timeout})
		var id uint64
		harness.Eventually(t, func() error {
			for _, m := range g[0].messages() {
				if id = m.Request; m.Name == name {
					return nil
				}
			}
			return fmt.Errorf("the request %s has not come", name)
		})
		return reply, id
	}
	for i, from := range g { // the simulator can ask itself
		reply, id := request(from, fmt.Sprint("open", i), 0)
		check(g[0].Reply(t.Context(), id, "opened"))
		got := must(reply.Wait(t.Context()))
		wantEqual(t, "the reply", got.From+got.Value.String(), p[0].ID+`"opened"`)
		wantReason(t, g[0].Reply(t.Context(), id, "again"), node.ErrNotFound)

		reply, _ = request(from, fmt.Sprint("ignored", i), 50*time.Millisecond)
		wantReason(t, errOf(reply.Wait(t.Context())), node.ErrUnreachable)
	}

	// A request to a member that dies fails before an earlier one, with a shorter timeout, has run out.
	earlier := g[1].Request(t.Context(), node.Outgoing{To: p[1].ID, Timeout: 50 * time.Second})
	reply, _ := request(g[1], "abandoned", time.Minute)
	p[0].Kill()
	wantReason(t, errOf(reply.Wait(t.Context())), node.ErrUnreachable)
	for _, m := range g[1].messages() {
		check(g[1].Reply(t.Context(), m.Request, nil))
	}
	must(earlier.Wait(t.Context()))
}

func TestAGameThatDoesNotReadHasMessagesRefusedNotLost(t *testing.T) {
	net := share(t, 2, "")
	g := playAll(t, net)
	g[1].paused.Lock()
	taken := 0
	for ; ; taken++ {
		if _, err := g[0].send(node.Outgoing{To: net.Peers[1].ID, Value: make([]byte, 250<<10)}); err != nil {
			wantReason(t, err, node.ErrNotReady)
			break
		}
		if taken > 200 {
			t.Fatal("50 MiB of messages are waiting")
		}
	}
	g[1].paused.Unlock()
	wantEqual(t, "the messages that came", len(g[1].messages()), taken)
}

func TestAnsweredRequestsDoNotWaitForAGameThatStaysSilent(t *testing.T) {
	net := share(t, 3, "")
	g := playAll(t, net)
	requests := make(chan uint64, 1)
	g[1].onEvent(func(_ map[string]event.Entry, e event.Event) {
		if m, ok := e.(event.Message); ok {
			requests <- m.Request
		}
	})
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second) // less than a request's
	defer cancel()
	for range 80 { // 20 MiB, which is past the budget
		reply := g[0].Request(ctx, node.Outgoing{To: node.ToRoom, Value: make([]byte, 250<<10), Timeout: time.Minute})
		select {
		case id := <-requests:
			check(g[1].Reply(t.Context(), id, nil))
		case <-reply.Done():
		}
		must(reply.Wait(t.Context()))
	}
}
