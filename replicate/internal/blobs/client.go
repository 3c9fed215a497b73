// Package blobs exchanges blobs between members. They travel in pieces, on one stream for each
// direction of a link. Requests are pipelined, and answered in order: a [PieceHead], then the bytes.
package blobs

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/replicate/internal/link"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/pause"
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

// Client fetches blobs from one room's members.
type Client struct {
	room       *link.Room
	store      *blob.Store
	awaitLinks func(context.Context)
	peers      link.Table[Peer]
	holder     atomic.Pointer[roles.Member] // that gave the last blob

	mu     sync.Mutex
	active map[blob.ID]*fetch
	freed  chan struct{} // closed when a fetch ends; nil if nobody waits for that
}

// New returns a Client that calls awaitLinks before it asks anyone, in case the room has only just started.
func New(room *link.Room, store *blob.Store, awaitLinks func(context.Context)) *Client {
	return &Client{room: room, store: store, awaitLinks: awaitLinks, active: map[blob.ID]*fetch{}}
}

// Attach takes on a new link.
func (c *Client) Attach(l *link.Link) *Peer { return c.peers.Add(l, &Peer{link: l, store: c.store}) }

type fetch struct {
	waiters int // under Client.mu. With none left it is cancelled
	cancel  context.CancelFunc
	size    atomic.Int64
	done    chan struct{}
	err     error
}

// Fetch returns once the store holds a blob, verified. It asks first the member
// given, if it is live, and then all. With no holder in reach the error is
// roles.NotFound, or roles.Unreachable if one left halfway. What has come is kept for next time.
func (c *Client) Fetch(ctx context.Context, id blob.ID, first roles.Member) error {
	for {
		if _, held := c.store.Size(id); held {
			return nil
		}
		c.mu.Lock()
		f := c.active[id]
		switch {
		case f == nil && len(c.active) < maxFetches:
			if f = c.startLocked(id, first); f == nil {
				c.mu.Unlock()
				return errClosed
			}
		case f != nil && f.waiters > 0:
			f.waiters++
		default: // one that was cancelled must end before its file is used again
			if c.freed == nil {
				c.freed = make(chan struct{})
			}
			freed := c.freed
			c.mu.Unlock()
			select {
			case <-freed:
				continue
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		c.mu.Unlock()
		return c.await(ctx, f)
	}
}

var errClosed = roles.NoRoom.Errorf("the room has been left or closed")

func (c *Client) startLocked(id blob.ID, first roles.Member) *fetch {
	ctx, cancel := context.WithCancel(c.room.Tasks.Ctx)
	f := &fetch{waiters: 1, cancel: cancel, done: make(chan struct{})}
	if !c.room.Tasks.Start(func() {
		defer cancel()
		f.err = c.transfer(ctx, id, first, f)
		if c.room.Tasks.Ctx.Err() != nil && f.err != nil {
			f.err = errClosed
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.active, id)
		close(f.done)
		if c.freed != nil {
			close(c.freed)
			c.freed = nil
		}
	}) {
		cancel()
		return nil
	}
	c.active[id] = f
	return f
}

func (c *Client) await(ctx context.Context, f *fetch) error {
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f.waiters--
	if f.waiters == 0 {
		f.cancel()
	}
	return ctx.Err()
}

// Fetching returns the size of a blob that is on its way, or 0.
func (c *Client) Fetching(id blob.ID) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.active[id]; f != nil {
		return f.size.Load()
	}
	return 0
}

func (c *Client) transfer(ctx context.Context, id blob.ID, first roles.Member, f *fetch) error {
	c.awaitLinks(ctx)
	faults := map[roles.Member]int{}
	var overQuota error
	for retries := 0; ; {
		had := c.store.Received(id)
		p, pc := c.locate(ctx, id, had, first, faults)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case p == nil && overQuota != nil:
			return overQuota
		case p == nil && f.size.Load() == 0:
			return roles.NotFound.Errorf("no member that is online holds the blob %s; try again when one that has it is", id)
		case p == nil && retries == fetchRetries:
			return roles.Unreachable.Errorf("%d of the %d bytes of the blob %s have come, and no member that is online has the rest; it will go on from there", had, f.size.Load(), id)
		case p == nil:
			retries++
			_ = pause.For(ctx, link.BeatInterval)
			continue
		}
		f.size.Store(pc.size)
		switch err := p.download(ctx, pc); {
		case err == nil:
			c.holder.Store(&p.link.Peer)
			return nil
		case errors.Is(err, blob.ErrMismatch):
			c.room.Log.Warn("a blob arrived damaged, and is fetched again", "blob", id.String(), "peer", p.link.Peer.String())
			faults[p.link.Peer]++
			if had == 0 { // otherwise the fault may lie with whoever sent the start
				faults[p.link.Peer] = maxFaults
			}
			f.size.Store(0)
		case errors.Is(err, state.ErrOverQuota): // another holder may vouch for it
			faults[p.link.Peer], overQuota = maxFaults, err
		case errors.Is(err, errStopped):
			if c.store.Received(id) == had {
				faults[p.link.Peer]++
			}
		default:
			return err
		}
	}
}

// locate finds a member that holds a blob, and returns its answer to a request at offset.
func (c *Client) locate(ctx context.Context, id blob.ID, offset int64, first roles.Member, faults map[roles.Member]int) (*Peer, *piece) {
	type answer struct {
		from *Peer
		*piece
	}
	peers := slices.DeleteFunc(c.likeliestFirst(first), func(p *Peer) bool { return faults[p.link.Peer] >= maxFaults })
	answers := make(chan answer, len(peers))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	timer := time.NewTimer(headStart)
	defer timer.Stop()
	for asked, waiting := 0, 0; asked < len(peers) || waiting > 0; {
		// The two likeliest are asked for bytes, in turn, and then the rest for the size.
		for next := asked + 1; asked < len(peers) && (asked < next || asked > 2); asked++ {
			p, limit := peers[asked], int64(0)
			if asked < 2 {
				limit = maxPiece
			}
			waiting++
			if !p.link.Tasks.Start(func() {
				pc, err := p.askPiece(id, offset, limit, true)
				if err != nil || pc.wait(ctx) != nil || pc.size < 0 {
					pc = nil
				}
				answers <- answer{p, pc}
			}) {
				answers <- answer{}
			}
			timer.Reset(headStart)
		}
		select {
		case a := <-answers:
			waiting--
			if a.piece != nil {
				return a.from, a.piece
			}
		case <-timer.C:
		case <-ctx.Done():
			return nil, nil
		}
	}
	return nil, nil
}

// likeliestFirst returns the peers: the member given, the last holder, and the rest.
func (c *Client) likeliestFirst(first roles.Member) []*Peer {
	peers, last := c.peers.All(), c.holder.Load()
	rank := func(p *Peer) int {
		switch {
		case p.link.Peer == first:
			return 0
		case last != nil && p.link.Peer == *last:
			return 1
		}
		return 2
	}
	slices.SortFunc(peers, func(a, b *Peer) int { return rank(a) - rank(b) })
	return peers
}

// download takes the rest of a blob from the member that has answered with first.
func (p *Peer) download(ctx context.Context, first *piece) error {
	if err := p.store.Fits(first.size - first.Offset); err != nil {
		return err
	}
	if admit := p.store.Admit; admit != nil {
		done, err := admit(first.ID, first.size, p.link.Peer)
		if err != nil {
			return err
		}
		defer done()
	}
	file, err := p.store.Resume(first.ID)
	if err != nil {
		return err
	}
	if file.Size() != first.Offset {
		return errors.Join(errStopped, file.Discard())
	}
	for queue, next := []*piece{first}, first.Offset+int64(first.Length); len(queue) > 0; {
		pc := queue[0]
		if err = pc.wait(ctx); err == nil && pc.size != first.size {
			err = errStopped
		}
		if err == nil {
			_, err = file.Write(pc.data)
			pc.release()
		}
		// What has come and is not yet written is bounded too, for a disk slower than the line.
		for queue = queue[1:]; err == nil && next < first.size && next-file.Size() < maxWindow; next += int64(pc.Length) {
			if pc, err = p.askPiece(first.ID, next, first.size-next, len(queue) == 0); err != nil {
				err = errStopped
			}
			if pc == nil {
				break
			}
			queue = append(queue, pc)
		}
		if err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return file.Finish(first.ID)
}

// Sizes asks the members how large some blobs are, first the one given, until ctx ends.
func (c *Client) Sizes(ctx context.Context, ids []blob.ID, first roles.Member) map[blob.ID]int64 {
	sizes := map[blob.ID]int64{}
	c.awaitLinks(ctx)
	for _, p := range c.likeliestFirst(first) {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id blob.ID) bool { return sizes[id] > 0 })
		for some := range slices.Chunk(ids, maxPieces/2) {
			var pieces []*piece
			for _, id := range some {
				pc, err := p.askPiece(id, 0, 0, true)
				if err != nil {
					break
				}
				pieces = append(pieces, pc)
			}
			for _, pc := range pieces {
				if pc.wait(ctx) == nil && pc.size > 0 {
					sizes[pc.ID] = pc.size
				}
			}
			if ctx.Err() != nil {
				return sizes
			}
		}
	}
	return sizes
}
