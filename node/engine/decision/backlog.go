package decision

import (
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
)

// backlogInterval is longer than a writer holds its gossip back, so that the gossip has usually brought most of a backlog.
const backlogInterval = 100 * time.Millisecond

// backlog has the jobs that store what this node has voted for. No vote waits for them, so in a
// run of decisions they share one sync for each backlogInterval. The first after a pause is not held.
type backlog struct {
	commits *commitq.Queue
	jobs    []*commitq.Job
	notTill time.Duration
}

func (b *backlog) add(j *commitq.Job) { b.jobs = append(b.jobs, j) }

// flush queues the jobs. It comes before any job that must find their commits in the log.
func (b *backlog) flush() {
	jobs := b.jobs
	b.jobs = nil
	for _, j := range jobs {
		b.commits.Add(j)
	}
}

func (b *backlog) step(now time.Duration) {
	if len(b.jobs) > 0 && now >= b.notTill {
		b.notTill = now + backlogInterval
		b.flush()
	}
}

// deadline returns the uptime at which step has work, or 0.
func (b *backlog) deadline() time.Duration {
	if len(b.jobs) == 0 {
		return 0
	}
	return b.notTill
}
