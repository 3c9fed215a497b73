package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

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
	return u.prefixer().erase(mapID, prefix, simulator, func(scope string) (Version, seen) {
		newest, past := u.prefixer().pastUnder(place{scope, prefix})
		return max(cmp.Or(minVersion, clock(u.now)), newest+1), past
	})
}

// prefixer is an update's rules for the erases of prefixes.
type prefixer struct{ *Update }

func (u *Update) prefixer() prefixer { return prefixer{u} }

// eraseAgain makes a void erase this member's own. That keeps its version, so it spares what has been written since.
func (px prefixer) eraseAgain(void Record) error {
	return px.erase(void.Map, void.Key, false, func(scope string) (Version, seen) {
		if scope != void.Map { // every such commit has a room-wide write, and this one is to erase nothing
			return 1, nil
		}
		return void.Version, seen(nil).withUnknown(void.Version)
	})
}

// erase asks stamp for the version and the version vector of the erase in each scope.
func (px prefixer) erase(mapID, prefix string, simulator bool, stamp func(scope string) (Version, seen)) error {
	if err := px.drafter().mergeHeads(); err != nil {
		return err
	}
	px.settle()
	members := px.Members()
	me := members.Members[px.Writer()]
	if err := members.GatePrefix(roles.Writer{ID: me.ID, Role: me.Role, Simulator: simulator}, prefix); err != nil {
		return err
	}
	if err := px.fits(1, func(int) (string, string, []byte) { return "", prefix, nil }); err != nil {
		return err
	}
	scopes := slices.Compact([]string{"", mapID})
	if err := px.quotas().checkOwn(slices.Repeat([]Write{{Key: prefix}}, len(scopes)), func(i int) place { return prefixPlace(place{scopes[i], prefix}) }); err != nil {
		return err
	}
	body := commitBody{Room: members.Room, Heads: members.Heads, Map: mapID}
	for _, scope := range scopes {
		version, past := stamp(scope)
		body.Writes = append(body.Writes, commitWrite{Key: prefix, InMap: scope != "", Version: version, Expires: wholePrefix, Seen: past})
	}
	c := sealCommit(px.signer(), body)
	px.store(held{c, px.now.UnixMilli()}, nil)
	px.outcome.Written = append(px.outcome.Written, c.raw)
	return nil
}

// pastUnder returns the version that an erase of a prefix must pass, and its version vector.
func (px prefixer) pastUnder(prefix place) (newest Version, past seen) {
	own := px.slot(prefixPlace(prefix))
	newest = own.newest()
	places, all := px.placesUnder(prefix)
	if !all { // too many to read, so it passes the newest write in the room
		newest = max(newest, px.meta.Newest)
		return newest, seen(nil).withUnknown(newest)
	}
	latest := map[roles.Member]Version{} // by as much of an id as a vector has
	for _, p := range places {
		s := px.slot(p)
		for m, theirs := range px.losses().seenIn(px.Writer(), p, &s, maxSeen).entries {
			latest[m] = max(latest[m], theirs.set)
		}
		_, parts := px.losses().parts(p, &s)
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
func (px prefixer) placesUnder(prefix place) (places []place, all bool) {
	if px.relaid() || px.outcome.Reload || slices.Contains(px.outcome.ReloadMaps, prefix.mapID) { // its base no longer tells
		return nil, false
	}
	start, base := prefix.position(), *px.base
	base.asOf = min(base.asOf, px.expiry.AsOf) // a clock that has been put back shows expired values again
	px.fail(base.walk(route{prefix: start}, func(p place, _ *slot) bool {
		places = append(places, p)
		return len(places) <= maxListed
	}))
	slots := string(px.log.space.at(tableSlots, start))
	for key, raw := range px.overlay {
		if raw != nil && strings.HasPrefix(key, slots) {
			places = append(places, placeAt(positionIn([]byte(key))))
		}
	}
	all = len(places) <= maxListed
	slices.SortFunc(places, comparePlaces)
	return slices.Compact(places), all
}

// follow brings the keys under a prefix in line with the slot of its erases, which is about to be stored.
func (px prefixer) follow(erases place, s *slot) {
	prefix, now := placeAt(erases.key), s.erased()
	now.newest.seen = slices.Clone(now.newest.seen)
	was := px.ground.prefixes.at(erases.key)
	if now.newest.writerVersion == was.newest.writerVersion {
		return
	}
	var places []place
	undone, all := was.newest.beats(now.newest.writerVersion), false
	if !undone {
		places, all = px.placesUnder(prefix)
		px.outcome.Prefixes = append(px.outcome.Prefixes, Record{Map: prefix.mapID, Key: prefix.key, Version: now.newest.version, Writer: now.newest.writer, Prefix: true})
	}
	if !all {
		px.reshape().prefixes.put(erases.key, now)
		px.reload(prefix.mapID)
		px.sweeper().start(undone)
		return
	}
	changes := make([]Change, len(places))
	for i, p := range places {
		changes[i].Before = px.record(p)
	}
	px.reshape().prefixes.put(erases.key, now)
	for i, p := range places {
		hidden := px.slot(p)
		changes[i].After = hidden.record(p.mapID, p.key)
		if changes[i].Before.Tag != changes[i].After.Tag {
			px.losses().checkBeaten(p, &hidden)
		}
		if hidden.table != 0 {
			px.putSlot(p, hidden)
		}
	}
	px.report(slices.DeleteFunc(changes, func(c Change) bool { return c.Before.Tag == c.After.Tag }))
}

// takePage adds those of a layer's page to the index. It reads no slot, so that it is quick however many a room has.
func (px prefixer) takePage(l *layer, page *checkpoint.Page, raw []byte) {
	for _, e := range page.Entries(raw, "") {
		position, restated := placeAt(e.Position).key, l.setIn(e)
		if was := px.ground.prefixes.at(position); restated.beats(was.final) {
			px.reshape().prefixes.put(position, erasedBy{better(was.newest, restated), restated.writerVersion})
		}
	}
}

// reread follows the loss of a layer.
func (px prefixer) reread() {
	for _, position := range px.ground.prefixes.positions() {
		s := px.slot(place{checkpoint.PrefixMap, position})
		s.seen = slices.Clone(s.seen)
		px.reshape().prefixes.put(position, s.erased())
	}
}
