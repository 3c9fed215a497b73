package relay

import (
	"cmp"
	"log/slog"
	"sync"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
)

// A banned member keeps whatever it has been told, so no secret can tell it from
// the others. A standalone relay therefore follows the membership log of each room
// that uses it, which its clients bring. It checks the entries as any member does,
// starting from the room's id, so it need not trust whoever brings them.

const (
	maxRosters     = 4096
	maxRosterSize  = 16 << 20 // the bytes of one room's entries
	maxRostersSize = 256 << 20
	// A roster that no client has relied on for this long can make way for another.
	rosterIdle = time.Minute
)

var (
	errBanned      = roles.Banned.Errorf("this node is banned from the room for which it used the relay")
	errNotMember   = roles.Unauthorized.Errorf("the relay serves the members of the room, and this node is not one")
	errRostersFull = roles.TooLarge.Errorf("the relay is at its limit of rooms, or of one room's membership; use another relay")
)

// RosterStore keeps the entries of a standalone relay's rooms, parents first, so that a restart forgets no ban.
type RosterStore interface {
	// Load calls each for every room.
	Load(each func(entries [][]byte) error)
	Save(room roles.ID, entries [][]byte) error
	Remove(room roles.ID) error
}

// roster is one room's membership, without the keep-lists.
type roster struct {
	log  *roles.Log
	size int
	used time.Time
}

func (r *roster) bans(m roles.Member) bool {
	info, known := r.log.State().Members[m]
	return known && info.Role == routes.None
}

func (r *roster) hasBans() bool {
	for m := range r.log.State().Members {
		if r.bans(m) {
			return true
		}
	}
	return false
}

// rosters is all that a standalone relay knows of rooms. It is safe for concurrent use.
type rosters struct {
	store RosterStore // nil keeps nothing
	log   *slog.Logger

	mu    sync.Mutex
	rooms map[roles.ID]*roster
	size  int
}

func loadRosters(store RosterStore, log *slog.Logger) *rosters {
	rs := &rosters{store: store, log: log, rooms: map[roles.ID]*roster{}}
	if store != nil {
		store.Load(func(raws [][]byte) error {
			entries, err := parseEntries(raws)
			for _, e := range entries {
				err = cmp.Or(err, rs.addLocked(entries[0].ID, e))
			}
			return err
		})
	}
	return rs
}

func parseEntries(raws [][]byte) (entries []*roles.Entry, err error) {
	for _, raw := range raws {
		e, err := roles.ParseEntry(raw)
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// take adds the entries of a room that a client has brought, up to the first that it refuses.
func (rs *rosters) take(from roles.Member, room roles.ID, entries []*roles.Entry) (err error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	before, size := &roles.State{}, 0
	if r := rs.rooms[room]; r != nil {
		before, size = r.log.State(), r.size
	} else if rs.shunsLocked(from) {
		return errBanned
	}
	for _, e := range entries {
		// A banned key can go on signing entries at old heads. They are void, but would fill the roster.
		if info, known := before.Members[e.Signer]; known && info.Role == routes.None && before.Role(from) == routes.None && !before.Has(e.ID) {
			break
		}
		if err = rs.addLocked(room, e); err != nil {
			break
		}
	}
	if r := rs.rooms[room]; r != nil && r.size != size {
		rs.saveLocked(r.log.State())
	}
	return err
}

func (rs *rosters) addLocked(room roles.ID, e *roles.Entry) error {
	r := rs.rooms[room]
	switch {
	case r == nil && e.ID != room:
		return roles.Invalid.Errorf("a room's membership starts with the entry that creates it")
	case r != nil && r.log.Holds(e.ID):
		return nil
	case r != nil && r.size+len(e.Raw) > maxRosterSize, !rs.makeRoomLocked(room, len(e.Raw)):
		return errRostersFull
	}
	if r == nil {
		log, err := roles.NewLog(e)
		if err != nil {
			return err
		}
		r = &roster{log: log, used: time.Now()}
		rs.rooms[room] = r
	} else if err := r.log.AddWithoutKeepList(e); err != nil {
		return err
	}
	r.size, rs.size = r.size+len(e.Raw), rs.size+len(e.Raw)
	return nil
}

// makeRoomLocked forgets idle rooms until size more bytes of one fit. A room without bans loses
// nothing by that, since its next client brings its entries again.
func (rs *rosters) makeRoomLocked(room roles.ID, size int) bool {
	fits := func() bool {
		return rs.size+size <= maxRostersSize && (rs.rooms[room] != nil || len(rs.rooms) < maxRosters)
	}
	for id, r := range rs.rooms {
		if fits() {
			break
		}
		if id == room || time.Since(r.used) < rosterIdle || r.hasBans() {
			continue
		}
		delete(rs.rooms, id)
		rs.size -= r.size
		if rs.store != nil {
			if err := rs.store.Remove(id); err != nil {
				rs.log.Warn("an idle room's membership was not removed", "err", err)
			}
		}
	}
	return fits()
}

func (rs *rosters) saveLocked(members *roles.State) {
	if rs.store == nil {
		return
	}
	raws := make([][]byte, members.Len())
	for i := range raws {
		e, _ := members.Entry(i)
		raws[i] = e.Raw
	}
	if err := rs.store.Save(members.Room, raws); err != nil {
		rs.log.Warn("a room's membership was not saved, so after a restart its bans hold only once a member connects", "err", err)
	}
}

// lacks reports whether any of a room's heads is unknown here, and then what is known.
func (rs *rosters) lacks(room roles.ID, heads []roles.ID) (lacks bool, landmarks []roles.ID) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.rooms[room]
	for _, head := range heads {
		switch {
		case r == nil:
			return true, nil
		case !r.log.Holds(head):
			return true, r.log.State().Landmarks()
		}
	}
	return false, nil
}

// check returns nil if m may use the relay as a member of a room or, with the
// zero ID, as a holder of the relay's own pass.
func (rs *rosters) check(m roles.Member, room roles.ID) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch r := rs.rooms[room]; {
	case r != nil && r.log.State().Role(m) != routes.None:
		r.used = time.Now()
		return nil
	case rs.shunsLocked(m):
		return errBanned
	case room != roles.ID{}:
		return errNotMember
	}
	return nil
}

// shunsLocked reports whether m is banned from one room and a member of none. Even the relay's own pass
// is then of no use to it. A ban leaves a member its other rooms, or any room's mod could shut those out.
func (rs *rosters) shunsLocked(m roles.Member) (shuns bool) {
	for _, r := range rs.rooms {
		if r.log.State().Role(m) != routes.None {
			return false
		}
		shuns = shuns || r.bans(m)
	}
	return shuns
}
