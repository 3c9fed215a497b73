package node

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/rpc"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/collision"
)

const (
	// MaxQueries is the most that one call to Collide takes.
	MaxQueries = 4096
	// queryTimeout bounds another node's part in a query.
	queryTimeout = 2 * time.Second
)

// Collisions is what a set of queries found.
type Collisions struct {
	Answers   []collision.Answer // one for each query
	Authority string             // the map's, or ""
	// Fallback means that the answers are about the flat floor at y = 0 which a dedicated
	// host lays where nothing is written: one of them touches it, or the map has no chunks.
	Fallback bool
}

// Collide answers queries about a map, all as it stands at one instant.
//
// This node answers from its own copy of the chunks. Those that it lacks it
// starts to fetch, and meanwhile asks the map's authority. It waits for either
// until ctx ends, which is no error: an answer that needs a chunk which has not
// come is NotReady. A ctx that has already ended does not wait at all.
func (r *Room) Collide(ctx context.Context, mapID string, queries ...collision.Query) (c Collisions, err error) {
	t := r.terrain
	world, release, err := t.world(ctx, mapID, queries)
	if err != nil {
		return c, err
	}
	defer release()
	var remote terrain.Remote
	leaders := driver.Query(t.driver, func(e *engine.Engine) election.Leaders {
		leaders := e.Leadership.Leaders(mapID)
		if e.Presence.Online(leaders.Authority) {
			remote = t.askPeer(leaders.Authority, mapID)
		}
		return leaders
	})
	if t.dedicated || leaders.Dedicated {
		if err := world.LayFloor(); err != nil {
			return Collisions{}, err
		}
	}
	if c.Answers, err = world.Answer(ctx, queries, remote); err != nil {
		return Collisions{}, err
	}
	if t.referee != nil {
		t.referee.Sample(world, queries, c.Answers)
	}
	c.Authority = r.presence.IDOf(leaders.Authority)
	c.Fallback, err = world.Fallback(queries, c.Answers)
	return c, err
}

// askPeer returns what forwards queries to a map's authority.
func (t *roomTerrain) askPeer(authority roles.Member, mapID string) terrain.Remote {
	return func(queries []collision.Query, digest roles.ID) <-chan []collision.Answer {
		answers := make(chan []collision.Answer, 1)
		answered := func(got rpc.Response, err error) {
			answers <- got.Answers
			if err != nil {
				t.log.Debug("the authority did not answer a query", "err", err)
			}
		}
		req := rpc.Request{Queries: &rpc.Queries{Map: mapID, Queries: queries, Terrain: digest}}
		if err := t.driver.Mesh.Call(authority, req, queryTimeout, answered); err != nil {
			answered(rpc.Response{}, err)
		}
		return answers
	}
}

// world returns a map's world, once the queries have passed its checks.
func (t *roomTerrain) world(ctx context.Context, mapID string, queries []collision.Query) (w *terrain.World, release func(), err error) {
	if len(queries) > MaxQueries {
		return nil, nil, ErrTooLarge.Errorf("the call has %d queries and the limit is %d; split it", len(queries), MaxQueries)
	}
	index, err := t.servedIndex(ctx, mapID)
	if err != nil {
		return nil, nil, err
	}
	if w, err = t.loader.World(index); err == nil {
		err = w.Check(queries)
	}
	if err != nil {
		index.Release()
		return nil, nil, err
	}
	return w, index.Release, nil
}

// servedIndex is Index, except that a host whose room is out of reach has an empty one.
func (t *roomTerrain) servedIndex(ctx context.Context, mapID string) (terrain.Index, error) {
	cutOff := t.dedicated && driver.Query(t.driver, func(e *engine.Engine) bool { return !e.Presence.FirstSync.Has(mapID) && e.Presence.Alone() })
	if cutOff {
		return terrain.Index{Map: mapID}, roles.CheckMap(mapID)
	}
	return t.Index(ctx, mapID, true)
}

// answerPeer is the other end of askPeer.
func (t *roomTerrain) answerPeer(ctx context.Context, q rpc.Queries) ([]collision.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	world, release, err := t.world(ctx, q.Map, q.Queries)
	if err != nil {
		return nil, err
	}
	defer release()
	if t.dedicated {
		if err := world.LayFloor(); err != nil {
			return nil, err
		}
	}
	world.Abandoned = ctx.Done()
	if world.Digest(q.Queries) != q.Terrain {
		return nil, ErrNotReady.Errorf("the authority has other chunks there")
	}
	return world.Answer(ctx, q.Queries, nil)
}

// RefereeCounts is what the referee has made of the answers that it sampled.
type RefereeCounts struct{ Checked, Skipped, Mismatches int64 }

// Referee returns the referee's counts, and whether Options.RefereeDir started one.
func (n *Node) Referee() (RefereeCounts, bool) {
	if n.referee == nil {
		return RefereeCounts{}, false
	}
	return RefereeCounts{n.referee.Checked.Load(), n.referee.Skipped.Load(), n.referee.Disputed.Load()}, true
}
