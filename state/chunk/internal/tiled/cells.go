package tiled

import (
	"fmt"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
)

// slack is how far, in cells, a shape may stray from its cell and be pulled back
// in. Shapes drawn by hand often miss a tile's edge by a pixel or less.
const slack = 1.0 / 16

// body is how a tile collides, flipped as one gid says.
type body struct {
	full     bool          // it is the whole cell
	shapes   []chunk.Shape // within the cell
	overhang []chunk.Shape // reaching out of it, which only an object's may
}

// body returns how a gid of this tile collides where its layer has no say.
func (r *reader) body(sp *sprite, gid uint32) (*body, error) {
	if b, ok := r.bodies[gid]; ok {
		return b, nil
	}
	b := &body{full: sp.solid == yes && len(sp.figures) == 0}
	box := sp.sizeOr(r.cell)
	if sp.TileRenderSize == "grid" {
		box = r.cell
	}
	draw := sp.drawn(gid, box, r.cell)
	for _, f := range sp.figures {
		if err := r.job.Spend(pointBytes * len(f.points)); err != nil {
			return nil, err
		}
		b.add(f.moved(func(p point) point {
			p = draw(p)
			return point{p.X / r.cell.X, p.Y/r.cell.Y + 1}
		}))
	}
	r.bodies[gid] = b
	return b, nil
}

// add takes a figure that is measured in cells.
func (b *body) add(f figure) {
	near, unit := true, point{1, 1}
	within := f.moved(func(p point) point {
		near = near && min(p.X, p.Y) >= -slack && max(p.X, p.Y) <= 1+slack
		return point{min(max(p.X, 0), 1), min(max(p.Y, 0), 1)}
	}).shape(unit)
	switch {
	case !near:
		b.overhang = append(b.overhang, f.shape(unit))
	case within.Kind == chunk.Box && within.Min == [3]float32{} && within.Max == [3]float32{1, 1, 1}:
		b.full = true
	default:
		b.shapes = append(b.shapes, within)
	}
}

var passable, filled = &body{}, &body{full: true}

// bodyIn returns how a gid collides in a layer.
func (r *reader) bodyIn(l *flat, gid uint32) (*body, error) {
	var sp *sprite // nil if the tileset says nothing of it
	if s, id := r.shelf.find(gid); s != nil {
		sp = s.sprites[id]
	}
	switch {
	case l.solid == chosen:
		return filled, nil
	case l.solid == no || (sp != nil && sp.solid == no):
		return passable, nil
	case l.solid == yes:
		return filled, nil
	case sp == nil:
		return passable, nil
	}
	return r.body(sp, gid)
}

// addCells adds a tile layer, which is the number-th layer of the map.
func (r *reader) addCells(l *flat, number int) error {
	cells := r.world.BeginLayer(l.Name, func(gid uint32) chunk.Tile {
		b, _ := r.bodyIn(l, gid) // it has succeeded before, below
		t := chunk.Tile{ID: gid & gidNumber, Flip: flipOf(gid), Solid: b.full}
		if !b.full {
			t.Shapes = b.shapes
		}
		return t
	})
	var latest uint32
	var b *body // latest's
	place := func(at [3]int, gid uint32) (err error) {
		if r.cells++; r.cells > assemble.MaxCells {
			return roles.TooLarge.Errorf("the map has more than %d tiles; split it into several", assemble.MaxCells)
		}
		if gid != latest {
			if b, err = r.bodyIn(l, gid); err != nil {
				return err
			}
			latest, r.collides = gid, r.collides || b.full || len(b.shapes)+len(b.overhang) > 0
		}
		if len(b.overhang) > 0 {
			o := chunk.Object{ID: fmt.Sprintf("tile:%d:%d,%d", number, at[0], at[2]), Class: "tile", Shapes: b.overhang}
			if err := r.world.AddObject([3]float64{float64(at[0]), 0, float64(at[2])}, o); err != nil {
				return err
			}
		}
		return cells.Set(at, gid)
	}
	for i := range l.Chunks {
		p := &l.Chunks[i]
		column, row := 0, 0
		err := r.decoder.each(p, l.Encoding, l.Compression, func(gid uint32) error {
			if gid&gidNumber != 0 {
				if err := place([3]int{int(p.X) + column, 0, int(p.Y) + row}, gid&^gidHexTurn); err != nil {
					return err
				}
			}
			if column++; column == p.Width {
				column, row = 0, row+1
			}
			return r.job.Tick(1)
		})
		if err != nil {
			return err
		}
		p.Data = payload{}
	}
	return cells.End()
}
