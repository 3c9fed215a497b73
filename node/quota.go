package node

import (
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
)

// DiskUse returns the bytes that count against Options.RoomLimit: the room's
// commits, history, index and blobs, but not its saves. It is cheap.
func (r *Room) DiskUse() int64 { return r.durable.Size() + r.blobs.Used() }

// blobsOf returns a room's blobs, under one cap with its log.
func (n *Node) blobsOf(log *state.Log) *blob.Store {
	blobs := blob.NewStore(n.folder.BlobDir(log.Members().Room))
	blobs.Allow = log.FitsBlob
	log.SetLimit(state.Limit{Bytes: n.roomLimit, Blobs: blobs.Used})
	return blobs
}
