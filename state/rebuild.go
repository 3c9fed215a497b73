package state

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// rebuilder makes a store from the records that are left of another. It takes over
// the notes, entries and commits, judges the commits again, and makes every index anew.
type rebuilder struct {
	to     *Store
	report *Repair

	small map[string][]byte // the vital records, and the marks on set-aside commits
	logs  map[keyspace]*Log

	log     *Log // that the waiting steps are for
	waiting []func(*Update)
	size    int
}

func (s *Store) rebuild(ctx context.Context, report *Repair) kv.Fill {
	return func(from kv.Source, to kv.DB) error {
		b := &rebuilder{to: storeOn(to, s.opts), report: report, small: map[string][]byte{}, logs: map[keyspace]*Log{}}
		err := from(func(key, value []byte) error {
			if _, table := splitKey(key); isVital(key) || table == tableAside || table == tableUntold {
				b.small[string(key)] = slices.Clone(value)
			}
			return ctx.Err()
		})
		if err == nil {
			err = b.createRooms(s.opts.Self)
		}
		if err == nil {
			err = from(func(key, value []byte) error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return b.take(key, value)
			})
		}
		if err != nil {
			return err
		}
		return b.flush()
	}
}

// createRooms gives each room the number that it had. It goes by the entries, so a room outlives its line in the directory.
func (b *rebuilder) createRooms(self *roles.Identity) error {
	keys := slices.Sorted(maps.Keys(b.small))
	memberships := map[keyspace]*roles.Log{}
	for _, key := range keys {
		if space, table := splitKey([]byte(key)); table == tableEntries {
			page := func(id roles.ID) ([]byte, error) { return b.small[string(space.key(tablePages, id[:]...))], nil }
			// An entry that follows a lost one is left out, and comes from a member as that does.
			if members, err := restoreEntry(memberships[space], b.small[key], page); err == nil {
				memberships[space] = members
			}
		}
	}
	saved := map[roles.ID]bool{{}: true} // the zero ID has the node's own notes
	for space, members := range memberships {
		number, listed := space[1:], b.small[string(directoryKey(members.Room()))]
		if saved[members.Room()] || b.small[string(trashKey(number))] != nil || listed != nil && !bytes.Equal(listed, number) {
			continue
		}
		log, err := b.to.createLog(self, members, number)
		if err != nil {
			return err
		}
		b.logs[space], saved[members.Room()] = log, true
	}
	var notes []kv.Op
	for _, key := range keys {
		var room roles.ID
		copy(room[:], key[1:])
		switch {
		case key[0] == tableMetadata && saved[room]:
			notes = append(notes, kv.Op{Key: []byte(key), Value: b.small[key]})
		case key[0] == tableDirectory && !saved[room]:
			b.report.LostRooms++
		}
	}
	return b.to.write(notes...)
}

// take is given the records in order, so a room's commits come before its slots.
func (b *rebuilder) take(key, record []byte) error {
	space, table := splitKey(key)
	log := b.logs[space]
	if log == nil || table != tableCommits && table != tableSlots && table != tableTallies && table != tableOverwritten {
		return nil
	}
	if log != b.log || b.size >= 256<<10 {
		if err := b.flush(); err != nil {
			return err
		}
	}
	b.log, b.size = log, b.size+len(key)+len(record)
	key, record = slices.Clone(key), slices.Clone(record)
	b.waiting = append(b.waiting, func(u *Update) {
		switch table {
		case tableCommits:
			if h, err := decodeHeld(idAtEnd(key), record); err == nil && roles.Hash(h.raw) == h.id && h.body.Room == log.saved.Room {
				b.restore(u, h)
			}
		case tableOverwritten:
			u.put(key, record)
		case tableTallies:
			if p, old, err := decodeTally(key, record); err == nil {
				b.compareTally(u, p, old)
			}
		case tableSlots:
			if old, err := decodeSlot(record, 0); err == nil && len(old.versions) > 0 {
				old.added = [2]added{}
				b.compare(u, old.record(splitScoped(key)))
			}
		}
	})
	return nil
}

func (b *rebuilder) flush() error {
	if len(b.waiting) == 0 {
		return nil
	}
	_, err := b.log.Update(b.to.opts.Now(), func(u *Update) {
		u.restoring = true
		for _, step := range b.waiting {
			step(u)
		}
	})
	b.waiting, b.size = nil, 0
	return err
}

func (b *rebuilder) restore(u *Update, h held) {
	b.report.Commits++
	if u.judge(h.Commit) == nil {
		u.store(h, nil)
		return
	}
	mark := func(table byte) bool {
		key := u.log.space.key(table, h.id[:]...)
		marked := b.small[string(key)] != nil
		if marked {
			u.put(key, present)
		}
		return marked
	}
	u.put(u.log.space.key(tableCommits, h.id[:]...), h.encode())
	u.meta.Size += h.cost()
	u.setFloors(h.Commit)
	if mark(tableAside) {
		mark(tableUntold)
	} else {
		u.retire(h.scope(), h.id)
	}
}

// compare takes a value from the old index. If its commit is lost, only its writer can sign it again.
func (b *rebuilder) compare(u *Update, old Record) {
	if s := u.slot(old.Map, old.Key); old.Version <= s.top() {
		return
	}
	write := Call{Map: old.Map, Writes: []Write{{Key: old.Key, Value: old.Value, Expires: old.Expires, MinVersion: old.Version}}, Simulator: true}
	if old.Writer == u.log.self.Member() && old.Version <= horizon(u.now) && u.Members().Shows(old.Map, old.Key) && u.Write(write) == nil {
		b.report.Rewritten++
	} else {
		b.report.Missing++
	}
}

// compareTally is compare for a tally.
func (b *rebuilder) compareTally(u *Update, p place, old tally) {
	u.seal()
	s := u.slot(p.mapID, p.key)
	if now, _ := u.tally(p, old.tallyID); old.version <= now.version || s.outdates(old.base) {
		return
	}
	w := Write{Key: p.key, Add: &old.total, MinVersion: old.version}
	call := Call{Map: p.mapID, Writes: []Write{w}, Simulator: true}
	if old.adder != u.log.self.Member() || w.MinVersion > horizon(u.now) || !u.Members().Shows(p.mapID, p.key) || u.admit(&call) != nil {
		b.report.Missing++
		return
	}
	u.draft = &draft{mapID: p.mapID, writes: []draftWrite{{w, ownAdd{id: old.tallyID, total: old.total}}}}
	u.seal()
	b.report.Rewritten++
}
