package state

import (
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

// Deliver takes a part of a checkpoint. One that is void, or is not needed any more, is no error.
func (u *Update) Deliver(d Delivery) error {
	u.settle()
	if !u.ground.lacks(u.judged, d.Checkpoint) {
		return nil
	}
	if err := u.receiver().hasRoomFor(d.Manifest); err != nil {
		u.noteCheckpointGap(d, err)
		return err
	}
	if d.First {
		if Version(d.Manifest.Newest()) > horizon(u.now) {
			return errTooFarAhead
		}
		u.layers().storeManifest(d.Manifest)
		if d.Early && u.ground.layer(d.Checkpoint) == nil {
			u.reshape().Doubtful = len(u.ground.layers) > 0 || u.receiver().mayHoldUpTo(Version(d.Manifest.Newest()))
			u.layers().lay(newLayer(d.Checkpoint, d.Manifest, true))
			u.reload("") // it may have some of its pages already
		}
	}
	for _, page := range d.Pages {
		u.layers().storePage(page.ID, page.Raw)
		for _, l := range u.ground.layers { // checkpoints share pages, so it may fill a gap in another
			if l.Partial && l.Has(page.Page) {
				u.receiver().usePage(l, page)
			}
		}
	}
	if d.Last && u.log.adoption == nil {
		u.log.adoption = newAdoption(d.Checkpoint, d.Manifest)
	}
	return nil
}

// receiver is an update's rules for the parts of a checkpoint that arrive.
type receiver struct{ *Update }

func (u *Update) receiver() receiver { return receiver{u} }

// mayHoldUpTo reports false if the log has few commits, and only later writes than a version. A first sync that was cut short can leave earlier ones.
func (rc receiver) mayHoldUpTo(version Version) (may bool) {
	check := func(h held) {
		may = may || slices.ContainsFunc(h.body.Writes, func(w commitWrite) bool { return w.Version <= version })
	}
	for _, h := range rc.fresh {
		check(h)
	}
	rest := rc.scanSlice(tableCommits, "", 4*sliceKeys, func(key, record []byte) int {
		h, err := decodeHeld(idAtEnd(key), record)
		if rc.fail(err); err == nil {
			check(h)
		}
		return 1 + len(record)>>10
	})
	return may || rest != ""
}

// hasRoomFor lets a checkpoint take a room past its limit for a while, since it is what frees the space.
func (rc receiver) hasRoomFor(m *checkpoint.Manifest) error {
	if limit := rc.log.limit; limit.Bytes > 0 {
		if size := m.Size(); size > limit.Bytes || rc.meta.Size > limit.ceiling()+size {
			return limit.full(max(size, rc.meta.Size))
		}
	}
	return rc.writable()
}

// usePage follows the arrival of a page of a partial layer.
func (rc receiver) usePage(l *layer, page checkpoint.Built) {
	rc.reshape().Epoch++
	switch {
	case page.Map() == checkpoint.PrefixMap:
		rc.prefixer().takePage(l, page.Page, page.Raw)
		rc.reload("")
	case !page.Tombstones || rc.erasesShown(page):
		rc.reload(page.Map())
	}
}

// erasesShown reports whether a page of tombstones takes a value away, which a member that had been away will have brought.
func (rc receiver) erasesShown(page checkpoint.Built) (erases bool) {
	check := func(p place, winner Version) {
		if !erases && winner <= Version(page.Newest) {
			e, found := page.Find(page.Raw, p.position())
			erases = found && Version(e.Version) >= winner
		}
	}
	shown := *rc.base
	if g := *shown.ground; len(rc.ground.layers) == 1 { // which has no value under its own tombstones, so only the stored slots need be read
		g.layers, shown.ground = nil, &g
	}
	rc.fail(shown.walk(route{from: string(page.First)}, func(p place, s *slot) bool {
		check(p, s.winner().version)
		return !erases && p.position() < string(page.Last)
	}))
	for _, c := range slices.Concat(rc.outcome.Changes...) {
		check(c.After.place(), 0)
	}
	return erases
}
