package state

import (
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/checkpoint"
)

// This file is the checkpoints that a log uses: which it has and lacks, and putting one in use or out of it.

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

// layering is an update's changes to the checkpoints.
type layering struct{ *Update }

func (u *Update) layers() layering { return layering{u} }

func (ly layering) holdsPage(page *checkpoint.Page) bool {
	return ly.get(ly.log.space.key(tableRestated, page.ID[:]...)) != nil
}

func (ly layering) storeOnce(table byte, id roles.ID, raw []byte) {
	if key := ly.log.space.key(table, id[:]...); ly.get(key) == nil {
		ly.put(key, raw)
		ly.meta.Size += recordCost(len(raw))
	}
}

func (ly layering) storePage(id roles.ID, raw []byte) { ly.storeOnce(tableRestated, id, raw) }

func (ly layering) storeManifest(m *checkpoint.Manifest) {
	for _, part := range m.Parts {
		ly.storeOnce(tableManifests, roles.Hash(part), part)
	}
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
func (ly layering) lay(l *layer) {
	g := ly.reshape()
	g.layers = g.with(ly.judged, l)
	g.shelved = slices.DeleteFunc(g.shelved, func(id roles.ID) bool { return id == l.ID })
	ly.relay()
	r := ly.reader()
	for i := checkpoint.Seek(l.Live, prefixRoute.prefix); i < len(l.Live) && l.Live[i].Map() == checkpoint.PrefixMap; i++ {
		ly.prefixer().takePage(l, &l.Live[i], r.page(l, &l.Live[i]))
	}
	ly.fail(r.err)
	if !l.Partial {
		ly.sweeper().start(true)
	}
}

// relay follows a change to the list of layers.
func (ly layering) relay() {
	g := ly.reshape()
	g.Epoch++
	g.Doubtful = g.Doubtful && slices.ContainsFunc(g.layers, (*layer).partial)
	for _, l := range g.layers {
		ly.meta.Newest = max(ly.meta.Newest, min(Version(l.Newest()), horizon(ly.now)))
	}
	ly.log.compaction.restart()
	if a := ly.log.adoption; a != nil {
		a.tooMany = true // what it has compared is out of date
	}
}

// shelveVoid stops using the checkpoints that have turned void. The commits that they had covered come back from the history, or from other members.
func (ly layering) shelveVoid() {
	isVoid := func(l *layer) bool { return ly.judged.Checkpoint(l.ID) == nil }
	if !slices.ContainsFunc(ly.ground.layers, isVoid) {
		return
	}
	g := ly.reshape()
	for _, l := range g.layers {
		if isVoid(l) && !l.Partial {
			g.shelved = append(g.shelved, l.ID)
		}
	}
	g.layers = slices.DeleteFunc(g.layers, isVoid)
	ly.relay()
	ly.prefixer().reread()
	ly.reload("")
	ly.sweeper().startAt(sweepCommits, true)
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

func (ly layering) unshelve() {
	e, r := ly.ground.unshelved(ly.judged), ly.reader()
	if m := r.manifest(e); m != nil {
		ly.log.adoption = newAdoption(e.ID, m)
	} else {
		ly.forgetShelved(e.ID)
	}
	ly.fail(r.err)
}

func (ly layering) forgetShelved(id roles.ID) {
	if at := slices.Index(ly.ground.shelved, id); at >= 0 {
		g := ly.reshape()
		g.shelved = slices.Delete(g.shelved, at, at+1)
	}
}

// orphan returns a checkpoint that turned void while it was in use here, if this member is the owner and none has replaced it.
// That is what a transfer from an outdated copy of the room does to the honest checkpoints since, whose commits are gone.
func (l *Log) orphan(g *ground, members *roles.State) *roles.Entry {
	if len(g.shelved) == 0 || members.Owner != l.self.Member() {
		return nil
	}
	for _, e := range members.Uncovered(g.whole()) {
		if slices.Contains(g.shelved, e.ID) && members.Checkpoint(e.ID) == nil {
			return e
		}
	}
	return nil
}

// signAgain makes such a checkpoint the owner's own. This node took it while its signer was the owner, so it is no backdated one.
func (ly layering) signAgain(e *roles.Entry) {
	r := ly.reader()
	if m := r.manifest(e); m != nil && ly.signNew(m, []roles.ID{e.ID}) == nil {
		ly.reload("")
	}
	ly.fail(r.err)
	ly.forgetShelved(e.ID)
}

func (ly layering) signNew(built *checkpoint.Manifest, replaces []roles.ID) error {
	m, err := checkpoint.ParseManifest(built.Parts) // as the members will
	if err == nil {
		err = ly.drafter().mergeHeads()
	}
	if err != nil {
		return err
	}
	change := roles.Change{Kind: roles.Checkpoint, Replaces: replaces}
	for _, part := range m.Parts {
		change.Parts = append(change.Parts, roles.Hash(part))
	}
	e, err := ly.sign(ly.log.self, ly.log.members.Heads(), change, roles.KeepList{})
	if err != nil {
		return err
	}
	ly.settle()
	ly.storeManifest(m)
	ly.lay(newLayer(e.ID, m, false))
	ly.rejudger().reviewSpared()
	return nil
}
