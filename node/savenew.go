package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/save"
)

// unfinishedNote marks a stored room that a save is being loaded into. Nothing
// else sees such a room, and one that a crash has left is erased at the next start.
const unfinishedNote = "unfinished"

// LoadAsNew makes a room, which this node owns, from a save or an export. If
// another member saved it, the keys that the table files under that member's id
// move to this node's id, except where this node has a key of its own in the
// save. Other members' keys stay under their ids, and are theirs if they join.
// A load that fails leaves no room.
func (n *Node) LoadAsNew(ctx context.Context, path string, opts LoadOptions) (*Room, LoadReport, error) {
	ctx, done, err := n.work(ctx)
	if err != nil {
		return nil, LoadReport{}, err
	}
	defer done()
	if err := cmp.Or(roles.CheckName(opts.Name), n.checkSpace()); err != nil {
		return nil, LoadReport{}, err
	}
	file, err := save.Open(ctx, path, n.folder.SavesDir(), opts.Progress)
	if err != nil {
		return nil, LoadReport{}, causeOr(ctx, err)
	}
	defer file.Close()
	members, err := n.newMembership(cmp.Or(strings.TrimSpace(opts.Name), n.freeName(file.Name)), file.Table)
	if err != nil {
		return nil, LoadReport{}, err
	}
	id := members.Room()
	if err := n.writeNote(id, unfinishedNote, true); err != nil {
		return nil, LoadReport{}, err
	}
	var r *Room
	b := &builder{node: n, file: file, progress: opts.Progress}
	if b.log, err = n.store.CreateLog(n.self, members); err == nil {
		err = b.fill(ctx)
	}
	if err == nil {
		r, err = n.finishRoom(id)
	}
	if err != nil {
		n.abandon(id)
		return nil, LoadReport{}, causeOr(ctx, err)
	}
	return r, b.report, nil
}

// freeName returns a name like the one given that none of the node's rooms has.
func (n *Node) freeName(name string) string {
	const longestStem = 120 // bytes, which leaves room for the number
	name = cmp.Or(strings.TrimSpace(name), "World")
	stem, rooms := strings.ToValidUTF8(name[:min(len(name), longestStem)], ""), n.Rooms()
	for i := 2; strings.EqualFold(name, homeName) || slices.ContainsFunc(rooms, func(r *Room) bool { return strings.EqualFold(r.Name(), name) }); i++ {
		name = fmt.Sprintf("%s %d", stem, i)
	}
	return name
}

func (n *Node) unfinished(id roles.ID) bool {
	note, _ := n.store.Note(id, unfinishedNote) // a store that cannot be read fails the next step anyway
	return note != nil
}

func (n *Node) finishRoom(id roles.ID) (*Room, error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	if err := n.checkSpace(); err != nil {
		return nil, err
	}
	if err := n.store.SetNote(id, unfinishedNote, nil); err != nil {
		return nil, err
	}
	r, err := n.openRoom(id, roomNotes{})
	if err == nil {
		n.remember(func(notes *nodeNotes) { notes.Last = id })
	}
	return r, err
}

func (n *Node) abandon(id roles.ID) {
	if err := n.erase(id); err != nil {
		n.log.Warn("a room that was not loaded takes up space until the next start", "err", err)
	}
}

// builder fills the log of a room that has not been started.
type builder struct {
	node     *Node
	log      *state.Log
	file     *save.File
	progress Progress
	report   LoadReport
}

func (b *builder) fill(ctx context.Context) error {
	b.report.MissingBlobs = int(b.file.Missing)
	members := b.log.Members()
	if err := copyBlobs(ctx, b.file, b.file.BlobIDs(), b.node.blobsOf(b.log), b.progress); err != nil {
		return err
	}
	owner := b.node.reowner(members.Table, b.file.Header)
	moved := false
	err := b.copy(ctx, func(v save.Value) (string, error) {
		if b.file.Hides(v) {
			b.report.Hidden++
			return "", nil
		}
		if owner.rename(v.Key) != v.Key {
			moved = true
			return "", nil
		}
		return v.Key, nil
	})
	if err != nil || !moved {
		return err
	}

	// The saver's keys go last, so that it is known where this node has its own.
	others := b.log.Snapshot()
	defer others.Release()
	return b.copy(ctx, func(v save.Value) (string, error) {
		renamed := owner.rename(v.Key)
		if renamed == v.Key || b.file.Hides(v) {
			return "", nil
		}
		own, _, err := others.Get(v.Map, renamed)
		if own.Value != nil {
			return v.Key, err
		}
		return renamed, err
	})
}

// copy writes each of the save's values under the key that keyOf gives it, unless that is "".
func (b *builder) copy(ctx context.Context, keyOf func(save.Value) (string, error)) error {
	out := lots[placedWrite]{
		apply: func(u *state.Update, w placedWrite) error {
			if !u.Members().Shows(w.mapID, w.Key) {
				return ErrInvalid.Errorf("the export has no routes, and the default table has no place for %q in the map %q; check the line's map, or add the routes", w.Key, w.mapID)
			}
			return w.apply(u)
		},
		update: func(apply func(*state.Update) error) (refusal error) {
			_, err := b.log.Update(b.node.now(), func(u *state.Update) { refusal = apply(u) })
			b.progress.Tell("keys", int64(b.report.Written), b.file.Values)
			return cmp.Or(refusal, err)
		},
	}
	for v, err := range b.file.All() {
		var key string
		if err = cmp.Or(err, ctx.Err()); err == nil {
			key, err = keyOf(v)
		}
		if err == nil && key != "" {
			b.report.Written++
			err = out.add(placedWrite{v.Map, state.Write{Key: key, Value: v.Value}}, len(key)+len(v.Value))
		}
		if err != nil {
			return err
		}
	}
	return out.flush()
}
