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

func startMatch(t *trial, configs []playerConfig) *match {
	m := &match{t: t}
	for i, s := range configs {
		s.Index, s.Players = i, len(configs)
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

func playersAt(nodes []*sidecar) (configs []playerConfig) {
	for _, n := range nodes {
		configs = append(configs, playerConfig{Sidecar: n.endpoint})
	}
	return configs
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
	m := startMatch(t, playersAt(nodes))
	stop := nodes[0].profile("node")
	played := m.play()
	stop()
	m.finish()
	return m.over(played)
}

// disturbed plays one match in a room of 100,000 keys: in quiet, while new members
// join one after another, and while the last of them pulls a blob from the owner.
// The newcomers first compete with the players for the cores, and then yield them.
func disturbed(t *trial) figures {
	n := t.size(joinKeys)
	nodes := t.runRoom(t.preparedRoom("sets", n, t.size(players), setEach(n)))
	owner, invite := nodes[0], nodes[0].invite(roomName)
	size := int64(t.size(512 << 20))
	blob, err := owner.tool.PutBlob(t.ctx, roomName, io.LimitReader(rand.Reader, size))
	t.check(err)
	m := startMatch(t, playersAt(nodes))
	spans := map[string][]window{"quiet": {m.play()}}

	for _, suffix := range []string{"", "Aside"} {
		for i := range 2 {
			joiner := t.newNode()
			if suffix != "" && t.scale >= 0.1 { // smaller runs are checks, on machines so busy that it would starve
				joiner.yield()
			}
			g, stop := joiner.attach(), owner.profile("join-owner")
			spans["join"+suffix] = append(spans["join"+suffix], during(func() { joinAndRead(g, invite, roomWide, n) }))
			stop()
			if i == 1 {
				t.sleep(t.span(time.Second))
				stop = owner.profile("blob-owner")
				spans["blob"+suffix] = []window{during(func() { joiner.pullBlob(blob.CID, size) })}
				stop()
			}
			joiner.stop()
		}
	}
	m.finish()
	f := figures{}
	for name, windows := range spans {
		found := m.over(windows...)
		f[name], f[lost] = found["p99"], f[lost]+found[lost]
	}
	return f
}

// pullBlob returns once the node has it all.
func (n *sidecar) pullBlob(cid string, size int64) {
	body, held, err := n.tool.HTTP(n.t.ctx, http.MethodHead, roomName, "blobs/"+cid, nil)
	n.t.check(err)
	n.t.check(body.Close())
	if held != size {
		n.t.failf("the joiner has %d bytes of a blob of %d", held, size)
	}
}
