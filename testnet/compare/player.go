package main

import (
	"encoding/binary"
	"sync"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
)

const frameTime = time.Second / 30

// playerConfig is the first thing that a player is told.
type playerConfig struct {
	Index, Players int
	Sidecar        endpoint
	NATS           string // a server's address, in place of Sidecar
}

// diary is what a player has sent and got, in nanoseconds by the machine's clock.
type diary struct {
	Sent []int64
	Got  []delivery
}

type delivery struct{ Sent, Took int64 }

// everyFrame calls tick at 30 Hz until the trial ends. Players' frames are spread evenly, as games do not tick together.
func (t *trial) everyFrame(index, players int, tick func()) {
	t.spawn(func() {
		t.sleep(time.Until(time.Now().Truncate(frameTime).Add(frameTime + frameTime*time.Duration(index)/time.Duration(players))))
		for frames := time.Tick(frameTime); ; receive(t, frames) {
			tick()
		}
	})
}

// player is a game in a process of its own. It says when it has heard from
// all the others, and answers every later line with its diary.
func player(t *trial, driver lines) {
	var s playerConfig
	driver.hear(&s)
	var (
		mu    sync.Mutex
		d     diary
		heard = map[byte]bool{}
	)
	got := func(raw []byte) {
		now, sent, from := time.Now().UnixNano(), int64(binary.BigEndian.Uint64(raw)), raw[8]
		if int(from) != s.Index {
			mu.Lock()
			defer mu.Unlock()
			d.Got, heard[from] = append(d.Got, delivery{sent, now - sent}), true
		}
	}
	connect := worldnodePlayer
	if s.NATS != "" {
		connect = natsPlayer
	}
	publish := connect(t, s, got)
	t.everyFrame(s.Index, s.Players, func() {
		raw := payload()
		mu.Lock()
		now := time.Now().UnixNano()
		d.Sent = append(d.Sent, now)
		mu.Unlock()
		binary.BigEndian.PutUint64(raw, uint64(now))
		raw[8] = byte(s.Index)
		publish(raw)
	})
	t.await("the other players", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(heard) == s.Players-1
	})
	driver.say("ready")
	for {
		driver.hear(new(string))
		mu.Lock()
		sofar := d
		mu.Unlock()
		driver.say(sofar)
	}
}

func worldnodePlayer(t *trial, s playerConfig, got func([]byte)) (publish func([]byte)) {
	g, key := t.dial(s.Sidecar, remote.Options{Game: true}), keyOf(position, s.Index)
	g.call("room.enter", params{"room": roomName}, nil)
	g.follow(position, func(e remote.Entry) {
		var raw []byte
		t.check(e.Value.Decode(&raw))
		got(raw)
	})
	return func(raw []byte) { g.move(key, raw) }
}
