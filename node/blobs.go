package node

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

const (
	// MaxBlobSize is the largest blob, in bytes.
	MaxBlobSize = blob.MaxSize
	// BlobGrace is how long a blob that no value links to is kept, so that there is time to write one.
	BlobGrace = time.Hour
)

// Blob is bytes named by their hash. A value that holds its Link keeps it, and lets every member fetch it.
type Blob struct {
	Link value.Link
	Size int64
}

// PutBlob stores all that content holds, on this node. Others fetch it from
// here, so it is safe from this node's absence only once a host or another member has.
// A blob that would take this member past the room's MemberQuota is ErrTooLarge.
func (r *Room) PutBlob(content io.Reader) (Blob, error) {
	if err := r.driver.Check(); err != nil {
		return Blob{}, err
	}
	id, size, err := r.blobs.Put(content)
	if err == nil {
		err = r.blobs.checkQuota(r.presence.Self, id)
	}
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
		if err = r.blobs.Fetch(ctx, id); err == nil {
			file, size, err = r.blobs.Open(id)
		}
	}
	if err != nil {
		return nil, 0, err
	}
	return file, size, nil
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
	s.Received = r.blobs.Received(id)
	if r.driver.Mesh != nil {
		s.Size = r.driver.Mesh.Blobs().Fetching(id)
	}
	return s, nil
}

// CollectBlobs removes this node's blobs that are older than grace and that
// nothing links to: no value, no write in the history and none set aside. It
// happens by itself every hour, with BlobGrace.
func (r *Room) CollectBlobs(grace time.Duration) (blobs int, size int64, err error) {
	c, err := r.blobs.collector.collect(grace)
	return c.Blobs, c.Size, err
}

// DiskUse returns the bytes that count against Options.RoomLimit: the room's
// commits, history, index and blobs, but not its saves. It is cheap.
func (r *Room) DiskUse() int64 { return r.blobs.durable.Size() + r.blobs.Used() }
