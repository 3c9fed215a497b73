package node

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// MaxBlobSize is the largest blob, in bytes.
	MaxBlobSize = blob.MaxSize
	// BlobGrace is how long a blob that no value links to is kept, so that there is time to write one.
	BlobGrace = time.Hour

	// Blobs are collected a minute after the start, and then hourly.
	firstCollectionTick = int(time.Minute / tickInterval)
	collectionTicks     = int(time.Hour / tickInterval)
)

// Blob is bytes named by their hash. A value that holds its Link keeps it, and lets every member fetch it.
type Blob struct {
	Link value.Link
	Size int64
}

// PutBlob stores all that content holds, on this node. Others fetch it from
// here, so it is safe from this node's absence only once a host or another member has.
func (r *Room) PutBlob(content io.Reader) (Blob, error) {
	if _, err := r.ownRole(); err != nil {
		return Blob{}, err
	}
	id, size, err := r.blobs.Put(content)
	if err != nil {
		return Blob{}, err
	}
	return Blob{id.Link(), size}, nil
}

// OpenBlob returns a blob's verified bytes, and first fetches them if need be:
// from the room's authority, or else any member that has them. With no holder
// online the error is ErrNotFound. A fetch that is cut short goes on from there next time.
func (r *Room) OpenBlob(ctx context.Context, link value.Link) (content io.ReadSeekCloser, size int64, err error) {
	id, err := blob.Of(link)
	if err != nil {
		return nil, 0, err
	}
	file, size, err := r.blobs.Open(id)
	if errors.Is(err, ErrNotFound) {
		if err = r.fetch(ctx, "", id); err == nil {
			file, size, err = r.blobs.Open(id)
		}
	}
	if err != nil {
		return nil, 0, err
	}
	return file, size, nil
}

// fetch gets a blob onto the disk, asking a scope's authority first.
func (r *Room) fetch(ctx context.Context, scope string, id blob.ID) error {
	if r.mesh != nil {
		return r.mesh.Blobs().Fetch(ctx, id, r.likelyHolder(scope))
	}
	if _, held := r.blobs.Size(id); !held {
		return ErrNotFound.Errorf("this node does not hold the blob %s, and is not connected to anyone who might", id)
	}
	return nil
}

func (r *Room) likelyHolder(scope string) roles.Member {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := r.office(scope); !o.Vacant() {
		return o.Authority
	}
	return r.office("").Authority
}

// BlobStatus is how much of a blob this node has.
type BlobStatus struct {
	Held     bool
	Received int64
	Size     int64 // 0 unless it is held or on its way
}

// BlobStatus returns how far a blob has come.
func (r *Room) BlobStatus(link value.Link) (s BlobStatus, err error) {
	id, err := blob.Of(link)
	if err != nil {
		return s, err
	}
	if size, held := r.blobs.Size(id); held {
		return BlobStatus{true, size, size}, nil
	}
	if s.Received = r.blobs.Received(id); r.mesh != nil {
		s.Size = r.mesh.Blobs().Fetching(id)
	}
	return s, nil
}

// collector lets one collection of blobs run, or any number of callers hold it off. Unlike
// a sync.RWMutex, it does not make a new holder wait behind a collection that is waiting.
type collector struct {
	running sync.Mutex
	mu      sync.Mutex // taken before running
	holders int
}

func (c *collector) hold() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.holders++; c.holders == 1 {
		c.running.Lock()
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.holders--; c.holders == 0 {
			c.running.Unlock()
		}
	}
}

// CollectBlobs removes this node's blobs that are older than grace and that
// nothing links to: no value, no write in the history and none set aside. It
// happens by itself every hour, with BlobGrace.
func (r *Room) CollectBlobs(grace time.Duration) (blobs int, size int64, err error) {
	r.collector.running.Lock()
	defer r.collector.running.Unlock()
	before, pinned := time.Now().Add(-grace), map[blob.ID]bool{} // files are dated by the system's clock
	pin := func(id blob.ID) { pinned[id] = true }

	r.mu.Lock()
	if err := r.checkWhole(); err != nil {
		r.mu.Unlock()
		return 0, 0, err
	}
	snap := r.snapshot()
	r.live.Pinned(pin)
	r.linkedSince = map[blob.ID]bool{}
	r.mu.Unlock()
	err = snap.Pinned(pin)
	snap.Release()

	var c blob.Collected
	if err == nil {
		c, err = r.blobs.Collect(before, func(id blob.ID) bool {
			r.mu.Lock()
			defer r.mu.Unlock()
			return pinned[id] || r.linkedSince[id] || r.closed
		})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.linkedSince = nil
	return c.Blobs, c.Size, err
}

// checkWhole needs r.mu.
func (r *Room) checkWhole() error {
	switch {
	case r.closed:
		return errLeft
	case r.notes.Joining:
		return ErrNotReady.Errorf("the room has not finished arriving, so it is not known what it links to")
	}
	return nil
}

// collectIfDue needs r.mu.
func (r *Room) collectIfDue() {
	if r.ticks%collectionTicks != firstCollectionTick {
		return
	}
	r.spawn(func() {
		if r.blobs.Used() == 0 || time.Since(r.node.store.LastRepair()) < repairGrace {
			return
		}
		if _, _, err := r.CollectBlobs(BlobGrace); err != nil && ReasonOf(err) == "" {
			r.log.Warn("unlinked blobs were not collected", "err", err)
		}
	})
}

// DiskUse returns the bytes that count against Options.RoomLimit: the room's
// commits, history, index and blobs, but not its saves. It is cheap.
func (r *Room) DiskUse() int64 { return r.durable.Size() + r.blobs.Used() }

// blobsOf returns a room's blobs, under one cap with its log.
func (n *Node) blobsOf(log *state.Log) *blob.Store {
	blobs := blob.NewStore(n.folder.BlobDir(log.Members().Room))
	blobs.Allow = log.FitsBlob
	log.SetLimit(state.Limit{Bytes: n.roomLimit, Blobs: blobs.Used})
	return blobs
}
