package harness

import (
	"io"
	"os/exec"
	"slices"

	"github.com/worldnode/worldnode/node"
	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
)

// Peer is one node of a Net. It keeps its folder, and so its identity, across restarts.
type Peer struct {
	ID  string
	Dir string

	net     *Net
	index   int
	run     runner         // nil while it is stopped
	info    sidecar.Info   // of its latest run
	control *remote.Client // the harness's own connection, as a tool
	blocked []string
	joined  bool // it is in the Net's room
}

// runner is one run of a node.
type runner interface {
	// Stop ends it cleanly, and Kill with no chance to say or send anything more.
	Stop() error
	Kill() error
}

// Start starts a stopped node.
func (p *Peer) Start() {
	tb := p.net.tb
	tb.Helper()
	var err error
	if p.net.opts.Binary != "" {
		cmd := exec.Command(p.net.opts.Binary, "run", "--loopback", "--data", p.Dir, "--log-level", logLevel().String())
		cmd.Stderr = tb.Output()
		p.run, err = StartProcess(cmd, cmd.Start, &p.info)
	} else {
		p.run, err = startEmbedded(p)
	}
	if err != nil {
		p.run = nil
		tb.Fatalf("start node %d: %v", p.index, err)
	}
	p.ID, p.control = p.info.Member, p.dial(remote.Options{})
	p.block()
}

// Endpoint returns where the running node's sidecar is.
func (p *Peer) Endpoint() remote.Endpoint {
	return remote.Endpoint{API: p.info.API, Token: p.info.Token}
}

// Stop ends the node cleanly. It does nothing to a stopped one.
func (p *Peer) Stop() { p.end(runner.Stop) }

// Kill ends the node without warning. A process gets SIGKILL; a node in this
// process loses its network first, but still closes its store.
func (p *Peer) Kill() { p.end(runner.Kill) }

// Restart is Stop and then Start.
func (p *Peer) Restart() {
	p.net.tb.Helper()
	p.Stop()
	p.Start()
}

func (p *Peer) end(how func(runner) error) {
	if p.run == nil {
		return
	}
	if err := how(p.run); err != nil {
		p.net.tb.Errorf("end node %d: %v", p.index, err)
	}
	if p.control != nil {
		_ = p.control.Close() // the node has hung up
	}
	p.run, p.control = nil, nil
}

// Node returns the node itself, if it is running in this process.
func (p *Peer) Node() *node.Node {
	p.net.tb.Helper()
	e, ok := p.run.(*embedded)
	if !ok {
		p.net.tb.Fatalf("node %d is not running in this process", p.index)
	}
	return e.node
}

// PID returns the id of the node's process, or 0 if it has none of its own.
func (p *Peer) PID() int {
	if proc, ok := p.run.(*Process); ok {
		return proc.Process.Pid
	}
	return 0
}

// Dial connects to the node's sidecar. The connection is closed when the test ends.
func (p *Peer) Dial(opts remote.Options) *remote.Client {
	p.net.tb.Helper()
	c := p.dial(opts)
	p.net.tb.Cleanup(func() { _ = c.Close() })
	return c
}

func (p *Peer) dial(opts remote.Options) *remote.Client {
	p.net.tb.Helper()
	ctx, cancel := p.net.context()
	defer cancel()
	c, err := remote.Dial(ctx, p.info.API, p.info.Token, opts)
	if err != nil {
		p.net.tb.Fatalf("dial node %d: %v", p.index, err)
	}
	return c
}

func (p *Peer) call(method string, params, result any) {
	p.net.tb.Helper()
	ctx, cancel := p.net.context()
	defer cancel()
	if err := p.control.Call(ctx, method, params, result); err != nil {
		p.net.tb.Fatalf("%s on node %d: %v", method, p.index, err)
	}
	if method == "room.create" {
		// That entered the room, and the harness must not stand in any map.
		_ = p.control.Close()
		p.control, p.joined = p.dial(remote.Options{}), true
	}
}

// HTTP makes a request for a path below the Net's room, and returns the body of its answer, which must be 200.
func (p *Peer) HTTP(method, path string, body io.Reader) []byte {
	p.net.tb.Helper()
	ctx, cancel := p.net.context()
	defer cancel()
	resp, _, err := p.control.HTTP(ctx, method, p.net.Room, path, body)
	var answer []byte
	if err == nil {
		defer resp.Close()
		answer, err = io.ReadAll(resp)
	}
	if err != nil {
		p.net.tb.Errorf("%s %s on node %d: %v", method, path, p.index, err)
	}
	return answer
}

// Invite returns an invite to the Net's room, for any number of members of a role.
func (p *Peer) Invite(role string) string {
	p.net.tb.Helper()
	var made struct {
		Invite string `json:"invite"`
	}
	p.call("invite.create", map[string]any{"room": p.net.Room, "role": role}, &made)
	return made.Invite
}

// Join joins the Net's room by an invite, and waits until all of it has arrived.
func (p *Peer) Join(invite string) {
	p.net.tb.Helper()
	p.call("room.join", map[string]any{"invite": invite, "enter": false}, nil)
	p.call("room.synced", map[string]any{"room": p.net.Room}, nil)
	p.joined = true
}

// Status returns how the Net's room stands on this node.
func (p *Peer) Status() (s remote.RoomStatus) {
	p.net.tb.Helper()
	p.call("room.status", map[string]any{"room": p.net.Room}, &s)
	return s
}

func (p *Peer) blocks(member string) bool { return slices.Contains(p.blocked, member) }

func (p *Peer) block() {
	p.net.tb.Helper()
	if p.run != nil {
		p.call("node.block", map[string]any{"members": append([]string{}, p.blocked...)}, nil)
	}
}
