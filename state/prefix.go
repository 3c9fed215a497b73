package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/btree"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// An erase of a prefix is a range tombstone: one write that beats every older one under it. It has a slot as a key has,
// in a map of its own, so it merges, turns void and is restated as any erase is. The slots beneath it keep their writes, in case
// it does turn void, and only read as erased. So it takes effect at once, however many keys it covers.

// prefixPlace returns the place of the erases of a prefix in a map.
func prefixPlace(prefix place) place { return place{checkpoint.PrefixMap, prefix.position()} }

func (p place) isPrefix() bool { return p.mapID == checkpoint.PrefixMap }

// ErasesPrefix reports whether the commit is the erase of a prefix. It then has no other write.
func (c *Commit) ErasesPrefix() bool {
	return len(c.body.Writes) > 0 && c.body.Writes[0].erasesPrefix()
}

func (c *Commit) checkPrefixErase() error {
	writes := c.body.Writes
	if len(writes) > 2 || writes[0].InMap || len(writes) == 2 && (!writes[1].InMap || writes[1].Key != writes[0].Key) {
		return roles.Invalid.Errorf("a commit erases one prefix: room-wide, and then perhaps in its map")
	}
	return roles.CheckKey(writes[0].Key)
}

// ErasePrefix erases every key that starts with a prefix, as someone in a map sees them. minVersion is as in Write.
func (u *Update) ErasePrefix(mapID, prefix string, simulator bool, minVersion Version) error {
	return u.erasePrefix(mapID, prefix, simulator, func(scope string) (Version, seen) {
		newest, past := u.pastUnder(place{scope, prefix})
		return max(cmp.Or(minVersion, clock(u.now)), newest+1), past
	})
}

// erasePrefixAgain makes a void erase this member's own. That keeps its version, so it spares what has been written since.
func (u *Update) erasePrefixAgain(void Record) error {
	return u.erasePrefix(void.Map, void.Key, false, func(scope string) (Version, seen) {
		if scope != void.Map { // every such commit has a room-wide write, and this one is to erase nothing
			return 1, nil
		}
		return void.Version, seen(nil).withUnknown(void.Version)
	})
}

// erasePrefix asks stamp for the version and the version vector of the erase in each scope.
func (u *Update) erasePrefix(mapID, prefix string, simulator bool, stamp func(scope string) (Version, seen)) error {
	if err := u.mergeHeads(); err != nil {
		return err
	}
	u.settle()
	members := u.Members()
	me := members.Members[u.Self()]
	if err := members.GatePrefix(roles.Writer{ID: me.ID, Role: me.Role, Simulator: simulator}, prefix); err != nil {
		return err
	}
	if err := u.fits(1, func(int) (string, string, []byte) { return "", prefix, nil }); err != nil {
		return err
	}
	scopes := slices.Compact([]string{"", mapID})
	if err := u.checkOwnQuota(slices.Repeat([]Write{{Key: prefix}}, len(scopes)), func(i int) place { return prefixPlace(place{scopes[i], prefix}) }); err != nil {
		return err
	}
	body := commitBody{Room: members.Room, Heads: members.Heads, Map: mapID}
	for _, scope := range scopes {
		version, past := stamp(scope)
		body.Writes = append(body.Writes, commitWrite{Key: prefix, InMap: scope != "", Version: version, Expires: wholePrefix, Seen: past})
	}
	c := sealCommit(u.log.self, body)
	u.store(held{c, u.now.UnixMilli()}, nil)
	u.outcome.Written = append(u.outcome.Written, c.raw)
	return nil
}

// pastUnder returns the version that an erase of a prefix must pass, and its version vector.
func (u *Update) pastUnder(prefix place) (newest Version, past seen) {
	own := u.slot(prefixPlace(prefix))
	newest = own.newest()
	places, all := u.placesUnder(prefix)
	if !all { // too many to read, so it passes the newest write in the room
		newest = max(newest, u.meta.Newest)
		return newest, seen(nil).withUnknown(newest)
	}
	latest := map[roles.Member]Version{} // by as much of an id as a vector has
	for _, p := range places {
		s := u.slot(p)
		for m, theirs := range u.seenIn(p, &s, maxSeen).entries {
			latest[m] = max(latest[m], theirs.set)
		}
		_, parts := u.parts(p, &s)
		for m, theirs := range parts {
			latest[shortID(m[:])] = max(latest[shortID(m[:])], theirs.newest)
		}
		newest = max(newest, s.newest())
	}
	for _, m := range slices.SortedFunc(maps.Keys(latest), roles.Member.Compare) {
		if len(past) < maxSeen {
			past = past.with(m, part{set: latest[m] + 1})
		}
	}
	return newest, past
}

// placesUnder returns the keys under a prefix that may have a value, unless there are over maxListed.
func (u *Update) placesUnder(prefix place) (places []place, all bool) {
	if u.relaid() || u.outcome.Reload || slices.Contains(u.outcome.ReloadMaps, prefix.mapID) { // its base no longer tells
		return nil, false
	}
	start := prefix.position()
	u.fail(u.base.walk(route{prefix: start}, func(p place, _ *slot) bool {
		places = append(places, p)
		return len(places) <= maxListed
	}))
	slots := string(u.log.space.at(tableSlots, start))
	for key, raw := range u.overlay {
		if raw != nil && strings.HasPrefix(key, slots) {
			places = append(places, placeAt(positionIn([]byte(key))))
		}
	}
	all = len(places) <= maxListed
	slices.SortFunc(places, comparePlaces)
	return slices.Compact(places), all
}

// followPrefix brings the keys under a prefix in line with the slot of its erases, which is about to be stored.
func (u *Update) followPrefix(erases place, s *slot) {
	prefix, now := placeAt(erases.key), s.erased()
	now.newest.seen = slices.Clone(now.newest.seen)
	was := u.ground.prefixes.at(erases.key)
	if now.newest.writerVersion == was.newest.writerVersion {
		return
	}
	var places []place
	undone, all := was.newest.beats(now.newest.writerVersion), false
	if !undone {
		places, all = u.placesUnder(prefix)
		u.outcome.Prefixes = append(u.outcome.Prefixes, Record{Map: prefix.mapID, Key: prefix.key, Version: now.newest.version, Writer: now.newest.writer, Prefix: true})
	}
	if !all {
		u.reshape().prefixes.put(erases.key, now)
		u.reload(prefix.mapID)
		u.startSweep(undone)
		return
	}
	changes := make([]Change, len(places))
	for i, p := range places {
		changes[i].Before = u.record(p)
	}
	u.reshape().prefixes.put(erases.key, now)
	for i, p := range places {
		hidden := u.slot(p)
		changes[i].After = hidden.record(p.mapID, p.key)
		if changes[i].Before.Tag != changes[i].After.Tag {
			u.checkBeaten(p, &hidden)
		}
		if hidden.table != 0 {
			u.putSlot(p, hidden)
		}
	}
	u.report(slices.DeleteFunc(changes, func(c Change) bool { return c.Before.Tag == c.After.Tag }))
}

// erasedBy is the erases of a prefix, or of all the prefixes of a key.
type erasedBy struct {
	newest set
	final  writerVersion // the newest that a checkpoint restates
}

func (s *slot) erased() erasedBy { return erasedBy{s.winner(), s.under().final} }

// prefixErases is an index, in memory, of the slots that prefixes have. The zero value is empty.
type prefixErases struct {
	byPosition *btree.Map[string, erasedBy]
	lengths    []int // of those positions, ascending
	shared     bool  // with another ground, so it is copied before it changes
}

func (x *prefixErases) at(position string) (e erasedBy) {
	if x.byPosition != nil {
		e, _ = x.byPosition.Get(position)
	}
	return e
}

func (x *prefixErases) positions() []string {
	if x.byPosition == nil {
		return nil
	}
	return x.byPosition.Keys()
}

func (x *prefixErases) put(position string, e erasedBy) {
	if x.byPosition == nil {
		x.byPosition = new(btree.Map[string, erasedBy])
	} else if x.shared {
		x.byPosition, x.lengths = x.byPosition.Copy(), slices.Clone(x.lengths)
	}
	x.shared = false
	x.byPosition.Set(position, e)
	if at, known := slices.BinarySearch(x.lengths, len(position)); !known {
		x.lengths = slices.Insert(x.lengths, at, len(position))
	}
}

// over returns the erases that cover a key.
func (x *prefixErases) over(p place) (all erasedBy) {
	if len(x.lengths) == 0 {
		return all
	}
	position := p.position()
	for _, n := range x.lengths {
		if n > len(position) {
			break
		}
		if e, found := x.byPosition.Get(position[:n]); found {
			if all.newest = better(all.newest, e.newest); e.final.beats(all.final) {
				all.final = e.final
			}
		}
	}
	return all
}

// hide reports whether one erase beats everything in a page.
func (x *prefixErases) hide(page *checkpoint.Page) bool {
	shared := 0
	for shared < min(len(page.First), len(page.Last)) && page.First[shared] == page.Last[shared] {
		shared++
	}
	return uint64(x.over(placeAt(string(page.First[:shared]))).newest.version) > page.Newest
}

var prefixRoute = route{prefix: checkpoint.Position(checkpoint.PrefixMap, ""), erased: true}

func (s *Snapshot) readPrefixErases() (x prefixErases, err error) {
	err = s.walk(prefixRoute, func(p place, sl *slot) bool {
		sl.seen = slices.Clone(sl.seen)
		x.put(p.key, sl.erased())
		return true
	})
	return x, err
}

// takePrefixErases adds those of a layer's page to the index. It reads no slot, so that it is quick however many a room has.
func (u *Update) takePrefixErases(l *layer, page *checkpoint.Page, raw []byte) {
	for _, e := range page.Entries(raw, "") {
		position, restated := placeAt(e.Position).key, l.setIn(e)
		if was := u.ground.prefixes.at(position); restated.beats(was.final) {
			u.reshape().prefixes.put(position, erasedBy{better(was.newest, restated), restated.writerVersion})
		}
	}
}

// rereadPrefixErases follows the loss of a layer.
func (u *Update) rereadPrefixErases() {
	for _, position := range u.ground.prefixes.positions() {
		s := u.slot(place{checkpoint.PrefixMap, position})
		s.seen = slices.Clone(s.seen)
		u.reshape().prefixes.put(position, s.erased())
	}
}
