package tiled

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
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

var unitSquare = figure{points: []point{{}, {1, 0}, {1, 1}, {0, 1}}}

// bodyOf returns how a gid of this tile collides in a layer.
func (r *reader) bodyOf(l *flat, sp *sprite, gid uint32) (*body, error) {
	b, cell := new(body), r.grid.cell
	box := sp.sizeOr(cell)
	if sp.TileRenderSize == "grid" {
		box = cell
	}
	draw := sp.drawn(gid, box, cell)
	switch {
	case !l.chosen && (l.solid() == source.No || sp.solid == source.No):
	case l.chosen || l.solid() == source.Yes || (sp.solid == source.Yes && len(sp.figures) == 0):
		// A tileset's offset takes a tile that is as large as a cell off that cell. For
		// art of another size it is the way to stand it on its cell, which so stays.
		var by point
		if box == cell {
			by = r.grid.ground(sp.offsetIn(box, cell))
		}
		b.add(unitSquare.moved(by.plus))
	default:
		for _, f := range sp.figures {
			if err := r.job.Spend(pointBytes * len(f.points)); err != nil {
				return nil, err
			}
			b.add(f.moved(func(p point) point { return r.grid.ground(draw(p)).plus(r.grid.anchor()) }))
		}
	}
	return b, nil
}

// add takes a figure that is measured in cells.
func (b *body) add(f figure) {
	near := true
	within := f.moved(func(p point) point {
		near = near && min(p.X, p.Y) >= -slack && max(p.X, p.Y) <= 1+slack
		return point{min(max(p.X, 0), 1), min(max(p.Y, 0), 1)}
	}).shape()
	switch {
	case !near:
		b.overhang = append(b.overhang, f.shape())
	case within.Kind == chunk.Box && within.Min == [3]float32{} && within.Max == [3]float32{1, 1, 1}:
		b.full = true
	default:
		b.shapes = append(b.shapes, within)
	}
}

// stamp is a gid as one layer places it.
type stamp struct {
	kind  uint32        // the gid, with the number that chunks give its tile
	loose []chunk.Shape // what collides as an object
	joins bool          // loose is the whole cell, which may share an object with the next
}

// placer adds one tile layer. The layer's offset moves its tiles by whole cells. If
// a part of a cell is left over, no cell can hold a tile's collision, and objects do.
type placer struct {
	*reader
	layer  *flat
	number int // of the layer
	cells  *assemble.Layer
	shift  [2]int
	rest   point

	stamps map[uint32]*stamp     // by gid
	tiles  map[uint32]chunk.Tile // by kind

	// run is a row of whole cells that are to become one object.
	run struct {
		from   [3]int
		length int
	}
}

const stampBytes = 192

// addCells adds a tile layer, which is the number-th layer of the import.
func (r *reader) addCells(l *flat, number int) error {
	p := &placer{reader: r, layer: l, number: number, stamps: map[uint32]*stamp{}}
	whole := point{math.Ceil(l.offset.X - 0.5), math.Ceil(l.offset.Y - 0.5)}
	p.shift, p.rest = [2]int{int(whole.X), int(whole.Y)}, snapped(l.offset.minus(whole))
	tiles := map[uint32]chunk.Tile{} // the world keeps this until it is finished, and not the rest of p
	header := chunk.Layer{Name: l.Name, Class: l.label.Class, Properties: l.label.Properties, Offset: [3]float32{float32(p.rest.X), 0, float32(p.rest.Y)}}
	p.tiles, p.cells = tiles, r.world.BeginLayer(header, func(kind uint32) chunk.Tile { return tiles[kind] })
	for i := range l.Chunks {
		if err := p.addPatch(&l.Chunks[i]); err != nil {
			return err
		}
	}
	return cmp.Or(p.endRun(), p.cells.End())
}

func (p *placer) addPatch(patch *patch) error {
	left, top := int(patch.X)+int(p.layer.X), int(patch.Y)+int(p.layer.Y)
	column, row := 0, 0
	var latest uint32
	var s *stamp // latest's
	err := p.decoder.each(patch, p.layer.Encoding, p.layer.Compression, func(gid uint32) (err error) {
		if gid&gidNumber != 0 {
			if gid != latest {
				if s, err = p.stamp(gid &^ gidHexTurn); err != nil {
					return err
				}
				latest = gid
			}
			x, z := p.grid.cellAt(left+column, top+row)
			if err := p.place([3]int{x + p.shift[0], 0, z + p.shift[1]}, s); err != nil {
				return err
			}
		}
		column++
		if column == patch.Width {
			column, row = 0, row+1
		}
		return p.job.Tick(1)
	})
	patch.Data = payload{}
	return err
}

func (p *placer) stamp(gid uint32) (*stamp, error) {
	if s := p.stamps[gid]; s != nil {
		return s, nil
	}
	sp, kind, err := p.tile(p.layer.level.shelf, gid)
	if err != nil {
		return nil, err
	}
	b, err := p.bodyOf(p.layer, sp, gid)
	if err != nil {
		return nil, err
	}
	p.collides = p.collides || b.full || len(b.shapes)+len(b.overhang) > 0
	s := &stamp{kind: kind, loose: b.overhang}
	t := chunk.Tile{ID: kind & gidNumber, Flip: flipOf(gid), Class: sp.label.Class, Properties: sp.label.Properties}
	switch aligned := p.rest == (point{}); {
	case aligned && b.full:
		t.Solid = true
	case aligned:
		t.Shapes = b.shapes
	case b.full:
		s.loose, s.joins = append(s.loose, unitSquare.shape()), len(b.overhang) == 0
	default:
		s.loose = slices.Concat(s.loose, b.shapes)
	}
	p.stamps[gid], p.tiles[kind] = s, t
	return s, p.job.Spend(stampBytes)
}

func (p *placer) place(at [3]int, s *stamp) (err error) {
	p.Cells++
	if p.Cells > assemble.MaxCells {
		return roles.TooLarge.Errorf("the map has more than %d tiles; split it into several", assemble.MaxCells)
	}
	switch run := &p.run; {
	case s.joins && run.length > 0 && at == [3]int{run.from[0] + run.length, 0, run.from[2]}:
		run.length++
	case s.joins:
		err = p.endRun()
		run.from, run.length = at, 1
	case len(s.loose) > 0:
		err = p.addLoose(at, s.loose)
	}
	if err != nil {
		return err
	}
	return p.cells.Set(at, s.kind)
}

func (p *placer) endRun() error {
	if p.run.length == 0 {
		return nil
	}
	return p.addLoose(p.run.from, []chunk.Shape{{Kind: chunk.Box, Max: [3]float32{float32(p.run.length), 1, 1}}})
}

func (p *placer) addLoose(at [3]int, shapes []chunk.Shape) error {
	o := chunk.Object{ID: fmt.Sprintf("tile:%d:%d,%d", p.number, at[0], at[2]), Class: "tile", Shapes: shapes, Layer: p.layer.Name}
	return p.world.AddObject(p.rest.plus(point{float64(at[0]), float64(at[2])}).onGround(), o)
}
