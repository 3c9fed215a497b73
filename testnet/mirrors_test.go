package testnet_test

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/testnet/internal/harness"
	"github.com/worldnode/worldnode/testnet/testenv"
)

// mirroring is a game that reads from the Go client's mirror, and follows its node through restarts.
type mirroring struct {
	*remote.World
	endpoint atomic.Pointer[remote.Endpoint]
}

func mirror(t *testing.T, net *harness.Net, p *harness.Peer, told func(*mirroring, remote.Notification)) *mirroring {
	m, ready := &mirroring{}, make(chan struct{})
	m.endpoint.Store(new(p.Endpoint()))
	m.World = must(remote.Connect(t.Context(), remote.WorldOptions{
		Options: remote.Options{Game: true},
		Find:    func() (remote.Endpoint, error) { return *m.endpoint.Load(), nil },
		OnNotification: func(n remote.Notification) {
			if <-ready; told != nil {
				told(m, n)
			}
		},
	}))
	close(ready)
	t.Cleanup(func() { check(m.Close()) })
	check(m.Call(t.Context(), "room.enter", map[string]any{"room": net.Room}, nil))
	return m
}

func (m *mirroring) number(key string) int {
	e, _ := m.Get(key)
	n, _ := strconv.Atoi(e.Value.String())
	return n
}

func TestCoinsAddedUnderAClaimAllCountInMirrors(t *testing.T) {
	net, each := share(t, 3, ""), testenv.Size(15, 60)
	var playing sync.WaitGroup
	for _, p := range net.Peers {
		m := mirror(t, net, p, nil)
		playing.Go(func() {
			for added := 0; added < each; {
				err := m.Call(t.Context(), "claim", chest, nil)
				if refusal, ok := errors.AsType[*remote.Error](err); ok && refusal.Reason == "taken" {
					continue
				}
				check(err)
				m.Set(t.Context(), "state:chest", m.number("state:chest")+1)
				check(m.Call(t.Context(), "release", chest, nil))
				added++
			}
		})
	}
	playing.Wait()
	net.Settle()
	play(t, net, net.Peers[0]).has("state:chest", fmt.Sprint(3*each))
}

func TestAScriptOnARestartedHostStartsFromWhatWasWrittenMeanwhile(t *testing.T) {
	net := hosted(t, 3)
	host, player := net.Peers[0], play(t, net, net.Peers[1])
	play(t, net, net.Peers[2])
	var written atomic.Int64
	script := mirror(t, net, host, func(m *mirroring, n remote.Notification) {
		var p struct {
			Map, Simulator string
			Term           int
			Request        uint64
		}
		check(n.Decode(&p))
		// In a first term it may have started alone, having reached nobody yet.
		named := n.Method == "authority.changed" && p.Simulator == host.ID && p.Term > 1
		if got, want := m.number("state:round"), int(written.Load()); (named || n.Method == "message") && got < want {
			t.Errorf("at %s %+v its mirror has round %d of %d", n.Method, p, got, want)
		}
		if n.Method == "message" {
			m.Set(t.Context(), "state:reply", m.number("state:round"))
			m.Start(t.Context(), "message.reply", map[string]any{"request": p.Request})
		}
	})
	for round := 1; round <= 4; round++ {
		player.served("", host, host)
		host.Stop()
		player.succeeded("", host)
		player.startMany("state:round", round)
		player.get("state:round")
		written.Store(int64(round))
		host.Start()
		script.endpoint.Store(new(host.Endpoint()))
		harness.Eventually(t, func() error {
			if player.Room().Authority("").Simulator != host.ID {
				return errors.New("the script is not the simulator yet")
			}
			return errOf(player.Request(t.Context(), node.Outgoing{To: node.ToRoomSimulator}).Wait(t.Context()))
		})
		player.has("state:reply", fmt.Sprint(round))
	}
}
