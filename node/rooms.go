package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/filesync"
)

const (
	homeName = "Home"
	maxRooms = 1024
)

// openRoomsLocked opens every room that has not been left, and makes Home at the first start.
func (n *Node) openRoomsLocked() error {
	ids, err := n.store.Rooms()
	if err != nil {
		return err
	}
	for _, id := range ids {
		var record engine.Record
		if n.unfinished(id) {
			n.abandon(id)
		} else if err = n.readMetadata(id, engine.RecordName, &record); err == nil && !record.Left {
			_, err = n.openRoomLocked(id, record)
		}
		if err != nil {
			return err
		}
	}
	if n.Home() != nil {
		return nil
	}
	members, err := n.newMembership(homeName, nil)
	if err != nil {
		return err
	}
	n.record.Home = members.Room()
	if err := n.writeMetadata(roles.ID{}, nodeRecordName, n.record); err != nil {
		return err
	}
	_, err = n.addRoomLocked(members, engine.Record{})
	return err
}

// Home returns the node's private room, which works offline from the first start.
func (n *Node) Home() *Room {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rooms[n.record.Home]
}

// RoomOptions says how to create a room.
type RoomOptions struct {
	Routes *routes.Table // nil means routes.Default
}

// CreateRoom makes a room that this node owns.
func (n *Node) CreateRoom(name string, opts RoomOptions) (*Room, error) {
	members, err := n.newMembership(strings.TrimSpace(name), opts.Routes)
	if err != nil {
		return nil, err
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	r, err := n.addRoomLocked(members, engine.Record{})
	if err == nil {
		n.rememberLocked(func(record *nodeRecord) { record.Last = r.id })
	}
	return r, err
}

func (n *Node) newMembership(name string, table *routes.Table) (*roles.Log, error) {
	create := roles.Change{Kind: roles.Create, Text: name, Name: n.Name(), Table: cmp.Or(table, routes.Default()).Encode()}
	rand.Read(create.Key[:])
	first, err := n.self.SignEntry(roles.ID{}, nil, n.now().UnixMilli(), create, nil)
	if err != nil {
		return nil, err
	}
	return roles.NewLog(first)
}

// addRoomLocked stores and starts a room. The caller holds n.changing.
func (n *Node) addRoomLocked(members *roles.Log, record engine.Record) (*Room, error) {
	if err := n.checkSpace(); err != nil {
		return nil, err
	}
	// The record goes first: a room with none counts as whole.
	if record != (engine.Record{}) {
		if err := n.writeMetadata(members.Room(), engine.RecordName, record); err != nil {
			return nil, err
		}
	}
	log, err := n.store.CreateLog(n.self, members)
	if err != nil {
		return nil, err
	}
	return n.startRoomLocked(log, record)
}

// openRoomLocked starts a stored room. The caller holds n.changing.
func (n *Node) openRoomLocked(id roles.ID, record engine.Record) (*Room, error) {
	log, err := n.store.OpenLog(n.self, id)
	if err != nil {
		return nil, err
	}
	return n.startRoomLocked(log, record)
}

func (n *Node) checkSpace() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case n.closed:
		return ErrClosed
	case len(n.rooms) >= maxRooms:
		return ErrTooLarge.Errorf("this node holds its limit of %d rooms; leave one first", maxRooms)
	}
	return nil
}

// Rooms returns the node's rooms: Home first, then by name.
func (n *Node) Rooms() []*Room {
	n.mu.Lock()
	rooms := slices.Collect(maps.Values(n.rooms))
	n.mu.Unlock()
	key := func(r *Room) string {
		if r.home {
			return ""
		}
		return strings.ToLower(r.Name())
	}
	slices.SortFunc(rooms, func(a, b *Room) int { return cmp.Or(cmp.Compare(key(a), key(b)), a.id.Compare(b.id)) })
	return rooms
}

// Room finds a room by its id, its name in any letter case, or a prefix of its
// id. "" is the last one used: created, joined, or entered by a game; else Home.
func (n *Node) Room(ref string) (*Room, error) {
	ref = strings.TrimSpace(ref)
	n.mu.Lock()
	last := cmp.Or(n.rooms[n.record.Last], n.rooms[n.record.Home])
	n.mu.Unlock()
	switch {
	case ref == "":
		return last, nil
	case strings.EqualFold(ref, homeName): // whatever others have called their rooms
		return n.Home(), nil
	}
	return find("room", ref, strings.ToLower(ref), n.Rooms(), func(r *Room) (string, string) { return r.ID(), r.Name() })
}

func (n *Node) use(r *Room) {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.rememberLocked(func(record *nodeRecord) { record.Last = r.id })
}

// LeaveOptions says how to leave a room.
type LeaveOptions struct {
	Erase bool // remove this node's copy from the disk
}

// Leave stops sharing a room and takes it off the list; its views are left in
// no room. This node stays a member. Its copy stays on disk, and Join with the
// room's id or an invite brings it back, unless it is erased. Its saves stay either way.
func (n *Node) Leave(room string, opts LeaveOptions) error {
	if strings.TrimSpace(room) == "" {
		return ErrInvalid.Errorf("name the room to leave")
	}
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.closed { // it changes only while n.changing is held
		return ErrClosed
	}
	r, err := n.Room(room)
	if err != nil {
		if id, idErr := roles.ParseID(room); idErr == nil && opts.Erase && n.stores(id) {
			return n.erase(id)
		}
		return err
	}
	if r.home {
		return ErrInvalid.Errorf("Home cannot be left; it is where a game starts when it has no other room")
	}
	if err := r.driver.Await(context.Background(), (*engine.Engine).MarkLeft); err != nil {
		return err
	}
	n.mu.Lock()
	delete(n.rooms, r.id)
	n.mu.Unlock()
	r.close()
	if opts.Erase {
		return n.erase(r.id)
	}
	return nil
}

// erase takes the blobs first, so that a crash leaves a room which can be erased again.
func (n *Node) erase(id roles.ID) error {
	if err := blob.NewStore(n.folder.BlobDir(id)).Erase(); err != nil {
		return err
	}
	if err := filesync.RemoveAll(n.folder.KeptFile(id)); err != nil {
		return err
	}
	return n.store.Erase(id)
}

func (n *Node) stores(id roles.ID) bool {
	ids, _ := n.store.Rooms() // a store that cannot be read fails the next step anyway
	return slices.Contains(ids, id) && !n.unfinished(id)
}

// LeftRoom is a room that was left, and whose copy is still on disk.
type LeftRoom struct{ ID, Name string }

// LeftRooms returns the rooms that Join can bring back by their id.
func (n *Node) LeftRooms() (left []LeftRoom, err error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	ids, err := n.store.Rooms()
	for _, id := range ids {
		if n.held(id) == nil && !n.unfinished(id) {
			log, err := n.store.OpenLog(n.self, id)
			if err != nil {
				return nil, err
			}
			left = append(left, LeftRoom{id.String(), log.Members().Name})
		}
	}
	return left, err
}

func (n *Node) held(id roles.ID) *Room {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rooms[id]
}
