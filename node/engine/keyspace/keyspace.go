// Package keyspace makes one set of keys out of a room's two stores, the durable log and the
// realtime keys. It resolves a key's route, runs the gate for whoever is writing, sends the
// write to its channel, and merges the two channels for those who read. It does no I/O.
//
// A write goes one way. A [Session] routes and gates it. If it is realtime it is applied at once, and waits in
// [state.Realtime] for the next frame. If it is durable it becomes a job in the commit queue, and the log gives it
// its version. Either store then reports the change, and the [Keyspace] shows it to views if it wins its key.
package keyspace

import (
	"log/slog"
	"time"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/event"
	"github.com/worldnode/worldnode/node/internal/diag"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/value"
)

// Room is what a Keyspace needs of the room around it.
type Room interface {
	// Watched reports whether the room has any view.
	Watched() bool
	// Show hands the views one set of changes, which each watch gets whole.
	Show([]Change)
	// Changed is told of each set of changes to either store, shown or not.
	Changed([]state.Change)
	// Reject tells a member's games of a write that had been accepted, and cannot stand.
	Reject(writer roles.Member, rejected event.Rejected)
	// Keeper returns the session that answers for one of this node's realtime keys: that of the view which wrote it, if
	// that is still there, else one of its writer's games in the scope, so that it may pass as the simulator's, else the node's own.
	Keeper(view uint64, writer roles.Member, scope string) *Session
}

// Change is a key's new value, and the map that it is in: "" if it is room-wide.
type Change struct {
	Map string
	event.Entry

	// These tell who could read the key before, and who can now.
	before               value.Value
	writerBefore, writer roles.Member
}

// Continues reports whether the key had a value from the same writer before.
func (c Change) Continues() bool { return c.before != nil && c.writerBefore == c.writer }

// By reports whether a member made the change.
func (c Change) By(m roles.Member) bool { return c.writer == m }

// Config is what a Keyspace is made from.
type Config struct {
	Self     roles.Member
	Run      uint64 // different at each start of the node
	Members  func() *roles.State
	Realtime *state.Realtime
	Durable  *commitq.Queue
	Room     Room
	// Writable returns the error that a durable write would meet for lack of space.
	Writable func() error
	Now      func() time.Time
	RoomTime func() int64 // in Unix microseconds
	Log      *slog.Logger
}

// Keyspace is one room's keys. It is not safe for concurrent use, but for Refusals and Refuse.
type Keyspace struct {
	Refusals   diag.Refusals
	Unrouted   diag.Unrouted
	Overwrites diag.Overwrites

	cfg      Config
	stranded stranded
}

// New returns the keyspace over two stores.
func New(cfg Config) *Keyspace {
	return &Keyspace{cfg: cfg, stranded: stranded{values: map[place]strandedValue{}}}
}

// Refuse notes that a write through this node, made in a map, was refused. An error with no reason, such as a caller's giving up, is no refusal.
func (ks *Keyspace) Refuse(writer roles.Member, mapID, key string, err error) {
	if members := ks.cfg.Members(); roles.ReasonOf(err) != "" {
		ks.Refusals.Note(ks.cfg.Now(), state.ScopeOf(members.Table, mapID, key), key, members.IDOf(writer), err)
	}
}

// Reject notes that a write through this node cannot stand after all, and tells its writer's games.
func (ks *Keyspace) Reject(rec state.Record, why error) {
	ks.Refusals.Note(ks.cfg.Now(), rec.Map, rec.Key, ks.cfg.Members().IDOf(rec.Writer), why)
	ks.cfg.Room.Reject(rec.Writer, event.Rejected{Map: rec.Map, Key: rec.Key, Err: why})
}

// Scope returns the scope that a key lies in for someone in a map.
func (ks *Keyspace) Scope(mapID, key string) string {
	return state.ScopeOf(ks.cfg.Members().Table, mapID, key)
}

// Get returns the value of a key for someone in a map, as it is held: a private one is sealed. On a `both` row it is the durable value.
func (ks *Keyspace) Get(mapID, name string) (e event.Entry, found bool, err error) {
	rec, err := ks.settled(mapID, name)
	if err != nil || rec.Value == nil {
		return e, false, err
	}
	return entryOf(ks.cfg.Members(), rec), true, nil
}

func (ks *Keyspace) settled(mapID, name string) (state.Record, error) {
	k := ks.resolve(mapID, name)
	err := ks.readDurable(&k)
	return k.settled(k.route), err
}

// Over returns the realtime write that hides a durable one, or a zero Record.
func (ks *Keyspace) Over(durable state.Record) state.Record {
	realtime, _ := ks.cfg.Realtime.Get(durable.Map, durable.Key)
	if winner := (registers{durable, realtime}).winner(); winner.Channel == routes.Realtime {
		return winner
	}
	return state.Record{}
}

// resolve finds a key's route and scope for someone in a map, and reads its realtime side.
func (ks *Keyspace) resolve(mapID, name string) key {
	k := key{name: name, route: ks.cfg.Members().Table.Resolve(name)}
	if k.route.MapScoped {
		k.scope = mapID
	}
	k.realtime, k.realtimeKept = ks.cfg.Realtime.Get(k.scope, name)
	return k
}

// readDurable reads a key's durable side, if its route lets it have one.
func (ks *Keyspace) readDurable(k *key) (err error) {
	if k.route.Channel() == routes.Realtime && !k.route.Movable() {
		k.durable = state.Record{Map: k.scope, Key: k.name, Channel: routes.Durable}
		return nil
	}
	snap := ks.cfg.Durable.Snapshot()
	defer snap.Release()
	k.durable, k.durableTop, err = snap.Get(k.scope, k.name)
	return err
}

func entryOf(members *roles.State, rec state.Record) event.Entry {
	return event.Entry{Key: rec.Key, Value: rec.Value, Channel: rec.Channel, Writer: members.IDOf(rec.Writer), Version: rec.Tag.String(), Expired: rec.Expired}
}
