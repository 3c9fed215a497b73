package tiled

import (
	"cmp"

	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// sprite is one tile of a sheet.
type sprite struct {
	*sheet
	label    label
	size     point
	sets     sets
	solid    source.Verdict
	figures  []figure // its collision shapes, on the screen, from its top left corner
	outlines []legendShape
}

func (r *reader) addSprite(s *sheet, t *tile) (err error) {
	class := cmp.Or(t.Class, t.Type)
	sp := &sprite{sheet: s, sets: r.classes.of(t.Properties, class, "tile")}
	sp.solid = cmp.Or(sp.sets.solid(), s.blank.solid)
	sp.size = point{cmp.Or(t.Width, t.size().X, s.TileWidth), cmp.Or(t.Height, t.size().Y, s.TileHeight)}
	s.sprites[t.ID] = sp
	if sp.label, err = r.label("", class, "tile", t.Properties, ""); err != nil {
		return err
	}
	for _, o := range t.ObjectGroup.Objects {
		if _, err := r.instantiate(&o, s.path, nil); err != nil {
			return err
		}
		o.Properties = merged(o.Properties, t.ObjectGroup.Properties)
		if err := r.addOutline(sp, &o); err != nil {
			return err
		}
	}
	return r.job.Err()
}

// addOutline gives a tile something that was drawn on it in the collision editor.
func (r *reader) addOutline(sp *sprite, o *object) (err error) {
	f, ok := figureOf(o, r.grid.cell)
	if !ok {
		f.points = []point{{}}
	}
	if err := r.job.Spend(2 * pointBytes * len(f.points)); err != nil {
		return err
	}
	// The editor lays an isometric tileset's one cell at the bottom left of the tile.
	editor, corner := grid{}, point{}
	if g := sp.Grid; g.Orientation == isometric && g.Width > 0 && g.Height > 0 {
		editor, corner = grid{orientation: isometric, cell: point{g.Width, g.Height}}, point{g.Width / 2, sp.sizeOr(r.grid.cell).Y - g.Height}
	}
	at, turned := corner.plus(editor.screen(point{o.X, o.Y})), turn(o.Rotation)
	f = f.moved(func(p point) point { return at.plus(turned(editor.screen(p))) })

	class := cmp.Or(o.Class, o.Type)
	if ok && r.classes.of(o.Properties, class, "object").solid() != source.No {
		sp.figures = append(sp.figures, f)
	}
	described := legendShape{Open: f.open}
	for _, p := range f.points {
		described.Points = append(described.Points, p.pair())
	}
	described.label, err = r.label(o.Name, class, "object", o.Properties, "")
	sp.outlines = append(sp.outlines, described)
	return err
}

// sizeOr returns the tile's size in pixels, or that of a cell if no file gives it.
func (s *sprite) sizeOr(cell point) point {
	return point{cmp.Or(s.size.X, cell.X), cmp.Or(s.size.Y, cell.Y)}
}

// scaleIn returns how the tile is stretched when Tiled draws it into a box of this size.
func (s *sprite) scaleIn(box, cell point) point {
	size := s.sizeOr(cell)
	scale := point{box.X / size.X, box.Y / size.Y}
	if s.FillMode == "preserve-aspect-fit" {
		return point{min(scale.X, scale.Y), min(scale.X, scale.Y)}
	}
	return scale
}

// offsetIn returns the tileset's offset, which stretches with the tile.
func (s *sprite) offsetIn(box, cell point) point {
	scale := s.scaleIn(box, cell)
	return point{s.TileOffset.X * scale.X, s.TileOffset.Y * scale.Y}
}

// drawn returns where a point of the tile lands when Tiled draws the tile into a
// box of this size, measured from the box's bottom left corner.
func (s *sprite) drawn(gid uint32, box, cell point) func(point) point {
	size, scale, offset := s.sizeOr(cell), s.scaleIn(box, cell), s.offsetIn(box, cell)
	if gid&gidFlipD != 0 {
		box = point{box.Y, box.X}
	}
	centre := point{box.X / 2, -box.Y / 2}.plus(offset)
	return func(p point) point {
		p = point{(p.X - size.X/2) * scale.X, (p.Y - size.Y/2) * scale.Y}
		if gid&gidFlipD != 0 {
			p = point{p.Y, p.X}
		}
		if gid&gidFlipH != 0 {
			p.X = -p.X
		}
		if gid&gidFlipV != 0 {
			p.Y = -p.Y
		}
		return point{centre.X + p.X, centre.Y + p.Y}
	}
}
