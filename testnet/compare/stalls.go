package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/worldnode/worldnode/routes"
)

// probePause is the time from the answer to one write until the next, so the longest wait may be missed by this much.
const probePause = 4 * time.Millisecond

// stricterRows take the right to half of the builder's keys away from it, and hide the other half.
const stricterRows = `
[[route]]
prefix = "state:0"
channel = "durable"
role = "mod"
map_scope = ""
author = []

[[route]]
prefix = "presence:0"
channel = "realtime"
role = ""
map_scope = ""
author = []
`

// millionCommits starts the owner and another member of a room in which a third, the builder, has written each key in a commit of its own.
func millionCommits(t *trial) (nodes []*sidecar, builder string, n int) {
	n = t.size(1_000_000)
	all := t.prepared(worldnode+"-builder", n, func(t *trial, dir string) {
		nodes := []*sidecar{t.runNode(filepath.Join(dir, "0")), t.runNode(filepath.Join(dir, "1")), t.newNode()}
		nodes[0].create(roomName).leave()
		t.gather(roomName, nodes...)
		setApart(n)(nodes[2].enter(roomName))
		t.settle(roomName, nodes...)
		t.wantCount("the room", int(nodes[0].status(roomName).Commits), n)
		t.check(os.WriteFile(filepath.Join(dir, "builder"), []byte(nodes[2].Member), 0o600))
	})
	id, err := os.ReadFile(filepath.Join(all, "builder"))
	t.check(err)
	return t.runRoom([]string{filepath.Join(all, "0"), filepath.Join(all, "1")}), string(id), n
}

// stalls has a game on each of two nodes write, while the owner changes the room.
func stalls(t *trial) figures {
	f := figures{}
	nodes, _, _ := millionCommits(t)
	p := startProbes(nodes, f)
	p.during("table", "room.set_routes", params{"routes": routes.Default().TOML() + stricterRows}, nil)
	p.during("compact", "room.compact", params{}, nil)
	p.stop()

	nodes, builder, n := millionCommits(t) // a compaction gives up undo
	p = startProbes(nodes, f)
	p.during("ban", "member.ban", params{"member": builder}, nil)
	var undone struct {
		Restored int `json:"restored"`
	}
	p.during("undo", "member.undo", params{"member": builder, "since_s": (365 * 24 * time.Hour).Seconds()}, &undone)
	t.wantCount("the undo", undone.Restored, n)
	p.stop()
	return f
}

// probes are games that write one key after another, and note the longest wait.
type probes struct {
	t       *trial
	nodes   []*sidecar
	figures figures
	cores   []float64 // that each node uses for the probes alone

	stopping chan struct{}
	running  sync.WaitGroup

	writes, disk longest
}

// longest is the slowest of some calls.
type longest struct {
	mu   sync.Mutex
	took time.Duration
}

// repeat times call, with a pause after each, until stopping is closed.
func (l *longest) repeat(call func(), stopping <-chan struct{}) {
	for {
		began := time.Now()
		call()
		l.mu.Lock()
		l.took = max(l.took, time.Since(began))
		l.mu.Unlock()
		select {
		case <-stopping:
			return
		case <-time.After(probePause):
		}
	}
}

func (l *longest) take() (ms float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ms, l.took = millis(l.took), 0
	return ms
}

func startProbes(nodes []*sidecar, f figures) *probes {
	p := &probes{t: nodes[0].t, nodes: nodes, figures: f, stopping: make(chan struct{})}
	for i, n := range nodes {
		g := n.enter(roomName)
		p.start(&p.writes, func() { g.set(perMap + "probe:" + strconv.Itoa(i))() })
	}
	// No durable write can be quicker than the disk, which may be shared with other machines.
	file, err := os.Create(filepath.Join(p.t.tempDir(), "probe"))
	p.t.check(err)
	p.t.atEnd(func() { _ = file.Close() })
	p.start(&p.disk, func() {
		_, err := file.WriteAt([]byte{1}, 0)
		p.t.check(errors.Join(err, file.Sync()))
	})
	for _, n := range nodes {
		p.cores = append(p.cores, n.coresOver(p.window()))
	}
	f["quiet"] = max(f["quiet"], p.writes.take())
	return p
}

func (p *probes) start(l *longest, call func()) {
	p.running.Add(1)
	p.t.spawn(func() {
		defer p.running.Done()
		l.repeat(call, p.stopping)
	})
}

func (p *probes) window() time.Duration {
	return max(time.Duration(p.t.scale*float64(2*time.Second)), 100*time.Millisecond)
}

// during notes the longest wait from a call of the owner's until both nodes have finished what follows from it, and the seconds that this took.
func (p *probes) during(name, method string, with params, result any) {
	const busy = 0.15 // cores
	defer profiles(map[string]*sidecar{name + "-owner": p.nodes[0], name + "-member": p.nodes[1]})()()
	began := time.Now()
	with["room"] = roomName
	p.nodes[0].tool.call(method, with, result)
	ended := time.Now()
	for slices.ContainsFunc(p.nodes, func(n *sidecar) bool {
		return n.coresOver(p.window()) > p.cores[slices.Index(p.nodes, n)]+busy
	}) {
		ended = time.Now()
	}
	// A write that is still waiting has used no processor time, so one more on each node shows that none is.
	for _, n := range p.nodes {
		g := n.enter(roomName)
		g.set(perMap + "probe:last")()
		g.leave()
	}
	p.figures[name], p.figures[name+"S"] = p.writes.take(), ended.Sub(began).Seconds()
	disk := p.disk.take()
	p.figures["disk"] = max(p.figures["disk"], disk)
	log.Printf("%s: the longest wait was %.0f ms and the longest bare sync %.0f ms, in %.0f s", name, p.figures[name], disk, p.figures[name+"S"])
}

func (p *probes) stop() {
	close(p.stopping)
	p.running.Wait()
	p.t.agree(p.nodes...)
	for _, n := range p.nodes {
		n.stop()
	}
}
