package engine

import (
	"github.com/fxamacker/cbor/v2"

	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/node/engine/presence"
	"github.com/worldnode/worldnode/state"
)

// RecordName is the name of a Record among its room's metadata.
const RecordName = "room"

// Record is what a node stores of its own place in a room. A room with none has the zero Record.
type Record struct {
	Joining bool `cbor:"1,keyasint,omitempty"` // the first sync is not over
	Left    bool `cbor:"2,keyasint,omitempty"`
	Banned  bool `cbor:"3,keyasint,omitempty"` // as in presence.Presence

	Gaps *presence.Gaps `cbor:"4,keyasint,omitempty"`
}

// recordKeeper changes the stored Record through the commit queue, so that changes keep their order, and take effect only once they are on disk.
type recordKeeper struct {
	commits *commitq.Queue
	editing int // the jobs that are not done
}

func (k *recordKeeper) edit(edit func(*Record), done func(error)) {
	k.editing++
	k.commits.Add(&commitq.Job{
		Apply: func(u *state.Update) error {
			var record Record
			if raw := u.Metadata(RecordName); raw != nil {
				if err := cbor.Unmarshal(raw, &record); err != nil {
					return err
				}
			}
			edit(&record)
			raw, err := cbor.Marshal(record)
			if err == nil {
				u.SetMetadata(RecordName, raw)
			}
			return err
		},
		Done: func(err error) {
			k.editing--
			done(err)
		},
	})
}

// MarkLeft stores that this node has left the room, so that its next start does not open it.
func (e *Engine) MarkLeft(done func(error)) { e.record.edit(func(r *Record) { r.Left = true }, done) }
