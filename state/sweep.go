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

// sweeper is an update's part in the sweep.
type sweeper struct{ *Update }

func (u *Update) sweeper() sweeper { return sweeper{u} }

func (sw sweeper) start(flux bool) { sw.startAt(sweepSlots, flux) }

func (sw sweeper) startAt(stage sweepStage, flux bool) {
	s := &sw.reshape().Sweep
	s.Flux = s.Flux || flux
	switch {
	case s.Stage == 0 || s.Stage > sweepSlots || stage < s.Stage:
		s.Stage, s.From = stage, ""
	case s.Again == 0 || stage < s.Again: // starting over each time, it might never end
		s.Again = stage
	}
}

func (sw sweeper) slice() {
	s := sw.ground.Sweep
	if s != sw.base.ground.Sweep || sw.relaid() { // it reads the update's base, which lacks what the sweep is for
		return
	}
	sw.sweeping = s.Stage != sweepCommits
	defer func() { sw.sweeping = false }()
	var next string
	switch from := string(s.From); s.Stage {
	case sweepCommits:
		next = sw.scanSlice(tableCommits, from, sliceKeys, sw.mergeAgain)
	case sweepSlots:
		next = sw.tidySlots(from)
	case sweepKept:
		next = sw.scanSlice(tableCurrent, from, 16*sliceKeys, sw.releaseKept)
	case sweepPages:
		next = sw.dropPages(from)
	}
	s.Again, s.Flux = sw.ground.Sweep.Again, sw.ground.Sweep.Flux // the slice may itself have called for another
	if s.From = cbor.ByteString(next); next == "" {
		s.Stage++
	}
	if s.Stage > sweepSlots && s.Again != 0 {
		s.Stage, s.From, s.Again = s.Again, "", 0
	}
	s.Flux = s.Flux && s.Stage <= sweepSlots
	if s.Stage == sweepEnd || s.Stage == sweepKept && len(sw.ground.layers) == 0 {
		s = sweep{}
	}
	sw.reshape().Sweep = s
}

func (sw sweeper) mergeAgain(key, _ []byte) int {
	if !sw.holdsCommit(idAtEnd(key)) {
		return 1
	}
	h, err := sw.held(idAtEnd(key))
	if sw.fail(err); err != nil || sw.judge(h.Commit) != nil {
		return 1
	}
	before := map[place]Record{}
	for _, w := range h.body.Writes {
		before[h.body.placeOf(w)] = sw.record(h.body.placeOf(w))
	}
	sw.standing().reinstate(h, before)
	sw.reportSince(before)
	return sw.timed(len(h.body.Writes))
}

func (sw sweeper) tidySlots(from string) (next string) {
	const changeCost = 16 // as against passing a key that only a checkpoint has
	return sw.walkSlice(sw.base, route{from: from, erased: true}, changeCost*sliceKeys, func(p place, s *slot) int {
		if s.table == 0 {
			return 1
		}
		_, changed := sw.overlay[string(sw.log.space.scoped(s.table, p.mapID, p.key))]
		if s.asOf = sw.expiry.AsOf; changed || sw.ground.prefixes.byPosition != sw.base.ground.prefixes.byPosition {
			*s = sw.slot(p)
		}
		if !sw.tidy(p, s) {
			return sw.timed(2)
		}
		sw.putSlot(p, *s)
		return sw.timed(changeCost)
	})
}

// tidy reports whether the slot has to be stored again.
func (sw sweeper) tidy(p place, s *slot) bool {
	sw.losses().checkBeaten(p, s)
	final, before, floor := s.under().final, len(s.versions), s.floor
	s.versions = slices.DeleteFunc(s.versions, func(wv writerVersion) bool {
		if wv.beats(final) {
			return false
		}
		sw.current().dropRef(p.mapID, wv)
		return true
	})
	if len(s.versions) == 0 {
		s.winning = winning{}
	}
	if s.floor <= final.version {
		s.floor = 0
	}
	counter := s.inline != nil || s.spilled > 0
	sw.counters().recount(p, s)
	return counter || len(s.versions) != before || s.floor != floor || sw.tableFor(s) != s.table
}

func (sw sweeper) releaseKept(key, record []byte) int {
	const commitCost, writeCost = 16, 8
	scope, _ := splitScoped(key)
	id := idAtEnd(key)
	if refs, _ := binary.Uvarint(record); refs > 0 {
		return 1
	}
	if refs, current := sw.current().refCount(scope, id); !current || refs > 0 {
		return 1
	}
	h, err := sw.held(id)
	if sw.fail(err); err != nil {
		return 1
	}
	if !sw.current().pinned(h.Commit) {
		sw.current().drop(scope, id)
		sw.history().retire(scope, id)
	}
	return sw.timed(commitCost + writeCost*len(h.body.Writes))
}

// dropPages keeps what any checkpoint needs that no whole layer covers: it may be on its way here, or void only for now.
func (sw sweeper) dropPages(from string) (next string) {
	if c := sw.log.compaction; c != nil && c.stage > starting { // whose pages no manifest names yet. A sweep follows it
		return ""
	}
	needed, r := map[roles.ID]bool{}, sw.reader()
	entries := sw.judged.Uncovered(sw.ground.whole())
	for _, id := range sw.ground.whole() {
		entries = append(entries, sw.judged.Checkpoint(id))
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
	sw.fail(r.err)
	drop := func(key, record []byte) int {
		if !needed[idAtEnd(key)] && sw.get(key) != nil {
			sw.put(key, nil)
			sw.meta.Size -= recordCost(len(record))
		}
		return len(record) + 1024
	}
	const budget = 8 << 20
	if next = sw.scanSlice(tableRestated, from, budget, drop); next == "" {
		sw.scanSlice(tableManifests, "", Never, drop)
	}
	return next
}
