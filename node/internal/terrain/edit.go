package terrain

import (
	"bytes"
	"context"
	"math/rand/v2"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/cells"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/value"
)

// MaxChunks is the most that one Replacement has.
const MaxChunks = 1 << 18

// Edit returns the commits that make a change to a map, given how it stands. They are written together or not at all.
// A chunk that it replaces or erases loses the cell edits that the index has, and keeps those that come later. by is the series of whoever makes it.
type Edit func(index Index, by cells.Series) ([][]state.Write, error)

// SetManifest returns the edit that writes a manifest. It refuses a new chunk size while the map has chunks.
func SetManifest(m chunk.Manifest) (Edit, error) {
	v, err := m.Value()
	return func(index Index, _ cells.Series) ([][]state.Write, error) {
		old, _, oldErr := index.Manifest()
		empty, err := index.Empty()
		if err == nil && oldErr == nil && !empty && old.ChunkSize != m.ChunkSize {
			err = roles.Invalid.Errorf("the map's chunks are %d m wide, so its chunk_size cannot become %d; replace them all, as an import does", old.ChunkSize, m.ChunkSize)
		}
		return [][]state.Write{{{Key: chunk.ManifestKey, Value: v}}}, err
	}, err
}

// Erase returns the edit that makes a place empty.
func Erase(at chunk.Coord) Edit {
	return func(index Index, by cells.Series) ([][]state.Write, error) {
		if err := checkCoord(at); err != nil {
			return nil, err
		}
		return index.replace(at, state.Write{Key: at.Key()}, by)
	}
}

// replace returns the commit that writes a place's key, and drops its cell edits.
func (ix Index) replace(at chunk.Coord, link state.Write, by cells.Series) ([][]state.Write, error) {
	edits, err := ix.edits(at, ix.chunkSize())
	if drop, needed := edits.Drop(by); needed {
		return [][]state.Write{{link, drop}}, err
	}
	return [][]state.Write{{link}}, err
}

// Put returns the edit that checks an encoded chunk, stores it, and links a place to it. stored is told its blob.
func (l *Loader) Put(at chunk.Coord, data []byte, stored func(id blob.ID, size int64)) Edit {
	return func(index Index, by cells.Series) ([][]state.Write, error) {
		m, _, err := index.Manifest()
		if err == nil {
			err = checkCoord(at)
		}
		if err != nil {
			return nil, err
		}
		built := Build(data)
		if err := built.Check(at, m.ChunkSize); err != nil {
			return nil, err
		}
		id, size, err := l.blobs.Put(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		l.keep(Source{Blob: id}, built)
		stored(id, size)
		return index.replace(at, linkWrite(at, id), by)
	}
}

// Placed is a chunk's blob at its place.
type Placed struct {
	Coord chunk.Coord
	Link  value.Link
}

// Replacement returns the edit that gives a map this manifest and exactly these
// chunks. It checks each of them, and writes only the places that differ.
func (l *Loader) Replacement(ctx context.Context, m chunk.Manifest, chunks []Placed) (Edit, error) {
	manifest, err := m.Value()
	if err != nil {
		return nil, err
	}
	wanted, err := placesOf(chunks)
	return func(index Index, by cells.Series) ([][]state.Write, error) {
		if err := l.checkChunks(ctx, index.Map, wanted, m.ChunkSize); err != nil {
			return nil, err
		}
		writes := []state.Write{{Key: chunk.ManifestKey, Value: manifest}}
		if err := index.scanKeys(Everywhere, func(at chunk.Coord, old value.Value) bool {
			if id, stays := wanted[at]; !stays {
				writes = append(writes, state.Write{Key: at.Key()})
			} else if bytes.Equal(old, linkWrite(at, id).Value) {
				delete(wanted, at)
			}
			return true
		}); err != nil {
			return nil, err
		}
		for _, c := range chunks {
			if id, changed := wanted[c.Coord]; changed {
				writes = append(writes, linkWrite(c.Coord, id))
			}
		}
		if err := index.scanEdits(Everywhere, func(e cells.Edits) bool {
			if drop, needed := e.Drop(by); needed {
				writes = append(writes, drop)
			}
			return true
		}); err != nil {
			return nil, err
		}
		return index.batches(writes, rand.Int64N(1<<53))
	}, err
}

func placesOf(chunks []Placed) (map[chunk.Coord]blob.ID, error) {
	if len(chunks) > MaxChunks {
		return nil, roles.TooLarge.Errorf("the map has %d chunks and the limit is %d; use a larger chunk size", len(chunks), MaxChunks)
	}
	places := make(map[chunk.Coord]blob.ID, len(chunks))
	for _, c := range chunks {
		if _, twice := places[c.Coord]; twice {
			return nil, roles.Invalid.Errorf("the chunk at %s is given twice", c.Coord)
		}
		id, err := blob.Of(c.Link)
		if err == nil {
			err = checkCoord(c.Coord)
		}
		if err != nil {
			return nil, err
		}
		places[c.Coord] = id
	}
	return places, nil
}

func (l *Loader) checkChunks(ctx context.Context, mapID string, chunks map[chunk.Coord]blob.ID, size int) error {
	checking, stopped := errgroup.WithContext(ctx)
	checking.SetLimit(runtime.NumCPU())
	seen := map[blob.ID]bool{}
	for at, id := range chunks {
		if seen[id] || stopped.Err() != nil {
			continue
		}
		seen[id] = true
		checking.Go(func() error {
			if _, err := l.Store(id); err != nil {
				return err
			}
			data, err := l.Read(stopped, mapID, id)
			if err != nil {
				return err
			}
			return Build(data).Check(at, size)
		})
	}
	if err := checking.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

func checkCoord(c chunk.Coord) error {
	_, err := chunk.ParseCoord(c.String())
	return err
}

func linkWrite(at chunk.Coord, id blob.ID) state.Write {
	v, _ := value.From(id.Link()) // a blob's link is always a value
	return state.Write{Key: at.Key(), Value: v}
}
