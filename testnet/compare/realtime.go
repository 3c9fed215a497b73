package main

import (
	"crypto/rand"
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	players  = 8
	playTime = 5 * time.Second
)

// window is a span of the machine's clock, in nanoseconds.
type window struct{ from, to int64 }

func during(work func()) window {
	from := time.Now().UnixNano()
	work()
	return window{from, time.Now().UnixNano()}
}

// match is players that move at 30 Hz, each watching all the others.
type match struct {
	t       *trial
	players []*process
	diaries []diary
}

func startMatch(t *trial, seats []seat) *match {
	m := &match{t: t}
	for i, s := range seats {
		s.Index, s.Players = i, len(seats)
		p := t.startPart("player")
		p.say(s)
		m.players = append(m.players, p)
	}
	for _, p := range m.players {
		p.hear(new(string))
	}
	t.sleep(t.span(time.Second)) // to warm up
	return m
}

func seatsAt(nodes []*sidecar) (seats []seat) {
	for _, n := range nodes {
		seats = append(seats, seat{Sidecar: n.endpoint})
	}
	return seats
}

func (m *match) play() window { return during(func() { m.t.sleep(m.t.span(playTime)) }) }

// finish collects the diaries. What has not arrived within a second is lost.
func (m *match) finish() {
	m.t.sleep(time.Second)
	m.diaries = make([]diary, len(m.players))
	for i, p := range m.players {
		p.say("report")
		p.hear(&m.diaries[i])
		p.stop() // before its node, whose end it would complain of
	}
}

// over returns the figures of what was sent within the windows.
func (m *match) over(windows ...window) figures {
	within := func(at int64) bool {
		return slices.ContainsFunc(windows, func(w window) bool { return w.from <= at && at < w.to })
	}
	var took []float64
	due := 0
	for _, d := range m.diaries {
		for _, at := range d.Sent {
			if within(at) {
				due += len(m.diaries) - 1
			}
		}
		for _, got := range d.Got {
			if within(got.Sent) {
				took = append(took, millis(time.Duration(got.Took)))
			}
		}
	}
	return figures{"p50": quantile(took, 0.5), "p99": quantile(took, 0.99), lost: float64(due - len(took))}
}

func realtime(t *trial) figures {
	nodes := t.newRoom(t.size(players))
	m := startMatch(t, seatsAt(nodes))
	stop := nodes[0].profile("node")
	played := m.play()
	stop()
	m.finish()
	return m.over(played)
}

// disturbed plays one match in a room of 100,000 keys: in quiet, while new members
// join one after another, and while the last of them pulls a blob from the owner.
func disturbed(t *trial) figures {
	n := t.size(joinKeys)
	nodes := t.runRoom(t.preparedRoom("sets", n, t.size(players), setEach(n)))
	owner, invite := nodes[0], nodes[0].invite(roomName)
	size := int64(t.size(512 << 20))
	blob, err := owner.tool.PutBlob(t.ctx, roomName, io.LimitReader(rand.Reader, size))
	t.check(err)
	m := startMatch(t, seatsAt(nodes))
	quiet := m.play()

	var joins []window
	var joiner *sidecar
	for range 3 {
		if joiner != nil {
			joiner.stop()
		}
		joiner = t.newNode()
		g, stop := joiner.attach(), owner.profile("join-owner")
		joins = append(joins, during(func() { joinAndRead(g, invite, roomWide, n) }))
		stop()
	}
	t.sleep(t.span(time.Second))

	stop := owner.profile("blob-owner")
	pull := during(func() {
		// The answer comes once the node has it all.
		body, held, err := joiner.tool.HTTP(t.ctx, http.MethodHead, roomName, "blobs/"+blob.CID, nil)
		t.check(err)
		if t.check(body.Close()); held != size {
			t.failf("the joiner has %d bytes of a blob of %d", held, size)
		}
	})
	stop()
	m.finish()
	return figures{
		"quiet": m.over(quiet)["p99"], "join": m.over(joins...)["p99"], "blob": m.over(pull)["p99"],
		lost: m.over(append(joins, quiet, pull)...)[lost],
	}
}
