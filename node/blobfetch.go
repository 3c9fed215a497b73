package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/blobquota"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/prefetch"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// roomBlobs is one room's blobs: their store, and what fetches them into it and collects them from it.
type roomBlobs struct {
	*blob.Store
	durable    *state.Log // for its size, which shares the room's cap
	prefetcher *prefetch.Prefetcher
	collector  collector
	ledger     *blobquota.Ledger
	members    *roles.State // as of the last tick, under the room's lock
	driver     *driver.Driver
	dedicated  bool
	chunks     *terrain.Loader // which has the bytes of edited chunks
	log        *slog.Logger
}

func newRoomBlobs(n *Node, d *driver.Driver, durable *state.Log, log *slog.Logger) *roomBlobs {
	b := &roomBlobs{Store: n.blobStore(durable), durable: durable, driver: d, dedicated: n.dedicated, log: log}
	b.collector = collector{blobs: b.Store, driver: d, store: n.store, log: log}
	b.ledger = blobquota.New(ledgerRoom{b}, b.Store)
	b.Admit = b.ledger.Admit
	durable.SetLinks(b.ledger)
	b.prefetcher = prefetch.New(prefetchRoom{b}, b.Store, log)
	if n.dedicated {
		b.prefetcher.WantAll()
	}
	b.Damaged = func(id blob.ID, movedTo string) {
		log.Warn("a blob is damaged, and is fetched again from a member who has it", "blob", id.String(), "moved_to", movedTo)
		b.prefetcher.Want(id)
	}
	return b
}

// blobStore returns a room's blobs, under one cap with its log.
func (n *Node) blobStore(log *state.Log) *blob.Store {
	blobs := blob.NewStore(n.folder.BlobDir(log.Members().Room))
	blobs.Allow = log.FitsBlob
	log.SetLimit(state.Limit{Bytes: n.roomLimit, Blobs: blobs.Used})
	return blobs
}

// Fetch gets a blob onto the disk.
func (b *roomBlobs) Fetch(ctx context.Context, id blob.ID) error { return b.fetch(ctx, "", id) }

// fetch is Fetch, and asks a scope's authority first.
func (b *roomBlobs) fetch(ctx context.Context, scope string, id blob.ID) error {
	if known, err := b.chunks.Store(id); known {
		return err
	}
	if mesh := b.driver.Mesh; mesh != nil {
		return mesh.Blobs().Fetch(ctx, id, b.likelyHolder(scope))
	}
	if _, held := b.Size(id); !held {
		return ErrNotFound.Errorf("this node does not hold the blob %s, and is not connected to anyone who might", id)
	}
	return nil
}

func (b *roomBlobs) likelyHolder(scope string) roles.Member {
	return driver.Query(b.driver, func(e *engine.Engine) roles.Member {
		return cmp.Or(e.Leadership.Leaders(scope).Authority, e.Leadership.Leaders("").Authority)
	})
}

// Wanted visits, on a host, every linked blob, and elsewhere the chunks of the maps that this node serves.
func (b *roomBlobs) Wanted(visit func(blob.ID) bool) (err error) {
	snap := b.driver.Snapshot()
	defer snap.Release()
	if b.dedicated {
		return snap.Linked(visit)
	}
	for _, leaders := range driver.Query(b.driver, func(e *engine.Engine) []event.AuthorityChanged { return e.Leadership.All() }) {
		if leaders.Map != "" && leaders.Member == b.driver.Unlocked().Presence.ID {
			err = errors.Join(err, terrain.IndexOf(snap, leaders.Map).Scan(terrain.Everywhere, func(_ chunk.Coord, id blob.ID) bool { return visit(id) }))
		}
	}
	return err
}

// followLinksLocked takes a set of changes on either channel, within a step.
func (b *roomBlobs) followLinksLocked(e *engine.Engine, changes []state.Change) {
	for _, c := range changes {
		durable := c.After.Channel == routes.Durable
		if durable && value.MayLink(c.Before.Value) {
			b.prefetcher.Retry()
		}
		if durable {
			b.ledger.Follow(c)
		}
		if !durable && b.collector.linkedSince == nil || !value.MayLink(c.After.Value) {
			continue
		}
		isChunk := durable && strings.HasPrefix(c.After.Key, chunk.KeyPrefix)
		wanted := durable && b.dedicated || isChunk && e.Leadership.Serves(c.After.Map)
		blob.Linked(c.After.Value, func(id blob.ID) {
			if b.collector.linkedSince != nil {
				b.collector.linkedSince[id] = true
			}
			if durable {
				b.chunks.StoreSoon(id, func(err error) { b.log.Warn("a key links to an edited chunk that could not be stored", "err", err) })
			}
			if wanted && b.driver.Mesh != nil {
				b.prefetcher.Want(id)
			}
			if isChunk {
				blob.Linked(c.Before.Value, func(old blob.ID) { b.chunks.Replace(c.After.Map, old, id) })
			}
		})
	}
}

func (b *roomBlobs) tickLocked() {
	if members := b.driver.Unlocked().Presence.Members(); members != b.members { // a role or the quota may have risen
		b.members = members
		b.prefetcher.Retry()
	}
	b.prefetcher.Tick()
	b.collector.tickLocked()
}
