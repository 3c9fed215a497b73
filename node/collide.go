package node

import (
	"context"
	"time"

	"github.com/worldnode/worldnode/node/internal/terrain"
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
	world, release, err := r.world(ctx, mapID, queries)
	if err != nil {
		return c, err
	}
	defer release()
	r.mu.Lock()
	office := r.office(mapID)
	inReach := r.peers[office.Authority]
	r.mu.Unlock()

	var remote terrain.Remote
	if inReach {
		remote = func(queries []collision.Query, digest roles.ID) <-chan []collision.Answer {
			answers := make(chan []collision.Answer, 1)
			letter := rpc.Request{Queries: &rpc.Queries{Map: mapID, Queries: queries, Terrain: digest}}
			if r.mesh.Call(office.Authority, letter, queryTimeout, func(got rpc.Response, err error) {
				if answers <- got.Answers; err != nil {
					r.log.Debug("the authority did not answer a query", "err", err)
				}
			}) != nil {
				answers <- nil
			}
			return answers
		}
	}
	if r.node.dedicated || office.Dedicated {
		if err := world.LayFloor(); err != nil {
			return Collisions{}, err
		}
	}
	if c.Answers, err = world.Answer(ctx, queries, remote); err != nil {
		return Collisions{}, err
	}
	if r.node.referee != nil {
		r.node.referee.Sample(world, queries, c.Answers)
	}
	c.Authority = r.idOf(office.Authority)
	c.Fallback, err = world.Fallback(queries, c.Answers)
	return c, err
}

// world returns a map's world, once the queries have passed its checks.
func (r *Room) world(ctx context.Context, mapID string, queries []collision.Query) (w *terrain.World, release func(), err error) {
	if len(queries) > MaxQueries {
		return nil, nil, ErrTooLarge.Errorf("the call has %d queries and the limit is %d; split it", len(queries), MaxQueries)
	}
	index, err := r.servedIndex(ctx, mapID)
	if err != nil {
		return nil, nil, err
	}
	if w, err = r.terrain.World(index); err == nil {
		err = w.Check(queries)
	}
	if err != nil {
		index.Release()
		return nil, nil, err
	}
	return w, index.Release, nil
}

// servedIndex is index, except that a host whose room is out of reach has an empty one.
func (r *Room) servedIndex(ctx context.Context, mapID string) (terrain.Index, error) {
	r.mu.Lock()
	cutOff := r.node.dedicated && !r.arrived(mapID) && len(r.peers) == 0
	r.mu.Unlock()
	if cutOff {
		return terrain.Index{Map: mapID}, roles.CheckMap(mapID)
	}
	return r.index(ctx, mapID)
}

func (p replica) Collide(ctx context.Context, q rpc.Queries) ([]collision.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	world, release, err := p.room.world(ctx, q.Map, q.Queries)
	if err != nil {
		return nil, err
	}
	defer release()
	if p.room.node.dedicated {
		if err := world.LayFloor(); err != nil {
			return nil, err
		}
	}
	if world.Abandoned = ctx.Done(); world.Digest(q.Queries) != q.Terrain {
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
