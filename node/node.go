package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/folder"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/secret"
)

// DataFormat is the version of the data folder that this build writes.
const DataFormat = folder.Format

// Node is one member: an identity, a data folder and its rooms.
type Node struct {
	dir     string
	folder  *folder.Folder
	self    *roles.Identity
	keyring *secret.Keyring
	id      string
	store   *state.Store
	net     *replicate.Network // nil when offline
	log     *slog.Logger
	now     func() time.Time

	dedicated  bool
	roomLimit  int64
	unwilling  atomic.Bool
	requested  atomic.Uint64 // the id of the last request that was delivered
	busyGuests atomic.Int64  // see guestPace
	cache      terrain.Cache
	referee    *terrain.Referee // nil unless asked for
	starter    *archive.Starter
	repairer   *repairer

	ctx     context.Context // ends when Close begins
	cancel  context.CancelFunc
	workers sync.WaitGroup // see work

	// changing is held while a room is added or removed, or the record is written.
	changing sync.Mutex

	mu         sync.Mutex
	record     nodeRecord
	rooms      map[roles.ID]*Room // without those that were left
	views      map[*View]bool
	guestViews int    // of those
	viewed     uint64 // views made so far
	closed     bool

	closeOnce sync.Once
	closeErr  error
}

// Open starts a node, and reconnects it to its rooms in the background. A
// failed Open leaves nothing running.
func Open(opts Options) (*Node, error) {
	opts.Name = strings.TrimSpace(opts.Name)
	if opts.Dir == "" {
		return nil, ErrInvalid.Errorf("a node needs a data folder")
	}
	if err := opts.checkValues(); err != nil {
		return nil, err
	}
	dir, err := folder.Open(opts.Dir)
	if err != nil {
		return nil, err
	}
	n := &Node{
		dir: opts.Dir, folder: dir, self: dir.Identity, keyring: secret.NewKeyring(dir.Identity), id: dir.Identity.Member().String(),
		log: orDiscard(opts.Logger), now: opts.Clock, dedicated: opts.Dedicated, roomLimit: opts.RoomLimit,
		rooms: map[roles.ID]*Room{}, views: map[*View]bool{},
	}
	n.requested.Store(rand.Uint64N(1 << 48)) // or a late reply from before a restart would answer another request
	n.starter = archive.NewStarter(starterMetadata{n}, engine.DefaultMap)
	n.ctx, n.cancel = context.WithCancel(context.Background())
	n.unwilling.Store(opts.Unwilling)
	if n.now == nil {
		n.now = time.Now
	}
	if err = n.start(opts); err == nil && opts.Starter != "" {
		err = n.SetStarter(context.Background(), opts.Starter)
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) start(opts Options) (err error) {
	if opts.RefereeDir != "" {
		if n.referee, err = terrain.StartReferee(opts.RefereeDir, cmp.Or(opts.RefereeRate, 0.01), n.log); err != nil {
			return err
		}
	}
	n.repairer = &repairer{ctx: n.ctx, rooms: n.startedRooms, log: n.log, damaged: make(chan struct{}, 1)}
	n.store, err = state.OpenStore(n.folder.StoreDir(), state.StoreOptions{
		Self: n.self, History: state.Retention{Size: opts.HistorySize},
		Log: n.log, Now: n.now, Damaged: n.repairer.noteDamage,
	})
	if err != nil {
		return fmt.Errorf("open the data folder %s: %w", opts.Dir, err)
	}
	n.repairer.store = n.store
	n.workers.Go(n.repairer.run)
	if err := n.readMetadata(roles.ID{}, nodeRecordName, &n.record); err != nil {
		return err
	}
	if !opts.Offline {
		if err := n.listen(opts); err != nil {
			return err
		}
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	n.rememberLocked(func(record *nodeRecord) {
		record.Name = cmp.Or(opts.Name, record.Name)
		if n.net != nil {
			record.Port, record.Addrs = cmp.Or(n.net.Port(), record.Port), n.net.Contact().Addrs
		}
	})
	archive.Sweep(n.folder.SavesDir(), n.log)
	return n.openRoomsLocked()
}

// work starts something long that belongs to no room. Close ends its context, and waits for done.
func (n *Node) work(ctx context.Context) (_ context.Context, done func(), err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, nil, ErrClosed
	}
	n.workers.Add(1)
	ctx, stop := within(ctx, n.ctx, ErrClosed)
	return ctx, func() { stop(); n.workers.Done() }, nil
}

// within returns a context that also ends, with that cause, when outer does.
func within(ctx, outer context.Context, cause error) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	unhook := context.AfterFunc(outer, func() { cancel(cause) })
	return ctx, func() { unhook(); cancel(nil) }
}

// ID returns the node's member id, which is the same in every room.
func (n *Node) ID() string { return n.id }

// Name returns the node's display name, which may be "".
func (n *Node) Name() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.record.Name
}

// Addrs returns the multiaddrs at which other nodes can try to reach this one.
func (n *Node) Addrs() []string {
	if n.net == nil {
		return nil
	}
	return n.net.Addrs()
}

// Block cuts this node off from exactly these members, until the next Block or
// Close. It is for trying a game through a broken network; with no members, it ends the break.
func (n *Node) Block(members ...string) error {
	blocked := make([]roles.Member, len(members))
	for i, text := range members {
		var err error
		if blocked[i], err = roles.ParseMember(text); err != nil {
			return err
		}
	}
	if n.net != nil {
		n.net.Block(blocked)
	}
	return nil
}

// Close closes every view and room, and returns once the node's goroutines
// have. Saves that are being written are finished, and recent writes get a
// moment to reach another member. Repeat calls get the same result.
func (n *Node) Close() error {
	n.closeOnce.Do(func() {
		n.changing.Lock()
		n.mu.Lock()
		n.closed = true
		views, rooms := slices.Collect(maps.Keys(n.views)), slices.Collect(maps.Values(n.rooms))
		n.mu.Unlock()
		n.changing.Unlock()

		n.SetWilling(false)
		n.cancel()
		for _, v := range views {
			v.Close()
		}
		n.workers.Wait()
		n.starter.Replace(nil)
		if n.referee != nil {
			n.referee.Close()
		}
		var closing sync.WaitGroup
		for _, r := range rooms {
			closing.Go(r.close)
		}
		closing.Wait()
		if n.net != nil {
			n.closeErr = n.net.Close()
		}
		if n.store != nil {
			n.closeErr = errors.Join(n.closeErr, n.store.Close())
		}
		n.closeErr = errors.Join(n.closeErr, n.folder.Close())
	})
	return n.closeErr
}

// causeOr returns why ctx has ended, if it has and there is an error, and otherwise err.
func causeOr(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
