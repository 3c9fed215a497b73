package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
)

// Tiled's orientations.
const (
	orthogonal = "orthogonal"
	isometric  = "isometric"
	staggered  = "staggered" // isometric, with its diamonds numbered in zigzag rows
	oblique    = "oblique"
	hexagonal  = "hexagonal"
)

// grid undoes a map's projection. Three kinds of coordinates meet here: the
// screen's pixels, in which tiles are drawn and offsets given; an object's own
// pixels, which isometric and oblique maps project onto the screen; and the
// ground, on which every cell is a square of one metre.
type grid struct {
	orientation           string
	cell                  point // in the screen's pixels
	skew                  point // of an oblique map
	staggerX, staggerEven bool
}

func gridOf(m *tileMap) (grid, error) {
	g := grid{orientation: cmp.Or(strings.ToLower(m.Orientation), orthogonal), cell: point{m.TileWidth, m.TileHeight}}
	switch g.orientation {
	case orthogonal, isometric:
	case oblique:
		g.skew = point{m.SkewX, m.SkewY}
	case staggered:
		g.staggerX, g.staggerEven = m.StaggerAxis == "x", m.StaggerIndex == "even"
		g.cell = point{2 * math.Floor(g.cell.X/2), 2 * math.Floor(g.cell.Y/2)} // as Tiled lays it out
	case hexagonal:
		return g, errors.New(`its orientation is "hexagonal", and a chunk's cells are square; in Map > Map Properties choose another, ` +
			"or share the file as it is with: worldnode blob put")
	default:
		return g, fmt.Errorf("its orientation is %.20q; in Map > Map Properties choose orthogonal, isometric, staggered or oblique", m.Orientation)
	}
	if sized := min(g.cell.X, g.cell.Y) > 0 && !math.IsInf(g.cell.X+g.cell.Y, 0); !sized {
		return g, fmt.Errorf("its tilewidth and tileheight are %v and %v; both must be above zero", m.TileWidth, m.TileHeight)
	}
	if spread := math.Abs(g.cell.X*g.cell.Y-g.skew.X*g.skew.Y) > 0; !spread {
		return g, fmt.Errorf("its skew of (%v, %v) folds the map into a line; make it smaller", g.skew.X, g.skew.Y)
	}
	return g, nil
}

func (g grid) diamonds() bool { return g.orientation == isometric || g.orientation == staggered }

// ground returns how far on the ground a distance on the screen is.
func (g grid) ground(p point) point {
	x, y := p.X/g.cell.X, p.Y/g.cell.Y
	switch {
	case g.diamonds():
		return snapped(point{y + x, y - x})
	case g.orientation == oblique:
		kx, ky := g.skew.X/g.cell.X, g.skew.Y/g.cell.Y
		return snapped(point{(x - kx*y) / (1 - kx*ky), (y - ky*x) / (1 - kx*ky)})
	}
	return point{x, y}
}

// snapped rounds away the error of a projection and its inverse, so that a box stays a box.
func snapped(p point) point {
	const steps = 1 << 24
	return point{math.Round(p.X*steps) / steps, math.Round(p.Y*steps) / steps}
}

// screen returns how far on the screen a distance in an object's pixels is.
func (g grid) screen(p point) point {
	switch g.orientation {
	case isometric: // a cell is tileheight pixels long on both axes
		return point{(p.X - p.Y) / g.cell.Y * g.cell.X / 2, (p.X + p.Y) / 2}
	case oblique:
		return point{p.X + p.Y/g.cell.Y*g.skew.X, p.Y + p.X/g.cell.X*g.skew.Y}
	}
	return p
}

// origin returns where the ground's zero is on the screen, in a map of so many rows.
func (g grid) origin(rows int) point {
	switch {
	case g.orientation == isometric:
		return point{X: float64(rows) * g.cell.X / 2}
	case g.orientation == staggered && !g.staggerEven:
		return point{X: g.cell.X / 2}
	}
	return point{}
}

// position returns where on the ground an object stands.
func (g grid) position(p point) point {
	if g.orientation == staggered { // its objects are placed on the screen
		return g.ground(p.minus(g.origin(0)))
	}
	return g.ground(g.screen(p))
}

// cellAt returns the square of ground that a layer's column and row stand for.
func (g grid) cellAt(column, row int) (x, z int) {
	if g.orientation != staggered {
		return column, row
	}
	even := 0
	if g.staggerEven {
		even = 1
	}
	// These place the diamond's top corner, in half cells from the origin.
	across, down := 2*column+(row&1^even)+even, row
	if g.staggerX {
		across, down = column+even, 2*row+(column&1^even)
	}
	return (down + across) / 2, (down - across) / 2
}

// anchor returns where on the ground a tile's image has its bottom left corner,
// measured from its cell's lowest corner.
func (g grid) anchor() point {
	if g.diamonds() {
		return point{0.5, 1.5}
	}
	return point{0, 1}
}

// footprint returns what an image of this size stands on, in its own pixels: all
// of it when seen from above, and otherwise the widest diamond at its foot.
func (g grid) footprint(size point) figure {
	if !g.diamonds() {
		return figure{points: []point{{}, {size.X, 0}, size, {0, size.Y}}}
	}
	half := size.X * g.cell.Y / g.cell.X / 2
	return figure{points: []point{{size.X / 2, size.Y - 2*half}, {size.X, size.Y - half}, {size.X / 2, size.Y}, {0, size.Y - half}}}
}
