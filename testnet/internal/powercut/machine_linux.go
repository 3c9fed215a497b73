package powercut

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node/clients/remote"
	"github.com/worldnode/worldnode/node/sidecar"
	"github.com/worldnode/worldnode/testnet/internal/harness"
)

// machine is a disk with one data folder, the node that runs on it, and all that the node has promised.
type machine struct {
	binary string
	disk   *disk
	random *rand.Rand
	log    bytes.Buffer // of every run

	member  string       // "" until a ready line has named it
	rooms   []listedRoom // Home and the writers' room, once they are known
	room    string
	parts   []part
	ledgers []*ledger // one for each part

	cmd     *exec.Cmd     // nil while no node runs
	started chan struct{} // closed when it is ready or has ended, after which the next three are set
	process *harness.Process
	info    sidecar.Info
	failure error
}

func newMachine(binary string, d *disk, random *rand.Rand) *machine {
	m := &machine{binary: binary, disk: d, random: random, parts: newParts()}
	for range m.parts {
		m.ledgers = append(m.ledgers, &ledger{checked: facts{}})
	}
	return m
}

func (m *machine) folder() string { return filepath.Join(m.disk.root(), "games", "data") }

// launch starts the node, and does not wait until it is ready.
func (m *machine) launch() error {
	cmd := exec.Command(m.binary, "run", "--loopback", "--data", m.folder(), "--log-level", "warn")
	cmd.Stderr = &m.log
	launched := make(chan error, 1)
	m.started, m.info = make(chan struct{}), sidecar.Info{}
	go func() {
		defer close(m.started)
		m.process, m.failure = harness.StartProcess(cmd, func() error {
			err := cmd.Start()
			launched <- err
			return err
		}, &m.info)
	}()
	var err error
	select {
	case err = <-launched:
	case <-m.started:
		err = m.failure
	}
	if err == nil {
		m.cmd = cmd
	}
	return err
}

// ready reports whether the node has printed its ready line.
func (m *machine) ready() bool {
	select {
	case <-m.started:
		return m.failure == nil
	default:
		return false
	}
}

// noteIdentity takes the ready line as a promise.
func (m *machine) noteIdentity() error {
	if m.member = cmp.Or(m.member, m.info.Member); m.member != m.info.Member {
		return fmt.Errorf("%w: the identity is %s, and was %s", ErrLost, m.info.Member, m.member)
	}
	return nil
}

// kill ends the node, and returns an error if it had failed by itself.
func (m *machine) kill() error {
	cmd := m.cmd
	if m.cmd = nil; cmd == nil {
		return nil
	}
	_ = cmd.Process.Kill() // it may have ended
	if <-m.started; m.process != nil {
		_ = m.process.Wait()
	}
	if cmd.ProcessState.ExitCode() > 0 {
		return fmt.Errorf("the node has failed: %v", cmd.ProcessState)
	}
	return nil
}

// boot starts the node and checks all that it has promised. It returns how long the node took to be ready.
func (m *machine) boot(ctx context.Context) (took time.Duration, err error) {
	began := time.Now()
	if err := m.launch(); err != nil {
		return 0, err
	}
	if <-m.started; m.failure != nil {
		return 0, fmt.Errorf("the folder does not open: %w", m.failure)
	}
	took = time.Since(began)
	c, err := remote.Dial(ctx, m.info.API, m.info.Token, remote.Options{})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	if err := cmp.Or(m.noteIdentity(), m.checkSound(ctx, c), m.checkRooms(ctx, c)); err != nil {
		return 0, err
	}
	if _, err := c.EnterRoom(ctx, m.room); err != nil {
		return 0, err
	}
	for i, p := range m.parts {
		shown, err := p.read(game{Client: c, ctx: ctx, room: m.room})
		if err == nil {
			err = m.ledgers[i].check(shown)
		}
		if err != nil {
			return 0, fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return took, nil
}

// checkSound also fails if the node has rebuilt its store, since a power cut is not damage.
func (m *machine) checkSound(ctx context.Context, c *remote.Client) error {
	var v sidecar.Verification
	if err := c.Call(ctx, "node.verify", nil, &v); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(m.folder(), "store.damaged")); err == nil || !v.Sound || len(v.Repairs) > 0 {
		return fmt.Errorf("the node finds its folder damaged: problems %q, repairs %+v", v.Problems, v.Repairs)
	}
	return nil
}

// checkRooms makes the writers' room at the first boot, and looks for that and Home at each later one.
func (m *machine) checkRooms(ctx context.Context, c *remote.Client) error {
	if m.room == "" {
		var made remote.Place
		if err := c.Call(ctx, "room.create", params{"name": "Test"}, &made); err != nil {
			return err
		}
		m.room = made.Room
	}
	list, err := listRooms(ctx, c)
	if m.rooms == nil {
		m.rooms = list
	}
	if err == nil && slices.ContainsFunc(m.rooms, func(r listedRoom) bool { return !slices.Contains(list, r) }) {
		return fmt.Errorf("%w: the rooms are %v, and were %v", ErrLost, list, m.rooms)
	}
	return err
}

// play is the writers at work.
type play struct {
	enough  chan struct{} // closed once so many calls are acknowledged, or one has failed
	ending  atomic.Bool   // set before the node is ended, since calls then fail
	writers sync.WaitGroup
	stop    context.CancelFunc

	mu      sync.Mutex
	left    int
	acked   map[string]int // by kind
	failure error
}

const soloCalls = 6

// play starts the writers, which go on until the node ends. Now and then one plays alone, for a few
// calls, since another's sync commits the file system's journal and so can make up for one that is missing.
func (m *machine) play(ctx context.Context) *play {
	most, soloist := []int{soloCalls, 30, 300, 1000}[m.random.IntN(4)], m.random.IntN(len(m.parts))
	p := &play{enough: make(chan struct{}), left: 1 + m.random.IntN(most), acked: map[string]int{}}
	ctx, p.stop = context.WithCancel(ctx)
	at := m.info
	for i, part := range m.parts {
		if most == soloCalls && i != soloist {
			continue
		}
		g := game{ctx: ctx, room: m.room, random: rand.New(rand.NewPCG(m.random.Uint64(), 0))}
		p.writers.Go(func() {
			var err error
			if g.Client, err = remote.Dial(ctx, at.API, at.Token, remote.Options{Game: true}); err == nil {
				defer g.Close()
				err = p.write(g, part, m.ledgers[i])
			}
			if !p.ending.Load() {
				p.note("", fmt.Errorf("%s, before the cut: %w", part.name, err))
			}
		})
	}
	return p
}

func (p *play) write(g game, w part, l *ledger) error {
	if _, err := g.EnterRoom(g.ctx, g.room); err != nil {
		return err
	}
	for now := maps.Clone(l.checked); ; {
		select {
		case <-time.After(time.Duration(g.random.Int64N(int64(w.pause) + 1))):
		case <-g.ctx.Done():
			return g.ctx.Err()
		}
		c := w.next(g, now)
		l.effects = append(l.effects, c.effect)
		if err := c.send(); err != nil {
			return fmt.Errorf("%s: %w", c.kind, err)
		}
		l.acked.Add(1)
		c.effect(now)
		p.note(c.kind, nil)
	}
}

func (p *play) note(kind string, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiting := p.left > 0
	if p.left--; failure == nil {
		p.acked[kind]++
	} else {
		p.left, p.failure = 0, errors.Join(p.failure, failure)
	}
	if waiting && p.left == 0 {
		close(p.enough)
	}
}

// end waits for the writers, once the node has ended.
func (p *play) end() error {
	p.stop()
	p.writers.Wait()
	return p.failure
}
