package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/pace"
	"github.com/worldnode/worldnode/node/clients/remote"
)

// lagInterval is how often a timer is set to see how late it fires.
const lagInterval = 5 * time.Millisecond

func (r *run) measure(ctx context.Context) (*Report, error) {
	report := &Report{Bots: len(r.bots)}
	if err := r.load(ctx, report); err != nil {
		return nil, err
	}
	r.obs.Stage("Waiting for the last writes to arrive")
	for r.count(report); report.Lost() > 0; {
		missing := report.Lost()
		if !await(ctx, settleTimeout, func() bool { r.count(report); return report.Lost() < missing }) {
			break
		}
	}
	r.obs.Stage("Comparing digests")
	await(ctx, settleTimeout, func() bool {
		r.compare(report)
		return report.DigestsAgree && report.OthersAgree == report.Others
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	r.count(report)
	r.time(report)
	report.judge()
	return report, nil
}

// load has the bots write for the plan's duration, and notes what that took of the links and of the machine.
func (r *run) load(ctx context.Context, report *Report) error {
	sent, received := r.traffic()
	began, cpu := r.now(), pace.CPUTime()
	writing, ctx := errgroup.WithContext(ctx)
	for _, b := range r.bots {
		calls := make(chan *remote.Call, maxInFlight)
		writing.Go(func() error { return b.move(ctx, began) })
		writing.Go(func() error { return b.build(ctx, began, calls) })
		writing.Go(func() error { return b.confirm(ctx, calls) })
	}
	var lag histogram
	for shown := time.Duration(-1); ctx.Err() == nil && r.now()-began < r.plan.Duration; {
		if second := (r.now() - began).Truncate(time.Second); second != shown {
			shown = second
			r.obs.Stage(fmt.Sprintf("Measuring: %v of %v", second, r.plan.Duration))
		}
		due := r.now() + lagInterval
		time.Sleep(lagInterval)
		lag.add(r.now() - due)
	}
	report.Links = r.links(ctx) // now, since their rates fall once the bots stop
	if err := writing.Wait(); err != nil {
		return err
	}
	took := r.now() - began
	sentNow, receivedNow := r.traffic()
	for i := range r.bots {
		sentNow[i] -= sent[i]
		receivedNow[i] -= received[i]
	}
	report.Seconds, report.Upload, report.Download = took.Seconds(), trafficOf(sentNow, took), trafficOf(receivedNow, took)
	report.Machine = Machine{
		Cores: runtime.GOMAXPROCS(0), CoresUsed: (pace.CPUTime() - cpu).Seconds() / took.Seconds(), TimerLag: millis(lag.percentile(95)),
	}
	return nil
}

// traffic returns each bot's bytes so far.
func (r *run) traffic() (sent, received []int64) {
	for _, b := range r.bots {
		stats := b.room.Stats()
		sent, received = append(sent, stats.Sent), append(received, stats.Received)
	}
	return sent, received
}

// count fills in the channels, but for their latency. What is still on its way counts as lost.
func (r *run) count(report *Report) {
	var moves, builds Channel
	for _, b := range r.bots {
		moves.Planned += r.plan.schedule(r.plan.Rate, b.index).count
		builds.Planned += r.plan.schedule(r.plan.BuildRate, b.index).count
		moves.Sent += b.moved
		builds.Sent += b.built
		b.mu.Lock()
		for i, from := range r.bots {
			if from != b {
				moves.add(b.moves[i].outcome(from.moved))
				builds.add(b.builds[i].outcome(from.built))
			}
		}
		b.mu.Unlock()
	}
	if moves.Planned > 0 {
		report.Realtime = &moves
	}
	if builds.Planned > 0 {
		report.Durable = &builds
	}
}

// time gives the channels their latency.
func (r *run) time(report *Report) {
	var moves, builds histogram
	for _, b := range r.bots {
		b.mu.Lock()
		moves.merge(&b.moveLatency)
		builds.merge(&b.buildLatency)
		b.mu.Unlock()
	}
	if report.Realtime != nil {
		report.Realtime.Latency = latencyOf(&moves)
	}
	if report.Durable != nil {
		report.Durable.Latency = latencyOf(&builds)
	}
}

// compare keeps the best that it has seen, since other members' writes can part digests that had agreed.
func (r *run) compare(report *Report) {
	first := r.bots[0].room
	status := first.Status()
	report.DigestsAgree = report.DigestsAgree || !slices.ContainsFunc(r.bots[1:], func(b *bot) bool { return b.room.Status().Digest != status.Digest })
	report.Others = len(r.others(status.Peers))
	report.OthersAgree = min(max(report.OthersAgree, len(r.others(first.Stats().Agreeing))), report.Others)
}
