package replicate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
)

const (
	// maxFetches bounds the blobs that one room has on their way. More wait their turn.
	maxFetches = 32
	// headStart is how long the likely holder has before everyone else is asked too.
	headStart = 250 * time.Millisecond
	// A transfer that has lost its last holder looks for another this many times, a beat apart.
	fetchRetries = 4
	// After maxFaults of sending the wrong bytes or none, a member is not asked for that blob again.
	maxFaults = 2
)

// Blobs fetches blobs from a room's members.
type Blobs struct{ mesh *Mesh }

// Blobs returns the room's blob client.
func (m *Mesh) Blobs() *Blobs { return &Blobs{m} }

// fetches is the blobs that are on their way.
type fetches struct {
	mu     sync.Mutex
	active map[blob.ID]*fetch
	freed  chan struct{}                // closed when one ends; nil if nobody waits for that
	holder atomic.Pointer[roles.Member] // that gave the last one
}

type fetch struct {
	waiters int // under fetches.mu. With none left it is cancelled
	cancel  context.CancelFunc
	size    atomic.Int64
	done    chan struct{}
	err     error
}

// Fetch returns once the store holds a blob, verified. It asks first the member
// given, if it is live, and then all. With no holder in reach the error is
// roles.NotFound, or roles.Unreachable if one left halfway. What has come is kept for next time.
func (b Blobs) Fetch(ctx context.Context, id blob.ID, first roles.Member) error {
	m := b.mesh
	all := &m.fetches
	for {
		if _, held := m.h.Blobs.Size(id); held {
			return nil
		}
		all.mu.Lock()
		f := all.active[id]
		switch {
		case f == nil && len(all.active) < maxFetches:
			if f = m.startFetch(id, first); f == nil {
				all.mu.Unlock()
				return errClosed
			}
		case f != nil && f.waiters > 0:
			f.waiters++
		default: // one that was cancelled must end before its file is used again
			if all.freed == nil {
				all.freed = make(chan struct{})
			}
			freed := all.freed
			all.mu.Unlock()
			select {
			case <-freed:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		all.mu.Unlock()
		return all.await(ctx, f)
	}
}

var errClosed = roles.NoRoom.Errorf("the room has been left or closed")

// startFetch needs m.fetches.mu.
func (m *Mesh) startFetch(id blob.ID, first roles.Member) *fetch {
	all := &m.fetches
	ctx, cancel := context.WithCancel(m.tasks.ctx)
	f := &fetch{waiters: 1, cancel: cancel, done: make(chan struct{})}
	if !m.tasks.start(func() {
		defer cancel()
		if f.err = m.transfer(ctx, id, first, f); m.tasks.ctx.Err() != nil && f.err != nil {
			f.err = errClosed
		}
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.active, id)
		close(f.done)
		if all.freed != nil {
			close(all.freed)
			all.freed = nil
		}
	}) {
		cancel()
		return nil
	}
	all.active[id] = f
	return f
}

func (all *fetches) await(ctx context.Context, f *fetch) error {
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		f.cancel()
	}
	return ctx.Err()
}

// Fetching returns the size of a blob that is on its way, or 0.
func (b Blobs) Fetching(id blob.ID) int64 {
	m := b.mesh
	m.fetches.mu.Lock()
	defer m.fetches.mu.Unlock()
	if f := m.fetches.active[id]; f != nil {
		return f.size.Load()
	}
	return 0
}

func (m *Mesh) transfer(ctx context.Context, id blob.ID, first roles.Member, f *fetch) error {
	store := m.h.Blobs
	m.awaitMeeting(ctx)
	faults := map[roles.Member]int{}
	for retries := 0; ; {
		had := store.Received(id)
		l, p := m.locate(ctx, id, had, first, faults)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case l == nil && f.size.Load() == 0:
			return roles.NotFound.Errorf("no member that is online holds the blob %s; try again when one that has it is", id)
		case l == nil && retries == fetchRetries:
			return roles.Unreachable.Errorf("%d of the %d bytes of the blob %s have come, and no member that is online has the rest; it will go on from there", had, f.size.Load(), id)
		case l == nil:
			retries++
			sleep(ctx, beatInterval)
			continue
		}
		f.size.Store(p.size)
		switch err := l.download(ctx, store, p); {
		case err == nil:
			m.fetches.holder.Store(&l.peer)
			return nil
		case errors.Is(err, blob.ErrMismatch):
			m.log.Warn("a blob arrived damaged, and is fetched again", "blob", id.String(), "peer", l.peer.String())
			if faults[l.peer]++; had == 0 { // otherwise the fault may lie with whoever sent the start
				faults[l.peer] = maxFaults
			}
			f.size.Store(0)
		case errors.Is(err, errLineDown):
			if store.Received(id) == had {
				faults[l.peer]++
			}
		default:
			return err
		}
	}
}

// locate finds a member that holds a blob, and returns its answer to a request at offset.
func (m *Mesh) locate(ctx context.Context, id blob.ID, offset int64, first roles.Member, faults map[roles.Member]int) (*link, *piece) {
	type answer struct {
		from *link
		*piece
	}
	links := slices.DeleteFunc(m.likeliestFirst(first), func(l *link) bool { return faults[l.peer] >= maxFaults })
	answers := make(chan answer, len(links))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	patience := time.NewTimer(headStart)
	defer patience.Stop()
	for asked, waiting := 0, 0; asked < len(links) || waiting > 0; {
		// The two likeliest are asked for bytes, in turn, and then the rest for the size.
		for next := asked + 1; asked < len(links) && (asked < next || asked > 2); asked++ {
			l, limit := links[asked], int64(0)
			if asked < 2 {
				limit = maxPiece
			}
			if waiting++; !l.tasks.start(func() {
				p, err := l.askPiece(id, offset, limit, true)
				if err != nil || p.wait(ctx) != nil || p.size < 0 {
					p = nil
				}
				answers <- answer{l, p}
			}) {
				answers <- answer{}
			}
			patience.Reset(headStart)
		}
		select {
		case a := <-answers:
			if waiting--; a.piece != nil {
				return a.from, a.piece
			}
		case <-patience.C:
		case <-ctx.Done():
			return nil, nil
		}
	}
	return nil, nil
}

// likeliestFirst returns the links: that to the member given, that to the last holder, and the rest.
func (m *Mesh) likeliestFirst(first roles.Member) []*link {
	links, last := m.allLinks(), m.fetches.holder.Load()
	rank := func(l *link) int {
		switch {
		case l.peer == first:
			return 0
		case last != nil && l.peer == *last:
			return 1
		}
		return 2
	}
	slices.SortFunc(links, func(a, b *link) int { return rank(a) - rank(b) })
	return links
}

// download takes the rest of a blob from the member that has answered with first.
func (l *link) download(ctx context.Context, store *blob.Store, first *piece) error {
	if err := store.Fits(first.size - first.Offset); err != nil {
		return err
	}
	file, err := store.Resume(first.ID)
	if err != nil {
		return err
	}
	if file.Size() != first.Offset {
		return errors.Join(errLineDown, file.Discard())
	}
	for queue, next := []*piece{first}, first.Offset+int64(first.Length); len(queue) > 0; {
		p := queue[0]
		if err = p.wait(ctx); err == nil && p.size != first.size {
			err = errLineDown
		}
		if err == nil {
			_, err = file.Write(p.data)
			p.release()
		}
		// What has come and is not yet written is bounded too, for a disk slower than the line.
		for queue = queue[1:]; err == nil && next < first.size && next-file.Size() < maxWindow; next += int64(p.Length) {
			if p, err = l.askPiece(first.ID, next, first.size-next, len(queue) == 0); err != nil {
				err = errLineDown
			}
			if p == nil {
				break
			}
			queue = append(queue, p)
		}
		if err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return file.Finish(first.ID)
}

// Sizes asks the members how large some blobs are, first the one given, until ctx ends.
func (b Blobs) Sizes(ctx context.Context, ids []blob.ID, first roles.Member) map[blob.ID]int64 {
	m := b.mesh
	sizes := map[blob.ID]int64{}
	m.awaitMeeting(ctx)
	for _, l := range m.likeliestFirst(first) {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id blob.ID) bool { return sizes[id] > 0 })
		for some := range slices.Chunk(ids, maxPieces/2) {
			var pieces []*piece
			for _, id := range some {
				p, err := l.askPiece(id, 0, 0, true)
				if err != nil {
					break
				}
				pieces = append(pieces, p)
			}
			for _, p := range pieces {
				if p.wait(ctx) == nil && p.size > 0 {
					sizes[p.ID] = p.size
				}
			}
			if ctx.Err() != nil {
				return sizes
			}
		}
	}
	return sizes
}
