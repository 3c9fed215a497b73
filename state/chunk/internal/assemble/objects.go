package assemble

import (
	"math"

	"github.com/worldnode/worldnode/state/chunk"
)

const (
	objectBytes = 256
	visitBytes  = 8 // holds no memory, but bounds the time that overlapping shapes take
)

// AddObject lists o in the chunk that holds at, and in each that its shapes may
// reach. It sets o.Position for each.
func (w *World) AddObject(at [3]float64, o chunk.Object) error {
	w.listed++
	held := len(o.Properties) + len(o.Name)
	for _, s := range o.Shapes {
		held += 64 + 8*len(s.Outline)
	}
	if err := w.job.Spend(held); err != nil {
		return err
	}
	if err := w.list(at, &o, at, at); err != nil {
		return err
	}
	for _, s := range o.Shapes {
		pieces := []chunk.Shape{s}
		if s.Kind == chunk.Wall { // a long one passes most of its box by
			pieces = pieces[:0]
			for i := 1; i < len(s.Outline); i++ {
				pieces = append(pieces, chunk.Shape{Kind: s.Kind, Min: s.Min, Max: s.Max, Outline: s.Outline[i-1 : i+1]})
			}
		}
		for _, piece := range pieces {
			low, high := reach(piece, at)
			if err := w.list(at, &o, low, high); err != nil {
				return err
			}
		}
	}
	return nil
}

// list adds o to each chunk from low to high that lacks it.
func (w *World) list(at [3]float64, o *chunk.Object, low, high [3]float64) error {
	first, last, err := w.span(low, high)
	if err != nil {
		return err
	}
	dx, dy, dz := last[0]-first[0]+1, last[1]-first[1]+1, last[2]-first[2]+1
	if float64(dx)*float64(dy)*float64(dz) > maxChunks {
		return errTooManyChunks
	}
	for i := range dx * dy * dz {
		coord := chunk.Coord{first[0] + i%dx, first[1] + i/dx%dy, first[2] + i/dx/dy}
		p, err := w.part(coord)
		if err != nil {
			return err
		}
		cost := visitBytes
		if p.listed != w.listed {
			o.Position = w.local(at, coord)
			p.listed, p.objects, cost = w.listed, append(p.objects, *o), objectBytes
		}
		if err := w.job.Spend(cost); err != nil {
			return err
		}
	}
	return w.job.Err()
}

// local never rounds a point up onto the far face, where no chunk would own it.
func (w *World) local(at [3]float64, coord chunk.Coord) (p [3]float32) {
	for i, origin := range coord.Origin(w.size) {
		if p[i] = float32(at[i] - origin); p[i] == float32(w.size) && at[i]-origin < float64(w.size) {
			p[i] = math.Nextafter32(p[i], 0)
		}
	}
	return p
}

// reach returns the box around a shape that is measured from at.
func reach(s chunk.Shape, at [3]float64) (low, high [3]float64) {
	least, most := s.Min, s.Max
	for i, p := range s.Outline {
		if i == 0 {
			least[0], least[2], most[0], most[2] = p[0], p[1], p[0], p[1]
		}
		least[0], least[2], most[0], most[2] = min(least[0], p[0]), min(least[2], p[1]), max(most[0], p[0]), max(most[2], p[1])
	}
	for i := range at {
		low[i], high[i] = at[i]+float64(least[i]), at[i]+float64(most[i])
	}
	return low, high
}
