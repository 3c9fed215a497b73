package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// A gid's top four bits. The lowest of them means something only on hexagons.
const (
	gidFlipH   = 1 << 31
	gidFlipV   = 1 << 30
	gidFlipD   = 1 << 29
	gidHexTurn = 1 << 28
	gidNumber  = gidHexTurn - 1
)

const (
	maxCompanions = 1 << 14 // tilesets and templates
	pointBytes    = 16
)

func flipOf(gid uint32) (flip uint8) {
	for i, bit := range [...]uint32{gidFlipH, gidFlipV, gidFlipD} {
		if gid&bit != 0 {
			flip |= chunk.FlipH << i
		}
	}
	return flip
}

// sheet is a tileset that has been loaded.
type sheet struct {
	*tileset
	path     string // of the file that holds it
	firstGID uint32 // in the map, or zero if only a template uses it
	sprites  map[uint32]*sprite
}

// sprite is one tile of a sheet.
type sprite struct {
	*sheet
	size       point
	class      string
	properties properties
	solid      verdict
	figures    []figure // its collision shapes, from its top left corner
}

// shelf finds tiles by gid. It is sorted by first.
type shelf []shelved

type shelved struct {
	first uint32
	*sheet
}

// find returns a gid's sheet and the tile's number in it, or a nil sheet.
func (s shelf) find(gid uint32) (*sheet, uint32) {
	gid &= gidNumber
	after, _ := slices.BinarySearchFunc(s, gid+1, func(s shelved, gid uint32) int { return cmp.Compare(s.first, gid) })
	if after == 0 {
		return nil, 0
	}
	return s[after-1].sheet, gid - s[after-1].first
}

// shelve loads the tilesets that the file at path lists.
func (r *reader) shelve(path string, tilesets ...tileset) (shelf, error) {
	var all shelf
	for i := range tilesets {
		t := &tilesets[i]
		s, err := r.sheet(path, t)
		if err != nil {
			return nil, fmt.Errorf("tileset %.200q: %w", cmp.Or(t.Source, "within the map"), err)
		}
		all = append(all, shelved{max(t.FirstGID, 1), s})
	}
	slices.SortStableFunc(all, func(a, b shelved) int { return cmp.Compare(a.first, b.first) })
	return all, nil
}

func (r *reader) sheet(from string, t *tileset) (*sheet, error) {
	s := &sheet{tileset: t, path: from, sprites: map[uint32]*sprite{}}
	// Tiled has a tileset built in, for automapping rules.
	if builtIn := strings.HasPrefix(strings.TrimPrefix(t.Source, "qrc"), ":/"); t.Source != "" && !builtIn {
		var err error
		if s.path, err = source.Companion(from, t.Source); err != nil {
			return nil, err
		}
		if loaded := r.sheets[s.path]; loaded != nil {
			return loaded, nil
		}
		s.tileset, r.sheets[s.path] = new(tileset), s
		if err := r.load(s.path, "tileset", s.tileset); err != nil {
			return nil, err
		}
	}
	for id, properties := range s.TileProperties {
		s.sprites[id] = &sprite{sheet: s, size: point{s.TileWidth, s.TileHeight}, properties: properties, solid: properties.solid()}
	}
	for i := range s.Tiles {
		if err := r.addSprite(s, &s.Tiles[i]); err != nil {
			return nil, fmt.Errorf("tile %d: %w", s.Tiles[i].ID, err)
		}
	}
	return s, nil
}

func (r *reader) load(path, kind string, into any) error {
	if len(r.sheets)+len(r.templates) > maxCompanions {
		return roles.TooLarge.Errorf("the map uses more than %d tilesets and templates", maxCompanions)
	}
	data, err := r.job.Load(path)
	if errors.Is(err, roles.NotFound) {
		return fmt.Errorf("%w; put it there, or embed it in the map", err)
	} else if err != nil {
		return err
	}
	text, err := source.Text(data)
	if err != nil {
		return err
	}
	if err := r.job.Spend(8 * len(text)); err != nil { // for what it decodes to
		return err
	}
	return parse(r.job.Quiet(), text, nil, kind, into)
}

func (r *reader) addSprite(s *sheet, t *tile) error {
	sp := &sprite{sheet: s, class: cmp.Or(t.Class, t.Type), properties: t.Properties}
	if older := s.sprites[t.ID]; older != nil && sp.properties == nil {
		sp.properties = older.properties
	}
	sp.solid = sp.properties.solid()
	sp.size = point{cmp.Or(t.Width, t.ImageWidth, t.XMLImage.Width, s.TileWidth), cmp.Or(t.Height, t.ImageHeight, t.XMLImage.Height, s.TileHeight)}
	s.sprites[t.ID] = sp
	for _, o := range t.ObjectGroup.Objects {
		if _, err := r.instantiate(&o, s.path); err != nil {
			return err
		}
		f, ok := figureOf(&o, r.cell)
		if !ok || o.Properties.solid() == no {
			continue
		}
		if err := r.job.Spend(pointBytes * len(f.points)); err != nil {
			return err
		}
		turned := turn(o.Rotation)
		sp.figures = append(sp.figures, f.moved(func(p point) point {
			p = turned(p)
			return point{o.X + p.X, o.Y + p.Y}
		}))
	}
	return r.job.Err()
}

// sizeOr returns the tile's size in pixels, or that of a cell if no file gives it.
func (s *sprite) sizeOr(cell point) point {
	return point{cmp.Or(s.size.X, cell.X), cmp.Or(s.size.Y, cell.Y)}
}

// drawn returns where a point of the tile lands when Tiled draws the tile into a
// box of this size, measured from the box's bottom left corner.
func (s *sprite) drawn(gid uint32, box, cell point) func(point) point {
	size := s.sizeOr(cell)
	scale := point{box.X / size.X, box.Y / size.Y}
	if s.FillMode == "preserve-aspect-fit" {
		scale = point{min(scale.X, scale.Y), min(scale.X, scale.Y)}
	}
	if gid&gidFlipD != 0 {
		box = point{box.Y, box.X}
	}
	centre := point{box.X/2 + s.TileOffset.X*scale.X, -box.Y/2 + s.TileOffset.Y*scale.Y}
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
