package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/worldnode/worldnode/node/internal/folder"
	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

// maxProblems bounds the problems that a Verification lists.
const maxProblems = 1000

// Check returns nil if the store is sound and takes writes, and otherwise why
// not: ErrDiskFull, or ErrNotReady while damage is being repaired. It is cheap.
func (n *Node) Check() error {
	if err := n.store.Writable(); err != nil || !n.repairer.underWay.Load() {
		return err
	}
	return ErrNotReady.Errorf("this node's store is being repaired; try again")
}

// Verification is what a check of a data folder has found.
type Verification struct {
	// Rooms is empty if the store is damaged, since it is then not read.
	Rooms []VerifiedRoom
	// Problems is the damage that is still there, and Mended what this check has put right: a sentence each, up to 1,000.
	Problems, Mended []string
	// Repairs holds the latest rebuildings of the store since the node started.
	Repairs []Repair
}

// Repair says what became of a damaged store.
type Repair = state.Repair

// VerifiedRoom counts what is sound of a room.
type VerifiedRoom struct {
	ID, Name             string
	Commits, Keys, Blobs int // with the history, and with erased keys
}

// VerifyOptions says how to verify a node.
type VerifyOptions struct {
	Repair bool // move damaged blobs aside, and fetch them again
}

// Verify reads all that the node has stored. A damaged store is rebuilt, as it is
// whenever it is found.
func (n *Node) Verify(ctx context.Context, opts VerifyOptions) (v Verification, err error) {
	ctx, done, err := n.work(ctx)
	if err != nil {
		return v, err
	}
	defer done()
	rooms, spare, err := n.store.Verify(ctx)
	if state.Problems(err) != nil {
		if err = n.repairer.repair(); err == nil {
			rooms, spare, err = n.store.Verify(ctx)
		}
	}
	v.Mended, v.Repairs = spare, n.store.Repairs()
	if err == nil {
		err = v.addRooms(ctx, rooms, opts.Repair, func(id roles.ID) *blob.Store {
			if r := n.held(id); r != nil {
				return r.blobs.Store
			}
			return blob.NewStore(n.folder.BlobDir(id))
		})
	}
	return v, causeOr(ctx, err)
}

// VerifyFolderOptions says how to verify a folder.
type VerifyFolderOptions struct {
	Logger *slog.Logger // nil discards
}

// VerifyFolder is Verify for a folder that no node has open, and repairs nothing.
// It fails with ErrFolderInUse if one has.
func VerifyFolder(ctx context.Context, dir string, opts VerifyFolderOptions) (v Verification, err error) {
	f, err := folder.Look(dir)
	if err != nil {
		return v, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	var rooms []state.Verified
	store, err := state.OpenStore(f.StoreDir(), state.StoreOptions{Self: f.Identity, Log: orDiscard(opts.Logger), ReadOnly: true})
	if err == nil {
		rooms, v.Problems, err = store.Verify(ctx)
		err = errors.Join(err, store.Close())
	}
	if problems := state.Problems(err); problems != nil {
		for _, problem := range problems[:min(len(problems), maxProblems)] {
			v.Problems = append(v.Problems, "the store: "+problem)
		}
		return v, nil
	}
	if err == nil {
		err = v.addRooms(ctx, rooms, false, func(id roles.ID) *blob.Store { return blob.NewStore(f.BlobDir(id)) })
	}
	return v, err
}

func (v *Verification) addRooms(ctx context.Context, rooms []state.Verified, repair bool, blobsOf func(roles.ID) *blob.Store) error {
	for _, room := range rooms {
		blobs := blobsOf(room.Room)
		sound, damaged, moved, err := blobs.Verify(ctx, repair)
		if err != nil {
			return err
		}
		v.Rooms = append(v.Rooms, VerifiedRoom{room.Room.String(), room.Name, room.Commits, room.Keys, sound})
		list := func(to *[]string, ids []blob.ID, what string) {
			for _, id := range ids[:max(0, min(len(ids), maxProblems-len(*to)))] {
				*to = append(*to, fmt.Sprintf("the blob %s of the room %q %s", id, room.Name, what))
			}
		}
		list(&v.Problems, damaged, "is damaged")
		list(&v.Mended, moved, "was damaged; it is moved aside, to be fetched from a member")
	}
	return nil
}
