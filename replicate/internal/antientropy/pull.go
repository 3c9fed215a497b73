package antientropy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/wire"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/pause"
)

// A pull has three stages that run at once: one goroutine asks and reads, each
// reply is verified by a goroutine of its own, and one stores them in order (storer.go).

const (
	// maxVerifying bounds the replies between the first stage and the last.
	maxVerifying = 8
	// The maps that nobody is in wait while a game reads a snapshot, for at most maxYield in one pull.
	maxYield  = 2 * time.Second
	yieldPoll = 5 * time.Millisecond
)

var errGaveWay = errors.New("another member's turn")

// batch is one reply on its way to the disk.
type batch struct {
	progress *reconcile.Progress // to report once it is stored
	delivery *state.Delivery

	verifying sync.WaitGroup
	commits   []*state.Commit
	complaint error // about those that are left out
}

// pullOptions says how a pull differs from one that runs to its end and tells nobody.
type pullOptions struct {
	overtaken <-chan struct{} // closed when it should give way to another member's
	report    bool            // the Handler hears of its progress
	openOnly  bool            // it leaves out the maps that are not open here
	compared  *time.Duration  // if set, is given the time spent on comparing replies with the log
}

func (p *Peer) pull(ctx context.Context, opts pullOptions) error {
	stream, err := p.link.Open(wire.ForSync)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stream.EndWith(ctx)

	batches := make(chan *batch, min(runtime.NumCPU(), maxVerifying))
	last := storer{handler: p.syncer.store, reporting: opts.report, fail: cancel}
	var storing sync.WaitGroup
	storing.Go(func() {
		for b := range batches {
			last.take(ctx, b)
		}
	})
	err = p.fetch(ctx, stream, batches, opts)
	close(batches)
	storing.Wait()
	if err == nil {
		last.store(ctx, last.held.Take())
	}
	return cmp.Or(context.Cause(ctx), err, last.skipped, last.overQuota)
}

func (p *Peer) fetch(ctx context.Context, stream *wire.Stream, batches chan<- *batch, opts pullOptions) error {
	s := p.syncer
	pull := reconcile.NewPull(s.room.Members())
	_, caughtUp := s.status.Standing()
	pull.FirstSync = !caughtUp
	reported, slice, yieldLeft := -1, pullSlice, maxYield
	for start := time.Now(); ; {
		inUse, _ := s.status.Standing()
		req, more := pull.Next(slices.Sorted(maps.Keys(inUse)))
		_, wanted := inUse[pull.Scope()]
		if !more || opts.openOnly && !wanted {
			return nil
		}
		if !wanted && (req.Stream != nil || req.Pages != nil) && yieldLeft > 0 && s.store.Loading() && pause.For(ctx, yieldPoll) == nil {
			yieldLeft -= yieldPoll
			continue
		}
		if ran := time.Since(start); isClosed(opts.overtaken) && ran > slice && (!pull.InKeepList() || ran > keepListSlice) {
			return errGaveWay
		}
		got, err := p.ask(ctx, stream, pull, req, opts.compared)
		raws, b := got.Commits, &batch{delivery: got.Delivery}
		if got.Delivery != nil && len(got.Delivery.Pages) > 0 {
			slice = 0
		}
		if len(raws) > 0 && err == nil {
			slice = 0
			b.verifying.Go(func() {
				b.commits, b.complaint = state.VerifyCommits(raws)
				for _, c := range b.commits {
					c.PulledFrom(p.link.Peer)
				}
			})
		}
		if err == nil && opts.report && pull.Remaining() != reported {
			if b.progress = pull.Progress(); b.progress != nil {
				reported = pull.Remaining()
			}
		}
		batches <- b
		if err != nil {
			return err
		}
	}
}

// ask makes one request of a pull. It stores the entries in the reply, which come before any commit, and returns the rest.
func (p *Peer) ask(ctx context.Context, stream *wire.Stream, pull *reconcile.Pull, req reconcile.Request, compared *time.Duration) (reconcile.Pulled, error) {
	s := p.syncer
	var r reconcile.Reply
	stream.Within(wire.RoundTimeout)
	if err := errors.Join(stream.Send(req), stream.Receive(wire.MaxReply, &r)); err != nil {
		return reconcile.Pulled{}, err
	}
	p.link.Touch()
	local, began := s.store.Snapshot(), time.Now()
	got, err := pull.Step(local, r)
	local.Release()
	if compared != nil {
		*compared += time.Since(began)
	}
	if len(got.Entries) > 0 {
		err = errors.Join(s.storeEntries(ctx, p.link.Peer, got.Entries), err)
	}
	if err == nil {
		err = pull.CheckPages(s.room.Members())
	}
	return got, err
}
