package state

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/internal/kv"
)

// rebuilder makes a store from the records that are left of another. It takes over
// the notes, entries, checkpoints and commits, judges the commits again, and makes every index anew.
type rebuilder struct {
	to     *Store
	report *Repair

	small    map[string][]byte // the vital records, and the marks on set-aside commits
	logs     map[keyspace]*Log
	restated bool // some room has a checkpoint

	log     *Log // that the waiting steps are for
	waiting []func(*Update)
	size    int
}

func (s *Store) rebuild(ctx context.Context, report *Repair) kv.Fill {
	return func(from kv.Source, to kv.DB) error {
		b := &rebuilder{to: storeOn(to, s.opts), report: report, small: map[string][]byte{}, logs: map[keyspace]*Log{}}
		err := from(func(key, value []byte) error {
			if _, table := splitKey(key); isVital(key) || table == tableAside || table == tableUntold {
				b.small[string(key)], b.restated = slices.Clone(value), b.restated || table == tableLayers
			}
			return ctx.Err()
		})
		if err == nil {
			err = b.createRooms(s.opts.Self)
		}
		// What is restated comes first, as the commits merge over it, and last what only shows which commits are lost.
		for _, tables := range [][]byte{{tableRestated}, {tableCommits}, {tableGraves, tableOverwritten, tableTallies, tableSlots, tableProgress}} {
			if err != nil || tables[0] == tableRestated && !b.restated {
				continue
			}
			err = from(func(key, value []byte) error {
				if _, table := splitKey(key); ctx.Err() != nil || !slices.Contains(tables, table) {
					return ctx.Err()
				}
				return b.take(key, value)
			})
			if err = cmp.Or(err, b.flush()); err == nil && tables[0] == tableRestated {
				err = b.restoreLayers()
			}
		}
		return err
	}
}

// restoreLayers puts the rooms' checkpoints back in use. One that has lost pages is partial, until a member has sent those.
func (b *rebuilder) restoreLayers() (err error) {
	for space, log := range b.logs {
		var record layersRecord
		if decodeRecord(b.small[string(space.key(tableLayers))], &record) != nil {
			continue
		}
		b.log = log
		for _, old := range record.Layers {
			b.waiting = append(b.waiting, func(u *Update) { b.restoreLayer(u, old.ID) })
		}
		err = cmp.Or(err, b.flush())
	}
	return err
}

func (b *rebuilder) restoreLayer(u *Update, id roles.ID) {
	old := reader{records: salvaged(b.small), space: u.log.space}
	m := old.manifest(u.Members().Checkpoint(id))
	if m == nil {
		b.report.Missing++
		return
	}
	lost := 0
	for page := range m.Pages {
		if !u.layers().holdsPage(page) {
			lost += int(page.Keys)
		}
	}
	b.report.Missing += lost
	u.layers().storeManifest(m)
	u.layers().lay(newLayer(id, m, lost > 0))
}

// salvaged is some records of a damaged store.
type salvaged map[string][]byte

func (s salvaged) Get(key []byte) ([]byte, error) { return s[string(key)], nil }

func (salvaged) Scan(_, _ []byte, _ func(_, _ []byte) bool) error { return errors.ErrUnsupported }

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

func (b *rebuilder) take(key, record []byte) error {
	space, table := splitKey(key)
	log := b.logs[space]
	if log == nil {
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
		case tableRestated:
			if roles.Hash(record) == idAtEnd(key) {
				u.layers().storePage(idAtEnd(key), record)
			}
		case tableProgress:
			var old progress
			if decodeRecord(record, &old) == nil {
				u.reshape().Shared, u.reshape().Agreed = old.Shared, old.Agreed
			}
		case tableOverwritten:
			u.put(key, record)
		case tableTallies:
			if p, old, err := decodeTally(key, record); err == nil {
				b.compareTally(u, p, old)
			}
		case tableSlots, tableGraves:
			if old, err := decodeSlot(record); err == nil {
				b.compareSlot(u, placeAt(positionIn(key)), old)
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
	u.standing().setFloors(h.Commit)
	if mark(tableAside) {
		mark(tableUntold)
	} else {
		u.history().retire(h.scope(), h.id)
	}
}

func (b *rebuilder) compareSlot(u *Update, p place, old slot) {
	switch old.added = [2]added{}; {
	case len(old.versions) == 0:
	case !p.isPrefix():
		b.compare(u, old.record(p.mapID, p.key))
	case old.versions[0].version > u.ground.prefixes.at(p.key).newest.version:
		b.report.Missing++
	}
	if old.inline != nil {
		b.compareTally(u, p, *old.inline)
	}
}

// compare takes a value from the old index. If its commit is lost, only its writer can sign it again.
func (b *rebuilder) compare(u *Update, old Record) {
	if s := u.slot(place{old.Map, old.Key}); old.Version <= s.top() {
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
	s := u.slot(p)
	if now := u.counters().tally(p, &s, old.tallyID); old.version <= now.version || s.outdates(old.base) {
		return
	}
	w := Write{Key: p.key, Add: &old.total, MinVersion: old.version}
	call := Call{Map: p.mapID, Writes: []Write{w}, Simulator: true}
	if old.adder != u.log.self.Member() || w.MinVersion > horizon(u.now) || !u.Members().Shows(p.mapID, p.key) || u.drafter().admit(&call) != nil {
		b.report.Missing++
		return
	}
	u.draft = &draft{signer: u.signer(), mapID: p.mapID, writes: []draftWrite{{w, ownAdd{id: old.tallyID, total: old.total}}}}
	u.seal()
	b.report.Rewritten++
}
