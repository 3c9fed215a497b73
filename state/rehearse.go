package state

import (
	"cmp"
	"context"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// Rehearse calls look with an update of the snapshot, which is then thrown away. It is for the questions that read every
// commit, such as PlanUndo, so that they can run beside the log's writer. Such an update cannot sign anything.
func (s *Snapshot) Rehearse(ctx context.Context, now time.Time, look func(*Update)) error {
	return s.rehearse(ctx, now, s.Members.Log(), look)
}

func (s *Snapshot) rehearse(ctx context.Context, now time.Time, members *roles.Log, look func(*Update)) error {
	base := *s
	base.kv = cancellable{s.kv, ctx.Err}
	l := &Log{space: s.space, members: members, saved: members.State(), meta: s.meta, ground: s.ground, expiry: Expiry{AsOf: s.asOf}}
	u := l.newUpdate(now, &base)
	look(u)
	return cmp.Or(ctx.Err(), u.err)
}

// cancellable is a snapshot whose scans stop once ended returns an error.
type cancellable struct {
	kv.Snapshot
	ended func() error
}

func (c cancellable) Scan(prefix, from []byte, visit func(key, value []byte) bool) error {
	return c.Snapshot.Scan(prefix, from, func(key, value []byte) bool { return c.ended() == nil && visit(key, value) })
}
