package powercut

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Config says what Run does.
type Config struct {
	Binary string
	Dir    string // an empty folder, to mount on
	// Seed settles the calls and the plan of cuts, but not the timing. The n'th folder of a run has the seed Seed+n.
	Seed uint64
	Cuts int
	Logf func(format string, args ...any)
}

// cutsPerFolder is how many cuts a folder goes through before a new one takes its place.
const cutsPerFolder = 10

// moment is what the node is doing at a cut.
type moment string

const (
	firstStart moment = "in its first start"
	writing    moment = "writing"
	recovering moment = "starting after a cut"
	restarting moment = "starting after a kill"
	stopping   moment = "stopping"
)

var laterMoments = []moment{writing, writing, writing, writing, writing, recovering, restarting, stopping}

// manner is how a cut is made.
type manner string

const (
	// A node that runs may be in the middle of a sync. But the answers that come while the disk is copied cannot be counted.
	running manner = "while it runs"
	// A killed node's syncs have ended, and every answer counts.
	killed      manner = "just after a kill"
	writtenBack manner = "after a kill, with some unsynced pages written"
)

var manners = []manner{running, killed, writtenBack}

// Account counts what a run has done.
type Account struct {
	Cuts, Folders int
	Moments       map[moment]int
	Manners       map[manner]int
	// Owed counts the calls that were acknowledged before a cut, and Calls all that were acknowledged, by kind.
	Owed  int
	Calls map[string]int
	// Unready counts the cuts that came before the node's ready line.
	Unready int
	// Flushing counts the cuts that left a full memtable's log beside the current one.
	Flushing int
	// Dropped counts the cuts that lost a file which the test had written and not synced. If there is none, the cuts prove nothing.
	Dropped int
}

// Run cuts the power so many times, and stops at the first thing that is lost or fails.
func Run(ctx context.Context, cfg Config) (Account, error) {
	r := &run{Config: cfg, firstStartTime: 100 * time.Millisecond}
	r.account = Account{Moments: map[moment]int{}, Manners: map[manner]int{}, Calls: map[string]int{}}
	for seed := cfg.Seed; r.account.Cuts < cfg.Cuts; seed++ {
		if err := r.useFolder(ctx, seed, min(cutsPerFolder, cfg.Cuts-r.account.Cuts)); err != nil {
			return r.account, fmt.Errorf("with the seed %d: %w", seed, err)
		}
	}
	return r.account, nil
}

type run struct {
	Config
	account Account
	// How long the last start took, and the last in a folder with nothing written yet.
	startTime, firstStartTime time.Duration
}

func (r *run) useFolder(ctx context.Context, seed uint64, cuts int) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	d, err := newDisk(r.Dir, []fileSystem{xfs, ext4}[seed%2])
	if err != nil {
		return err
	}
	m := newMachine(r.Binary, d, rand.New(rand.NewPCG(seed, 0)))
	defer func() {
		err = errors.Join(err, m.kill(), d.close())
		if m.log.Len() > 0 {
			r.Logf("the node's log:\n%s", &m.log)
		}
	}()
	r.account.Folders++
	r.startTime = r.firstStartTime
	for i := range cuts {
		at := laterMoments[m.random.IntN(len(laterMoments))]
		switch i {
		case 0:
			at = firstStart
		case 1:
			at = writing
		}
		how := manners[(int(seed%3)+i)%len(manners)]
		if err := r.cutOnce(ctx, m, at, how); err != nil {
			return err
		}
		r.account.Cuts++
		r.account.Moments[at]++
		r.account.Manners[how]++
		r.Logf("seed %d on %s, cut %d: %s, %s", seed, d.kind.name, i+1, at, how)
	}
	_, err = m.boot(ctx)
	return err
}

// cutOnce starts the node, brings it to a moment, cuts the power, and turns the disk on again.
func (r *run) cutOnce(ctx context.Context, m *machine, at moment, how manner) (err error) {
	pause := func(most time.Duration) { time.Sleep(time.Duration(m.random.Float64() * float64(most))) }
	if at == firstStart || at == recovering {
		if err := m.launch(); err != nil {
			return err
		}
		pause(3 * r.startTime / 2)
		return r.cut(m, how, func() {})
	}

	isNew := m.room == ""
	if r.startTime, err = m.boot(ctx); err != nil {
		return err
	}
	if isNew {
		r.firstStartTime = r.startTime
	}
	p := m.play(ctx)
	<-p.enough
	pause(5 * time.Millisecond)
	p.ending.Store(true)
	switch at {
	case restarting:
		err = errors.Join(m.kill(), m.launch())
		pause(2 * r.startTime) // which has a log to replay
	case stopping:
		err = m.cmd.Process.Signal(syscall.SIGTERM)
		pause(r.startTime)
	}
	if err == nil {
		err = r.cut(m, how, func() {
			for _, l := range m.ledgers {
				l.cut()
				r.account.Owed += l.owed
			}
		})
	}
	err = errors.Join(err, p.end())
	for kind, n := range p.acked {
		r.account.Calls[kind] += n
	}
	return err
}

// cut calls lastMoment just before the power goes.
func (r *run) cut(m *machine, how manner, lastMoment func()) (err error) {
	witness, text := filepath.Join(m.disk.root(), "unsynced"), fmt.Sprint("before cut ", r.account.Cuts)
	if err := os.WriteFile(witness, []byte(text), 0o600); err != nil {
		return err
	}
	if how != running {
		err = m.kill()
	}
	if err == nil && how == writtenBack {
		err = m.disk.writeSomeBack(rand.New(rand.NewPCG(m.random.Uint64(), 0)))
	}
	if m.ready() {
		err = errors.Join(err, m.noteIdentity())
	} else {
		r.account.Unready++
	}
	if err != nil {
		return err
	}
	lastMoment()
	if err := errors.Join(m.disk.cut(), m.kill()); err != nil {
		return err
	}
	if err := m.disk.powerOn(); err != nil {
		return err
	}
	if left, _ := os.ReadFile(witness); string(left) != text {
		r.account.Dropped++
	}
	if logs, _ := filepath.Glob(filepath.Join(m.folder(), "store", "*.mem")); len(logs) > 1 {
		r.account.Flushing++
	}
	return nil
}
