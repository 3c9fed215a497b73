package keyspace

import (
	"github.com/worldnode/worldnode/node/engine/commitq"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/cells"
)

// Series returns the name under which the session's cell edits are kept. It needs no lock.
func (s *Session) Series() cells.Series { return s.series }

// SetCells edits cells of the session's map, as one durable write. Unless it returns an error, it calls done as Set does.
// Its keys depend on the map's chunk size, so it is the log that runs the gate, when the write's turn comes.
func (s *Session) SetCells(batch *cells.Batch, done func(error)) (err error) {
	ks, name := s.keys, cells.KeyPrefix
	defer s.noteRefusal(&name, &err)
	k := ks.resolve(s.Map, name)
	writer, err := s.principal.Writer(k.route, k.scope)
	if err != nil {
		return err
	}
	by := cells.Author{Series: s.Series(), Map: s.Map, Simulator: writer.Simulator, Now: ks.cfg.Now()}
	return s.queue(&commitq.Job{Size: batch.Size(), Apply: func(u *state.Update) error { return batch.Apply(u, by) }}, name, nil, done)
}
