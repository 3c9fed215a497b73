package node

import (
	"cmp"
	"context"
	"encoding/hex"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/clock"
	"github.com/worldnode/worldnode/node/internal/diag"
	"github.com/worldnode/worldnode/node/internal/hoard"
	"github.com/worldnode/worldnode/node/internal/inbox"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/replicate"
	"github.com/worldnode/worldnode/replicate/causal"
	"github.com/worldnode/worldnode/replicate/election"
	"github.com/worldnode/worldnode/replicate/reconcile"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

// settleTimeout is how long a closing room waits for its last writes, on each channel, to reach someone.
const settleTimeout = 2 * time.Second

// Room is one shared world, as this node holds it. Its keys are read and
// written through a View.
type Room struct {
	node    *Node
	id      roles.ID
	idText  string
	home    bool
	log     *slog.Logger
	mesh    *replicate.Mesh // nil in Home, and offline
	writer  *writer
	members atomic.Pointer[roles.State] // changes only under mu
	blobs   *blob.Store
	terrain *terrain.Loader
	clock   *clock.Clock
	archive *archive.Archive
	hoard   *hoard.Hoard

	ctx        context.Context // ends when the room closes
	cancel     context.CancelFunc
	workers    sync.WaitGroup      // see spawn
	unanswered *semaphore.Weighted // the budget of messages sent
	editing    sync.Mutex          // held while a map's chunks are edited; taken before mu
	collector  collector           // taken before mu
	inboxes    inbox.Inboxes

	unsent      chan struct{} // wakes the goroutine that publishes the outbox
	stopSending func()

	refusals     diag.Refusals
	undoPreviews undoPreviews

	notesMu sync.Mutex // orders the writing of notes; taken before mu

	// mu is taken before any View's. Whatever views are told happens under it,
	// together with the change that it tells of, so a reading taken under it is
	// followed by exactly the changes that it lacks.
	mu       sync.Mutex
	durable  *state.Log
	pinned   *state.Snapshot // while the writer is using durable: the state that views know
	live     *state.Live
	views    map[*View]bool
	scopes   map[string]*scopeUse // the open maps
	peers    map[roles.Member]bool
	outbox   outbox
	notes    roomNotes
	pull     *reconcile.Progress // of the first sync, once it is known
	newer    map[roles.Member]newerNote
	problem  error // why a member last turned this node away
	unrouted diag.Unrouted
	moved    chan struct{}               // closed when anything that a load waits for changes; nil if nobody waits
	stranded map[strandedKey]state.Write // realtime values that a new table has this node store
	ticks    int
	closed   bool
	resigned bool // it has closed, and its last writes are on disk

	causes           causes
	elections        *election.Elections
	starting, behind bool                 // as in election.Self
	looking          map[string]int       // answers awaited, for each map in election.Self.Looking
	offices          map[string]Authority // as views know them, for each scope with a seat
	claims           map[election.Name]*claim
	requests         map[uint64]*request
	requestsOf       map[roles.Member]int // how many of them are each one's
	linkedSince      map[blob.ID]bool     // since a collection began; nil if none is under way
}

// startRoom brings a stored room to life. The caller holds n.changing.
func (n *Node) startRoom(log *state.Log, notes roomNotes) (*Room, error) {
	members, commits := log.Members(), causal.NewTracker(n.self.Member(), rand.Uint64()|1)
	r := &Room{
		node: n, id: members.Room, idText: members.Room.String(), home: members.Room == n.notes.Home,
		durable: log, live: state.NewLive(n.self.Member(), members), notes: notes,
		unsent: make(chan struct{}, 1), views: map[*View]bool{}, scopes: map[string]*scopeUse{}, peers: map[roles.Member]bool{},
		blobs: n.blobsOf(log), clock: clock.New(n.now()), unanswered: semaphore.NewWeighted(messageBudget),
		causes: causes{Tracker: commits}, elections: election.New(members, commits), offices: map[string]Authority{}, looking: map[string]int{},
		stranded: map[strandedKey]state.Write{}, claims: map[election.Name]*claim{}, requests: map[uint64]*request{}, requestsOf: map[roles.Member]int{},
	}
	r.log = n.log.With("room", r.idText)
	if r.hoard = hoard.New(hoarded{r}, r.blobs, r.log); n.dedicated {
		r.hoard.WantAll()
	}
	r.blobs.Damaged = r.blobDamaged
	r.members.Store(members)
	r.archive = archive.New(archived{r}, n.archiveConfig(r.id, r.blobs))
	if n.net != nil && !r.home {
		var contacts []roles.Contact
		err := n.readNote(r.id, contactsNote, &contacts)
		if err == nil {
			r.mesh, err = n.net.Mesh(replica{r}.handlers(), contacts)
		}
		if err != nil {
			return nil, err
		}
		r.starting = len(contacts) > 0
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.terrain = terrain.NewLoader(r.id, r.blobs, &n.cache, r.fetch)
	r.logNews("opened a room")
	r.stand(nil) // nothing else has the room yet
	r.writer = startWriter(r)
	// The first update also notices a clock that has been corrected.
	if err := r.announceName(context.Background(), n.Name()); err != nil {
		r.log.Warn("the room could not be written to", "err", err)
	}
	if r.mesh != nil {
		r.mesh.Start()
		r.stopSending = r.startSending()
		r.shareRelays()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.rooms[r.id] = r
	return r, nil
}

func (r *Room) announceName(ctx context.Context, name string) error {
	return r.writer.do(ctx, func(u *state.Update) (err error) {
		if me := u.Members().Members[r.node.self.Member()]; me.Role != routes.None && me.Name != name && name != "" {
			_, err = u.Change(roles.Change{Kind: roles.SetName, Name: name})
		}
		return err
	})
}

func (r *Room) close() {
	r.mu.Lock()
	r.closed = true
	r.notifyWaiters()
	r.mu.Unlock()
	wroteLately := r.writer.drain() // before its claims and offices go to others

	r.mu.Lock()
	r.resigned = true
	r.causes.messages.Close()
	for v := range r.views {
		r.release(v)
		v.moveTo(place{}, nil, true)
	}
	r.stand(nil)
	r.expireRequests(true)
	r.causes.digests.Retry()
	r.mu.Unlock()
	r.cancel()
	r.terrain.Close()
	r.hoard.Close()
	r.workers.Wait()

	wroteLately = r.writer.drain() || wroteLately // a worker may have written since
	if r.mesh != nil {
		briefly := func(wait func(context.Context)) {
			ctx, cancel := context.WithTimeout(context.Background(), settleTimeout)
			defer cancel()
			wait(ctx)
		}
		if wroteLately {
			briefly(r.mesh.Settle)
		}
		briefly(r.mesh.Farewell)
		r.stopSending()
		r.mesh.Close()
	}
	r.writer.stop()
	r.logNews("closed a room")
}

// tick does what is due with the passing of time.
func (r *Room) tick() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live.Tick(r.node.now())
	r.showLive()
	r.closeIdleMaps()
	for v := range r.views {
		v.feed.Tick()
	}
	if r.ticks++; r.ticks%clockTicks == 0 || r.clock.Samples() < firstSamples {
		r.sampleClock()
	}
	r.expireRequests(false)
	r.hoard.Tick()
	r.collectIfDue()
}

// spawn runs work in a goroutine that close waits for, unless the room has closed. The caller holds r.mu.
func (r *Room) spawn(work func()) {
	if !r.closed {
		r.workers.Go(work)
	}
}

// snapshot returns the durable state that views know. The caller holds r.mu, and releases it.
func (r *Room) snapshot() *state.Snapshot {
	if r.pinned != nil {
		return r.pinned.Retain()
	}
	return r.durable.Snapshot()
}

// current is snapshot for a caller that does not hold r.mu.
func (r *Room) current() *state.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.snapshot()
}

func (r *Room) editNotes(edit func(*roomNotes)) error {
	r.notesMu.Lock()
	defer r.notesMu.Unlock()
	r.mu.Lock()
	notes := r.notes
	r.mu.Unlock()
	before := notes
	if edit(&notes); notes == before {
		return nil
	}
	if err := r.node.writeNote(r.id, roomNote, notes); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.notes = notes; before.Joining && !notes.Joining { // its fetches so far have left maps out
		r.causes.Forget()
	}
	r.outbox.changed = true
	r.flush()
	r.stand(nil)
	r.notifyWaiters()
	return nil
}

// ID returns the room's id, a CID.
func (r *Room) ID() string { return r.idText }

// Name returns the room's name.
func (r *Room) Name() string { return r.members.Load().Name }

// Routes returns the room's route table.
func (r *Room) Routes() *routes.Table { return r.members.Load().Table }

// Status is how a room stands on this node.
type Status struct {
	Role  routes.Role // routes.None if this node has been removed
	Peers []string    // the other live members
	// Digest is equal on nodes that agree on the membership and on every durable key.
	Digest string
	// Commits counts the current commits held. While Joining, Expected is how
	// many the room has, once a member has said.
	Commits, Expected uint64
	Joining           bool
	// Problem is why members turn this node away or cannot be reached, that its
	// identity is playing on another computer, or that it must upgrade to follow a member.
	Problem error
	// ShutOut is whether the problem keeps this node from every member.
	ShutOut bool
}

// Status returns how the room stands now.
func (r *Room) Status() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	snap := r.snapshot()
	defer snap.Release()
	digest, trouble := snap.Digest(), r.trouble()
	s := Status{
		Role: r.me().Role, Peers: make([]string, 0, len(r.peers)), Digest: hex.EncodeToString(digest[:]),
		Commits: snap.Commits().Count, Joining: r.notes.Joining, Problem: cmp.Or(trouble, r.outdated(), r.displaced(), r.unreached()), ShutOut: trouble != nil,
	}
	for _, peer := range slices.SortedFunc(maps.Keys(r.peers), roles.Member.Compare) {
		s.Peers = append(s.Peers, r.idOf(peer))
	}
	if r.pull != nil && s.Joining {
		s.Expected = r.pull.Total
	}
	return s
}

// me returns this node as the gate sees it. The caller holds r.mu.
func (r *Room) me() roles.Writer {
	if r.notes.Banned {
		return roles.Writer{ID: r.node.id}
	}
	return roles.Writer{ID: r.node.id, Role: r.members.Load().Role(r.node.self.Member())}
}

// trouble returns why this node is shut out, or nil. The caller holds r.mu.
func (r *Room) trouble() error {
	switch info, known := r.members.Load().Members[r.node.self.Member()]; {
	case r.notes.Banned || known && info.Role == routes.None:
		return roles.ErrBanned
	case !known:
		return roles.ErrWithdrawn
	case len(r.peers) == 0:
		return cmp.Or(r.problem, r.outdated(), r.displaced())
	case r.notes.Joining && r.allNewer():
		return r.outdated()
	}
	return nil
}

// idOf returns a member's id without encoding it again.
func (r *Room) idOf(m roles.Member) string {
	if info, ok := r.members.Load().Members[m]; ok || m == (roles.Member{}) {
		return info.ID
	}
	return m.String()
}
