package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/node/engine"
	"github.com/worldnode/worldnode/node/internal/archive"
	"github.com/worldnode/worldnode/node/internal/save"
	"github.com/worldnode/worldnode/roles"
)

// LoadAsNew makes a room, which this node owns, from a save or an export. If
// another member saved it, the keys that the table files under that member's id
// move to this node's id, except where this node has a key of its own in the
// save. Other members' keys, and sealed values, stay under their ids, and are theirs if they join.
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
	file, err := n.openSave(ctx, path, opts.Progress)
	if err != nil {
		return nil, LoadReport{}, err
	}
	defer file.Close()
	members, err := n.newMembership(cmp.Or(strings.TrimSpace(opts.Name), n.freeName(file.Name)), file.Table)
	if err != nil {
		return nil, LoadReport{}, err
	}
	id := members.Room()
	if err := n.writeMetadata(id, unfinishedName, true); err != nil {
		return nil, LoadReport{}, err
	}
	var r *Room
	var report archive.Report
	log, err := n.store.CreateLog(n.self, members)
	if err == nil {
		report, err = archive.Fill(ctx, n.archiveConfig(id, n.blobStore(log)), log, file, save.Progress(opts.Progress))
	}
	if err == nil {
		r, err = n.finishRoom(id)
	}
	if err != nil {
		n.abandon(id)
		return nil, LoadReport{}, causeOr(ctx, err)
	}
	return r, LoadReport(report), nil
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
	mark, _ := n.store.Metadata(id, unfinishedName) // a store that cannot be read fails the next step anyway
	return mark != nil
}

func (n *Node) finishRoom(id roles.ID) (*Room, error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	if err := n.checkSpace(); err != nil {
		return nil, err
	}
	if err := n.store.SetMetadata(id, unfinishedName, nil); err != nil {
		return nil, err
	}
	r, err := n.openRoomLocked(id, engine.Record{})
	if err == nil {
		n.rememberLocked(func(record *nodeRecord) { record.Last = id })
	}
	return r, err
}

func (n *Node) abandon(id roles.ID) {
	if err := n.erase(id); err != nil {
		n.log.Warn("a room that was not loaded takes up space until the next start", "err", err)
	}
}
