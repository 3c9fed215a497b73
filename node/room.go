package node

import (
	"cmp"
	"context"
	"encoding/hex"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/driver"
	"github.com/worldnode/worldnode/node/internal/kept"
	"github.com/worldnode/worldnode/node/internal/terrain"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
)

// Room is one shared world, as this node holds it. Its keys are read and written through a View.
type Room struct {
	node *Node
	id   roles.ID
	home bool
	log  *slog.Logger

	driver     *driver.Driver     // runs the engine, which has the keys, the members, the elections and the messages
	presence   *presence.Presence // the engine's, for what needs no lock
	blobs      *roomBlobs
	terrain    *roomTerrain
	moderator  *moderator
	archive    *archive.Archive
	pace       guestPace
	unanswered *semaphore.Weighted // the budget of messages sent
	stopSaving func()              // the kept keys, on a host
}

// startRoomLocked brings a stored room to life. The caller holds n.changing.
func (n *Node) startRoomLocked(log *state.Log, record engine.Record) (*Room, error) {
	id := log.Members().Room
	r := &Room{node: n, id: id, home: id == n.record.Home, log: n.log.With("room", id.String()), unanswered: semaphore.NewWeighted(messageBudget)}
	var contacts []roles.Contact
	networked := n.net != nil && !r.home
	if networked {
		if err := n.readMetadata(id, contactsName, &contacts); err != nil {
			return nil, err
		}
	}
	r.pace.everywhere = &n.busyGuests
	r.terrain = &roomTerrain{dedicated: n.dedicated, referee: n.referee, log: r.log}
	keptFile := &kept.File{Path: n.folder.KeptFile(id), Log: r.log}
	var keptKeys []state.KeptKey
	if n.dedicated {
		keptKeys = keptFile.Load()
	}
	r.driver = driver.New(engine.Config{
		Self: n.self.Member(), Log: log, Record: record, Run: rand.Uint64() | 1,
		Dedicated: n.dedicated, Willing: !n.unwilling.Load(), Networked: networked, Starting: len(contacts) > 0, Kept: keptKeys,
		Now: n.now, Writable: n.store.Writable, Backlog: n.store.Backlog, NextRequest: func() uint64 { return n.requested.Add(1) }, Terrain: r.terrain, Logger: r.log,
	}, roomObserver{r})
	r.presence = r.driver.Unlocked().Presence
	r.blobs = newRoomBlobs(n, r.driver, log, r.log)
	r.terrain.driver, r.terrain.loader = r.driver, terrain.NewLoader(id, r.blobs.Store, &n.cache, r.blobs.fetch)
	r.blobs.chunks = r.terrain.loader
	r.moderator = &moderator{driver: r.driver, presence: r.presence, keyring: n.keyring, now: n.now}
	r.archive = archive.New(archivedRoom{r.driver, r.blobs}, n.archiveConfig(id, r.blobs.Store))
	if networked {
		services := driver.Services{Contacts: contactStore{n, id}, Blobs: r.blobs.Store, Collide: r.terrain.answerPeer}
		if err := r.driver.Connect(n.net, contacts, services); err != nil {
			return nil, err
		}
	}

	roomObserver{r}.logNews("opened a room")
	r.driver.Start()
	if n.dedicated {
		r.stopSaving = keepSaving(keptFile, r.driver)
	}
	// The first update also notices a clock that has been corrected.
	if err := r.moderator.rename(context.Background(), nil, n.Name()); err != nil {
		r.log.Warn("the room could not be written to", "err", err)
	}
	if networked {
		r.driver.Mesh.Start()
		if err := r.moderator.shareRelays(n.net.Relays()); err != nil {
			r.log.Warn("the room's members were not told of this node's relays", "err", err)
		}
	}
	n.mu.Lock()
	n.rooms[id] = r
	n.mu.Unlock()
	r.driver.Do(n.tellWilling) // in case SetWilling has run meanwhile
	return r, nil
}

func (r *Room) close() {
	if r.stopSaving != nil {
		r.stopSaving()
	}
	r.driver.Close(func() {
		r.terrain.loader.Close()
		r.blobs.prefetcher.Close()
	})
	r.pace.count(0)
	roomObserver{r}.logNews("closed a room")
}

// ID returns the room's id, a CID.
func (r *Room) ID() string { return r.driver.Unlocked().ID() }

// Name returns the room's name.
func (r *Room) Name() string { return r.presence.Members().Name }

// Routes returns the room's route table.
func (r *Room) Routes() *routes.Table { return r.presence.Members().Table }

// Now returns the room's time, which all its live members share to within about
// half their round trip. It starts as its first authority's wall clock, and goes
// on through handovers. It never runs backwards, except by more than a second at
// once, on meeting an authority whose clock is that far behind.
func (r *Room) Now() time.Time { return time.UnixMicro(r.driver.Unlocked().Clock.Now()) }

// StartMap returns the map that a view starts in, as far as this node knows.
func (r *Room) StartMap() string {
	return driver.Query(r.driver, func(e *engine.Engine) string {
		mapID, _ := e.StartMap() // a setting that cannot be read names no map
		return mapID
	})
}

// Status is how a room stands on this node.
type Status struct {
	Role  routes.Role // routes.None if this node has been removed
	Peers []string    // the other members that are online, guests too
	// Digest is equal on nodes that agree on the membership and on every durable key.
	Digest string
	// Commits counts the current commits held. While Joining, Expected is how
	// many the room has, once a member has said.
	Commits, Expected uint64
	Joining           bool
	// Problem is why members turn this node away or cannot be reached, that its
	// identity is playing on another computer, that it must upgrade to follow a member,
	// or that it lacks part of the room for want of space or by a quota.
	Problem error
	// ShutOut is whether the problem keeps this node from every member.
	ShutOut bool
}

// Status returns how the room stands now.
func (r *Room) Status() Status {
	s := r.statusFor(r.presence.Self)
	if mesh := r.driver.Mesh; mesh != nil {
		s.Problem = cmp.Or(s.Problem, mesh.Unreached(s.Joining), r.blobs.prefetcher.Deferred())
	}
	return s
}

// statusFor leaves one member out of the peers.
func (r *Room) statusFor(member roles.Member) Status {
	return driver.Query(r.driver, func(e *engine.Engine) Status {
		snap, p := e.Commits.Snapshot(), e.Presence
		defer snap.Release()
		digest := snap.Digest()
		s := Status{
			Role: p.Role(), Peers: []string{}, Digest: hex.EncodeToString(digest[:]), Commits: snap.Commits().Count,
			Expected: p.FirstSync.Expected(), Joining: !p.FirstSync.Done(), Problem: p.Problem(), ShutOut: p.ShutOut() != nil,
		}
		for _, peer := range p.Others(member) {
			s.Peers = append(s.Peers, p.IDOf(peer))
		}
		return s
	})
}

// Synced waits for the end of the first sync, after which this node holds every
// map. It gives up with ErrNotReady if no member is there to sync from.
func (r *Room) Synced(ctx context.Context) error { return r.driver.Synced(ctx) }

// CatchUp is Synced, and then gets the commits and the realtime keys of the members in reach.
// A room that has just been opened knows nothing of what they wrote while it was closed.
// It first gives the expected members 5 seconds to come in reach, and goes on without those that do not.
func (r *Room) CatchUp(ctx context.Context, expected ...string) error {
	company := map[roles.Member]bool{}
	for _, id := range expected {
		m, err := roles.ParseMember(id)
		if err != nil {
			return err
		}
		if m != r.presence.Self && r.presence.Members().Role(m) != routes.None {
			company[m] = true
		}
	}
	return r.driver.CatchUp(ctx, company)
}
