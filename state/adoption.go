package state

import (
	"maps"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// This file takes a checkpoint from another member. Its pages are stored as they come, and read by nobody.
// Once all are here, one update puts the checkpoint in use, so no batch shows in part. A sweep then drops what it covers.
//
// A newcomer has nothing that could show in part, and uses each page as it comes.

// Delivery is a part of a checkpoint, as a pull has brought and checked it.
type Delivery struct {
	Checkpoint roles.ID
	Manifest   *checkpoint.Manifest
	Pages      []checkpoint.Built
	// First comes before any page, and Last after all of them.
	First, Last bool
	// Early, with First, has the checkpoint used at once, with whichever pages it has.
	Early bool
}

// Size returns the bytes that a delivery has to store.
func (d *Delivery) Size() (size int) {
	for _, page := range d.Pages {
		size += len(page.Raw)
	}
	return size
}

// offered returns the layers that other members should have. A partial one is left out
// once a whole one has followed it, which holds all that this node could read of it.
func (s *Snapshot) offered() (layers []*layer) {
	for i, l := range s.ground.layers {
		if !l.Partial || !slices.ContainsFunc(s.ground.layers[i:], func(later *layer) bool { return !later.Partial }) {
			layers = append(layers, l)
		}
	}
	return layers
}

// Checkpoints returns those that a member needs beside the current commits, to have all that this node has.
func (s *Snapshot) Checkpoints() (ids []roles.ID) {
	for _, l := range s.offered() {
		ids = append(ids, l.ID)
	}
	return ids
}

// Lacks reports whether a checkpoint counts, and this node has neither all of it nor one that replaces it.
func (s *Snapshot) Lacks(id roles.ID) bool { return s.ground.lacks(s.Members, id) }

func (g *ground) lacks(members *roles.State, id roles.ID) bool {
	e := members.Checkpoint(id)
	return e != nil && slices.Contains(members.Uncovered(g.whole()), e)
}

// Outdated reports whether the membership has a checkpoint that this node lacks.
func (s *Snapshot) Outdated() bool { return len(s.ground.lacking(s.Members)) > 0 }

func (g *ground) lacking(members *roles.State) []*roles.Entry {
	return slices.DeleteFunc(members.Uncovered(g.whole()), func(e *roles.Entry) bool { return members.Checkpoint(e.ID) == nil })
}

// Covered counts the checkpoints that this node has, or has a replacement of.
func (s *Snapshot) Covered() int {
	return s.Members.Checkpoints() - len(s.Members.Uncovered(s.ground.whole()))
}

// Sweeping reports whether some current commits are about to be dropped for a checkpoint.
func (s *Snapshot) Sweeping() bool { return s.ground.Sweep.Stage != 0 && len(s.ground.layers) > 0 }

// Doubtful reports whether a key that has been erased may show a value, until the rest of a checkpoint has arrived.
func (s *Snapshot) Doubtful() bool { return s.ground.Doubtful }

// RawPage returns a page of a checkpoint, a part of a manifest, or nil.
func (s *Snapshot) RawPage(id roles.ID) ([]byte, error) {
	raw, err := s.kv.Get(s.space.key(tableRestated, id[:]...))
	if raw == nil && err == nil {
		return s.kv.Get(s.space.key(tableManifests, id[:]...))
	}
	return raw, err
}

func (u *Update) holdsPage(page *checkpoint.Page) bool {
	return u.get(u.log.space.key(tableRestated, page.ID[:]...)) != nil
}

func (u *Update) storeOnce(table byte, id roles.ID, raw []byte) {
	if key := u.log.space.key(table, id[:]...); u.get(key) == nil {
		u.put(key, raw)
		u.meta.Size += recordCost(len(raw))
	}
}

func (u *Update) storePage(id roles.ID, raw []byte) { u.storeOnce(tableRestated, id, raw) }

func (u *Update) storeManifest(m *checkpoint.Manifest) {
	for _, part := range m.Parts {
		u.storeOnce(tableManifests, roles.Hash(part), part)
	}
}

// Deliver takes a part of a checkpoint. One that is void, or is not needed any more, is no error.
func (u *Update) Deliver(d Delivery) error {
	u.settle()
	if !u.ground.lacks(u.judged, d.Checkpoint) {
		return nil
	}
	if err := u.fitsCheckpoint(d.Manifest); err != nil {
		u.noteCheckpointGap(d, err)
		return err
	}
	if d.First {
		if Version(d.Manifest.Newest()) > horizon(u.now) {
			return errTooFarAhead
		}
		u.storeManifest(d.Manifest)
		if d.Early && u.ground.layer(d.Checkpoint) == nil {
			u.reshape().Doubtful = len(u.ground.layers) > 0 || u.mayHoldUpTo(Version(d.Manifest.Newest()))
			u.lay(newLayer(d.Checkpoint, d.Manifest, true))
			u.reload("") // it may have some of its pages already
		}
	}
	for _, page := range d.Pages {
		u.storePage(page.ID, page.Raw)
		if l := u.ground.layer(d.Checkpoint); l != nil {
			u.usePage(l, page)
		}
	}
	if d.Last && u.log.adoption == nil {
		u.log.adoption = newAdoption(d.Checkpoint, d.Manifest)
	}
	return nil
}

// mayHoldUpTo reports false if the log has few commits, and only later writes than a version. A first sync that was cut short can leave earlier ones.
func (u *Update) mayHoldUpTo(version Version) (may bool) {
	check := func(h held) {
		may = may || slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool { return w.Version <= version })
	}
	for _, h := range u.fresh {
		check(h)
	}
	rest := u.scanSlice(tableCommits, "", 4*sliceKeys, func(key, record []byte) int {
		h, err := decodeHeld(idAtEnd(key), record)
		if u.fail(err); err == nil {
			check(h)
		}
		return 1 + len(record)>>10
	})
	return may || rest != ""
}

// fitsCheckpoint lets a checkpoint take a room past its limit for a while, since it is what frees the space.
func (u *Update) fitsCheckpoint(m *checkpoint.Manifest) error {
	if limit := u.log.limit; limit.Bytes > 0 {
		if size := m.Size(); size > limit.Bytes || u.meta.Size > limit.ceiling()+size {
			return limit.full(max(size, u.meta.Size))
		}
	}
	return u.writable()
}

// usePage follows the arrival of a page of a partial layer.
func (u *Update) usePage(l *layer, page checkpoint.Built) {
	u.reshape().Epoch++
	switch {
	case page.Map() == checkpoint.PrefixMap:
		u.takePrefixErases(l, page.Page, page.Raw)
		u.reload("")
	case !page.Tombstones || u.erasesShown(page):
		u.reload(page.Map())
	}
}

// erasesShown reports whether a page of tombstones takes a value away, which a member that had been away will have brought.
func (u *Update) erasesShown(page checkpoint.Built) (erases bool) {
	check := func(p place, winner Version) {
		if !erases && winner <= Version(page.Newest) {
			e, found := page.Find(page.Raw, p.position())
			erases = found && Version(e.Version) >= winner
		}
	}
	shown := *u.base
	if g := *shown.ground; len(u.ground.layers) == 1 { // which has no value under its own tombstones, so only the stored slots need be read
		g.layers, shown.ground = nil, &g
	}
	u.fail(shown.walk(route{from: string(page.First)}, func(p place, s *slot) bool {
		check(p, s.winner().version)
		return !erases && p.position() < string(page.Last)
	}))
	for _, c := range slices.Concat(u.outcome.Changes...) {
		check(c.After.place(), 0)
	}
	return erases
}

// with returns the layers once one has been put in use, less those that it replaces.
func (g *ground) with(members *roles.State, added *layer) []*layer {
	layers := append(slices.DeleteFunc(slices.Clone(g.layers), func(l *layer) bool { return l.ID == added.ID }), added)
	if added.Partial {
		return layers
	}
	uncovered := members.Uncovered([]roles.ID{added.ID})
	return slices.DeleteFunc(layers, func(l *layer) bool {
		return l != added && !slices.ContainsFunc(uncovered, func(e *roles.Entry) bool { return e.ID == l.ID })
	})
}

// lay puts a layer in use. Its caller reports what that changes.
func (u *Update) lay(l *layer) {
	g := u.reshape()
	g.layers = g.with(u.judged, l)
	g.shelved = slices.DeleteFunc(g.shelved, func(id roles.ID) bool { return id == l.ID })
	u.relay()
	r := u.reader()
	for i := checkpoint.Seek(l.Live, prefixRoute.prefix); i < len(l.Live) && l.Live[i].Map() == checkpoint.PrefixMap; i++ {
		u.takePrefixErases(l, &l.Live[i], r.page(l, &l.Live[i]))
	}
	u.fail(r.err)
	if !l.Partial {
		u.startSweep(true)
	}
}

// relay follows a change to the list of layers.
func (u *Update) relay() {
	g := u.reshape()
	g.Epoch++
	g.Doubtful = g.Doubtful && slices.ContainsFunc(g.layers, (*layer).partial)
	for _, l := range g.layers {
		u.meta.Newest = max(u.meta.Newest, min(Version(l.Newest()), horizon(u.now)))
	}
	u.log.compaction.restart()
	if a := u.log.adoption; a != nil {
		a.tooMany = true // what it has compared is out of date
	}
}

// shelveVoid stops using the checkpoints that have turned void. The commits that they had covered come back from the history, or from other members.
func (u *Update) shelveVoid() {
	isVoid := func(l *layer) bool { return u.judged.Checkpoint(l.ID) == nil }
	if !slices.ContainsFunc(u.ground.layers, isVoid) {
		return
	}
	g := u.reshape()
	for _, l := range g.layers {
		if isVoid(l) && !l.Partial {
			g.shelved = append(g.shelved, l.ID)
		}
	}
	g.layers = slices.DeleteFunc(g.layers, isVoid)
	u.relay()
	u.rereadPrefixErases()
	u.reload("")
	u.startSweepAt(sweepCommits, true)
}

// unshelved returns a shelved checkpoint that counts again, or nil.
func (g *ground) unshelved(members *roles.State) *roles.Entry {
	for _, id := range g.shelved {
		if g.lacks(members, id) {
			return members.Checkpoint(id)
		}
	}
	return nil
}

func (u *Update) unshelve() {
	e, r := u.ground.unshelved(u.judged), u.reader()
	if m := r.manifest(e); m != nil {
		u.log.adoption = newAdoption(e.ID, m)
	} else {
		u.forgetShelved(e.ID)
	}
	u.fail(r.err)
}

func (u *Update) forgetShelved(id roles.ID) {
	if at := slices.Index(u.ground.shelved, id); at >= 0 {
		g := u.reshape()
		g.shelved = slices.Delete(g.shelved, at, at+1)
	}
}

// adoption is the chore that comes before a checkpoint is put in use. It makes sure of every page, and
// then finds the keys that will change, of which a member that has kept up has none.
type adoption struct {
	layer     *layer
	newest    Version
	unchecked []*checkpoint.Page
	from      string // the position up to which it has compared
	differing map[place]bool
	tooMany   bool
}

func newAdoption(id roles.ID, m *checkpoint.Manifest) *adoption {
	return &adoption{layer: newLayer(id, m, false), newest: Version(m.Newest()), unchecked: slices.Collect(m.Pages), differing: map[place]bool{}}
}

// note takes what an update has changed, which the checkpoint may change back. a may be nil.
func (a *adoption) note(out *Outcome) {
	if a == nil {
		return
	}
	a.tooMany = a.tooMany || out.Reload || len(out.ReloadMaps) > 0
	for _, changes := range out.Changes {
		for _, c := range changes {
			// What is later than all of the checkpoint stays, but for a counter, whose base it may beat.
			if _, integer := integerIn(c.After.Value); integer && c.After.Value != nil || c.After.Version <= a.newest {
				a.add(c.After.place())
			}
		}
	}
}

func (a *adoption) add(p place) {
	if a.tooMany = a.tooMany || len(a.differing) >= 4*maxListed; !a.tooMany {
		a.differing[p] = true
	}
}

func (u *Update) adoptSlice(a *adoption) {
	id := a.layer.ID
	if !u.ground.lacks(u.judged, id) {
		u.log.adoption = nil
		return
	}
	if len(a.unchecked) > 0 {
		pages := a.unchecked[:min(len(a.unchecked), sliceKeys)]
		a.unchecked = a.unchecked[len(pages):]
		if slices.ContainsFunc(pages, func(p *checkpoint.Page) bool { return !u.holdsPage(p) }) {
			u.log.adoption = nil
			u.forgetShelved(id)
		}
		return
	}
	// A partial layer has shown each page as it came.
	if shown := u.ground.layer(id) != nil; shown && len(u.ground.layers) == 1 {
		a.differing, a.tooMany = nil, false
	} else if a.tooMany = a.tooMany || shown; !a.tooMany && u.compareSlice(a) {
		return
	}
	u.adopt(a)
}

// compareSlice reports whether there is more to compare.
func (u *Update) compareSlice(a *adoption) (more bool) {
	next, g := *u.base, *u.base.ground
	g.layers, next.ground = g.with(u.judged, a.layer), &g
	if a.from == "" && !u.samePrefixErases(&next) {
		a.tooMany = true
		return false
	}
	tags := func(of *Snapshot) (map[place]Tag, string) {
		found := map[place]Tag{}
		return found, u.walkSlice(of, route{from: a.from, erased: true}, 8*sliceKeys, func(p place, s *slot) int {
			if tag := s.record(p.mapID, p.key).Tag; tag != 0 {
				found[p] = tag
			}
			return 1
		})
	}
	g.Epoch++ // so that counters are summed afresh
	before, end := tags(u.base)
	after, afterEnd := tags(&next)
	if end == "" || afterEnd != "" && afterEnd < end {
		end = afterEnd
	}
	for _, found := range [...]map[place]Tag{before, after} {
		for p := range found {
			if before[p] != after[p] && (end == "" || p.position() < end) {
				a.add(p)
			}
		}
	}
	a.from = end
	return end != "" && !a.tooMany
}

// samePrefixErases reports whether a snapshot with other layers has the erases of prefixes that the update's base has.
func (u *Update) samePrefixErases(next *Snapshot) bool {
	same := true
	u.fail(next.walk(prefixRoute, func(p place, s *slot) bool {
		same = s.winner().version == u.base.ground.prefixes.at(p.key).newest.version
		return same
	}))
	return same
}

func (u *Update) adopt(a *adoption) {
	u.log.adoption = nil
	if a.differing != nil {
		a.note(&u.outcome)
	}
	before := map[place]Record{}
	if a.tooMany {
		u.reload("")
	} else {
		for p := range maps.Keys(a.differing) {
			before[p] = u.record(p)
		}
	}
	u.lay(a.layer)
	u.reportSince(before)
	if u.ground.Spared {
		u.reshape().Spared = false
		u.rejudge(everyone)
	}
}

// reportSince reports, as one list, how some keys have changed from the values that they had.
func (u *Update) reportSince(before map[place]Record) {
	var changes []Change
	for _, p := range slices.SortedFunc(maps.Keys(before), comparePlaces) {
		if c := (Change{before[p], u.record(p)}); c.changed() && !p.isPrefix() {
			changes = append(changes, c)
		}
	}
	u.report(changes)
}
