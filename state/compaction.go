package state

import (
	"slices"
	"time"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// This file is the owner's chore of making a checkpoint. That restates the winners among the settled commits, and
// all that the checkpoints in use do. Each commit is settled or not as a whole, so the result has no batch in part.
// It reads the room slice by slice while writes go on: a commit that comes meanwhile is not settled, and one that turns void starts it again.

// Compaction says which commits are settled. Nobody can undo or void those afterwards. The zero value settles all.
type Compaction struct {
	// KeepRecent leaves alone the commits that this node has received within the age of its history.
	KeepRecent bool
	// OwnSince, if it is set, settles this member's own commits from that time on all the same.
	OwnSince time.Time
	// IfWasteful makes no checkpoint unless it would save members more than they would have to fetch.
	IfWasteful bool
}

// minSaving is the least that a compaction must save, in bytes, for the room to count as wasteful.
const minSaving = 256 << 10

var errInterrupted = roles.NotReady.Errorf("the compaction was cut short because the store could not be written, and nothing was lost; try again")

type compaction struct {
	Compaction
	cutoff int64           // in Unix milliseconds
	recent map[uint64]bool // the marks of the commits that are not settled
	trial  bool            // it only works out the sizes

	stage compactStage
	from  string

	builder *checkpoint.Builder
	final   prefixErases // those that it restates
	// The bytes of the settled commits, and of the pages that members do not have.
	settled, fresh int64
}

type compactStage uint8

const (
	surveying compactStage = iota // the commits, for the recent ones
	starting
	restatingPrefixes
	restatingKeys
)

// Compact starts a compaction, which Work carries out. It takes the place of one that is under way, unless that settles more.
func (u *Update) Compact(how Compaction) error {
	u.settle()
	if role := u.judged.Role(u.Self()); role != routes.Owner {
		return roles.Forbidden.Errorf("compacting the room needs the role owner, and yours is %s", role)
	}
	if err := u.writable(); err != nil {
		return err
	}
	if running := u.log.compaction; running != nil && how.KeepRecent && (how.IfWasteful || !running.KeepRecent) {
		return nil
	}
	c := &compaction{Compaction: how, recent: map[uint64]bool{}, trial: how.IfWasteful, stage: starting}
	if how.KeepRecent {
		c.stage, c.cutoff = surveying, u.now.Add(-u.log.retention().Age).UnixMilli()
		for _, h := range u.fresh {
			c.leaveAlone(h.id)
		}
	}
	u.log.compaction, u.log.gaveUp = c, nil
	return nil
}

// NoteClock takes the time on another member's clock. A checkpoint lets go of an expired value only if that agrees.
func (u *Update) NoteClock(theirs time.Time) {
	u.reshape().Agreed = min(theirs.UnixMicro(), u.now.UnixMicro(), u.expiry.AsOf)
}

// leaveAlone keeps a commit out of the compaction. c may be nil.
func (c *compaction) leaveAlone(id roles.ID) {
	if c != nil {
		c.recent[markOf(id)] = true
	}
}

// restart throws away what has been restated so far. c may be nil.
func (c *compaction) restart() {
	if c != nil && c.stage > starting {
		c.stage, c.from = starting, ""
	}
}

func (c *compaction) settles(wv writerVersion) bool { return !c.recent[markOf(wv.commit)] }

func (c *compaction) slice(u *Update) {
	const budget = 8 * sliceKeys
	if err := u.writable(); err != nil {
		u.log.compaction, u.log.gaveUp = nil, err
		return
	}
	restate := func(p place, s *slot) int {
		if p.isPrefix() != (c.stage == restatingPrefixes) {
			return 1
		}
		return u.timed(c.restate(u, p, s))
	}
	switch c.stage {
	case surveying:
		c.from = u.scanSlice(tableCommits, c.from, budget, func(key, record []byte) int { return u.timed(c.survey(u, key, record)) })
		if c.from == "" && c.IfWasteful && c.settled == 0 {
			u.log.compaction = nil
		}
	case starting: // in an update of its own, so that the next one's base has whatever called for it
		var last *checkpoint.Manifest
		if layers := u.ground.layers; len(layers) > 0 {
			last = layers[len(layers)-1].Manifest
		}
		c.builder, c.final, c.fresh = checkpoint.NewBuilder(last), prefixErases{}, 0
	case restatingPrefixes:
		c.from = u.walkSlice(u.base, route{prefix: prefixRoute.prefix, from: c.from, erased: true}, budget, restate)
		c.takePages(u)
	case restatingKeys:
		c.from = u.walkSlice(u.base, route{from: c.from, erased: true}, budget, restate)
		c.takePages(u)
	}
	switch {
	case c.from != "":
	case c.stage < restatingKeys:
		c.stage++
	default:
		u.log.gaveUp = c.finish(u)
	}
}

// survey returns what a commit has cost to look at.
func (c *compaction) survey(u *Update, key, record []byte) int {
	h, err := decodeHeld(idAtEnd(key), record)
	if u.fail(err); err != nil {
		return 1
	}
	own := u.IsLocal(h.body.Writer) && !c.OwnSince.IsZero() && h.received >= c.OwnSince.UnixMilli()
	if h.received >= c.cutoff && !own {
		c.leaveAlone(h.id)
	} else if _, current := u.current().refCount(h.scope(), h.id); current && !slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool { return w.winning().expires > u.ground.Agreed }) {
		c.settled += int64(len(h.raw))
	}
	return 2 + len(record)>>10
}

// restate gives the builder a key's settled writes, and returns what that has cost.
func (c *compaction) restate(u *Update, p place, s *slot) (cost int) {
	w := s.under().restated
	if at := slices.IndexFunc(s.versions, c.settles); at >= 0 && s.versions[at].beats(w.writerVersion) {
		settled := s.best()
		if at > 0 {
			settled, cost = set{s.versions[at], u.winningIn(s.versions[at].commit, p)}, 16
		}
		// A value with a lifetime stays in its commit until two clocks agree that it has expired, and this one has not been put back since.
		if settled.expires == 0 {
			w = settled
		} else if settled.expires <= min(u.ground.Agreed, u.expiry.AsOf) {
			w = set{writerVersion: writerVersion{version: settled.version, writer: settled.writer, restated: true}}
		}
	}
	if p.isPrefix() && w.version != 0 {
		c.final.put(p.key, erasedBy{final: w.writerVersion})
	}
	final := w.writerVersion
	if erased := c.final.over(p).final; erased.beats(final) {
		w, final = set{}, erased
	}
	e := checkpoint.Entry{Position: p.position(), Version: uint64(w.version), Writer: c.builder.Writer(w.writer), Value: w.value, Mark: w.mark()}
	for _, t := range c.settledTallies(u, p, s) {
		if cost++; !t.beatenBy(final) {
			e.AddTally(checkpoint.Tally{
				BaseWriter: c.builder.Writer(t.base.writer), BaseVersion: uint64(t.base.version), OnNothing: t.onNothing,
				Adder: c.builder.Writer(t.adder), Run: t.run, Version: uint64(t.version), Mark: markOf(t.commit), Total: t.total,
			})
		}
	}
	if e.Version != 0 || e.Live() {
		c.builder.Add(e)
	}
	return cost + 1 + len(w.value)>>8
}

// settledTallies has every total that is restated already, and as many more as a page has room for.
func (c *compaction) settledTallies(u *Update, p place, s *slot) []tally {
	if !s.isCounter() {
		return nil
	}
	r, restated := u.base.reader(), s.under().tallies
	stored := slices.DeleteFunc(r.storedTallies(p, s), func(t tally) bool { return !c.settles(t.writerVersion) })
	u.fail(r.err)
	all := newestTallies(slices.Clone(restated), stored)
	return all[:min(len(all), max(len(restated), checkpoint.MaxTallies))]
}

func (c *compaction) takePages(u *Update) {
	for _, page := range c.builder.Take() {
		if slices.ContainsFunc(u.ground.layers, func(l *layer) bool { return !l.Partial && l.Has(page.Page) }) {
			continue
		}
		if c.fresh += int64(len(page.Raw)); !c.trial {
			u.layers().storePage(page.ID, page.Raw)
		}
	}
}

// finish ends a pass over the keys: with another if that was a trial, or with the entry that puts the checkpoint in use.
func (c *compaction) finish(u *Update) error {
	u.log.compaction = nil
	built, err := c.builder.Finish()
	if err != nil {
		return err
	}
	c.takePages(u)
	saving, pages := c.settled-built.Size(), 0
	for _, l := range u.ground.layers {
		saving, pages = saving+l.Size(), pages+len(l.Live)+len(l.Tombstones)
	}
	switch {
	case c.fresh == 0 && len(u.ground.layers) <= 1 && pages == len(built.Live)+len(built.Tombstones): // it says nothing new
		return nil
	case c.trial && saving >= max(c.fresh, minSaving):
		c.trial, u.log.compaction = false, c
		c.restart()
		return nil
	case c.trial:
		return nil
	}
	return u.layers().signNew(built, u.ground.whole())
}
