package state

import (
	"encoding/binary"
	"slices"

	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/roles"
)

// sweep is the chore that follows a change beneath the slots. It drops the writes that a checkpoint has made
// needless, and with them their commits, and moves each slot to the table that it belongs in. It changes no value,
// unless a checkpoint has turned void. The zero sweep is none.
type sweep struct {
	Stage sweepStage      `cbor:"1,keyasint,omitempty"`
	From  cbor.ByteString `cbor:"2,keyasint,omitempty"` // where the stage goes on
	// Flux is set until readers can rely on the tables again; see ground.inFlux.
	Flux bool `cbor:"3,keyasint,omitempty"`
	// Again is the stage at which another sweep is to start after this one, or 0.
	Again sweepStage `cbor:"4,keyasint,omitempty"`
}

type sweepStage uint8

const (
	sweepCommits sweepStage = iota + 1 // merges every commit again, once a checkpoint that had covered some is void
	sweepSlots
	sweepKept  // lets go of the commits that only a keep-list held
	sweepPages // deletes those of checkpoints that have been replaced
	sweepEnd
)

func (u *Update) startSweep(flux bool) { u.startSweepAt(sweepSlots, flux) }

func (u *Update) startSweepAt(stage sweepStage, flux bool) {
	s := &u.reshape().Sweep
	s.Flux = s.Flux || flux
	switch {
	case s.Stage == 0 || s.Stage > sweepSlots || stage < s.Stage:
		s.Stage, s.From = stage, ""
	case s.Again == 0 || stage < s.Again: // starting over each time, it might never end
		s.Again = stage
	}
}

func (u *Update) sweepSlice() {
	s := u.ground.Sweep
	if s != u.base.ground.Sweep || u.relaid() { // it reads the update's base, which lacks what the sweep is for
		return
	}
	u.sweeping = s.Stage != sweepCommits
	defer func() { u.sweeping = false }()
	var next string
	switch from := string(s.From); s.Stage {
	case sweepCommits:
		next = u.scanSlice(tableCommits, from, sliceKeys, u.mergeAgain)
	case sweepSlots:
		next = u.tidySlots(from)
	case sweepKept:
		next = u.scanSlice(tableCurrent, from, 16*sliceKeys, u.releaseKept)
	case sweepPages:
		next = u.dropPages(from)
	}
	s.Again, s.Flux = u.ground.Sweep.Again, u.ground.Sweep.Flux // the slice may itself have called for another
	if s.From = cbor.ByteString(next); next == "" {
		s.Stage++
	}
	if s.Stage > sweepSlots && s.Again != 0 {
		s.Stage, s.From, s.Again = s.Again, "", 0
	}
	s.Flux = s.Flux && s.Stage <= sweepSlots
	if s.Stage == sweepEnd || s.Stage == sweepKept && len(u.ground.layers) == 0 {
		s = sweep{}
	}
	u.reshape().Sweep = s
}

// scanSlice visits the records of a table in the update's base until they have used up a budget.
// visit returns what its record has cost. It returns where to go on, or "" at the end.
func (u *Update) scanSlice(table byte, from string, budget int, visit func(key, record []byte) int) (next string) {
	u.fail(u.base.kv.ScanBounded(u.log.space.key(table), u.log.space.at(table, from), func(key, record []byte) bool {
		if budget <= 0 {
			next = positionIn(key)
			return false
		}
		if record == nil {
			budget--
		} else {
			budget -= visit(key, record)
		}
		return true
	}))
	return next
}

// walkSlice is scanSlice for slots.
func (u *Update) walkSlice(of *Snapshot, rt route, budget int, visit func(place, *slot) int) (next string) {
	rt.sliced = true
	u.fail(of.walk(rt, func(p place, s *slot) bool {
		if budget <= 0 {
			next = p.position()
			return false
		}
		if s == nil {
			budget--
		} else {
			budget -= visit(p, s)
		}
		return true
	}))
	return next
}

func (u *Update) mergeAgain(key, _ []byte) int {
	if !u.holdsCommit(idAtEnd(key)) {
		return 1
	}
	h, err := u.held(idAtEnd(key))
	if u.fail(err); err != nil || u.judge(h.Commit) != nil {
		return 1
	}
	before := map[place]Record{}
	for _, w := range h.body.Writes {
		before[h.body.placeOf(w)] = u.record(h.body.placeOf(w))
	}
	u.reinstate(h, before)
	u.reportSince(before)
	return len(h.body.Writes)
}

func (u *Update) tidySlots(from string) (next string) {
	const changeCost = 16 // as against passing a key that only a checkpoint has
	return u.walkSlice(u.base, route{from: from, erased: true}, changeCost*sliceKeys, func(p place, s *slot) int {
		if s.table == 0 {
			return 1
		}
		_, changed := u.overlay[string(u.log.space.scoped(s.table, p.mapID, p.key))]
		if s.asOf = u.expiry.AsOf; changed || u.ground.prefixes.byPosition != u.base.ground.prefixes.byPosition {
			*s = u.slot(p)
		}
		if !u.tidy(p, s) {
			return 2
		}
		u.putSlot(p, *s)
		return changeCost
	})
}

// tidy reports whether the slot has to be stored again.
func (u *Update) tidy(p place, s *slot) bool {
	u.checkBeaten(p, s)
	final, before, floor := s.under().final, len(s.versions), s.floor
	s.versions = slices.DeleteFunc(s.versions, func(wv writerVersion) bool {
		if wv.beats(final) {
			return false
		}
		u.dropRef(p.mapID, wv)
		return true
	})
	if len(s.versions) == 0 {
		s.winning = winning{}
	}
	if s.floor <= final.version {
		s.floor = 0
	}
	counter := s.inline != nil || s.spilled > 0
	u.recount(p, s)
	return counter || len(s.versions) != before || s.floor != floor || u.tableFor(s) != s.table
}

func (u *Update) releaseKept(key, record []byte) int {
	const commitCost, writeCost = 16, 8
	scope, _ := splitScoped(key)
	id := idAtEnd(key)
	if refs, _ := binary.Uvarint(record); refs > 0 {
		return 1
	}
	if refs, current := u.refCount(scope, id); !current || refs > 0 {
		return 1
	}
	h, err := u.held(id)
	if u.fail(err); err != nil {
		return 1
	}
	if !u.pinned(h.Commit) {
		u.dropCurrent(scope, id)
		u.retire(scope, id)
	}
	return commitCost + writeCost*len(h.body.Writes)
}

// dropPages keeps what any checkpoint needs that no whole layer covers: it may be on its way here, or void only for now.
func (u *Update) dropPages(from string) (next string) {
	if c := u.log.compaction; c != nil && c.stage > starting { // whose pages no manifest names yet. A sweep follows it
		return ""
	}
	needed, r := map[roles.ID]bool{}, u.reader()
	entries := u.judged.Uncovered(u.ground.whole())
	for _, id := range u.ground.whole() {
		entries = append(entries, u.judged.Checkpoint(id))
	}
	for _, e := range entries {
		for _, id := range e.Parts {
			needed[id] = true
		}
		if m := r.manifest(e); m != nil {
			for page := range m.Pages {
				needed[page.ID] = true
			}
		}
	}
	u.fail(r.err)
	drop := func(key, record []byte) int {
		if !needed[idAtEnd(key)] && u.get(key) != nil {
			u.put(key, nil)
			u.meta.Size -= recordCost(len(record))
		}
		return len(record) + 1024
	}
	const budget = 8 << 20
	if next = u.scanSlice(tableRestated, from, budget, drop); next == "" {
		u.scanSlice(tableManifests, "", Never, drop)
	}
	return next
}
