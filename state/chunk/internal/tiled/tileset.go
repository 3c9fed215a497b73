package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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
	pointBytes = 16
	// uncounted is how many numbers a world gives to a tileset that does not say how many tiles it has.
	uncounted = 1 << 16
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
	path    string // of the file that holds it
	firstID uint32 // in the chunks, or zero if only a template uses it
	span    uint32 // how many numbers a world has given it
	sprites map[uint32]*sprite
	blank   *sprite // any tile that it does not describe
}

func (s *sheet) sprite(id uint32) *sprite { return cmp.Or(s.sprites[id], s.blank) }

// unknown is a tile that no tileset has.
var unknown = &sprite{sheet: &sheet{tileset: new(tileset)}}

// shelf finds tiles by gid. It is sorted by first.
type shelf []shelved

type shelved struct {
	first uint32
	*sheet
}

// find returns a gid's tile and its number in its sheet.
func (s shelf) find(gid uint32) (*sprite, uint32) {
	gid &= gidNumber
	after, _ := slices.BinarySearchFunc(s, gid+1, func(s shelved, gid uint32) int { return cmp.Compare(s.first, gid) })
	if after == 0 {
		return unknown, gid
	}
	id := gid - s[after-1].first
	return s[after-1].sprite(id), id
}

// tile returns a gid's tile, and the gid with the number that chunks give that
// tile. It is zero if only a template lists the tile's tileset.
func (r *reader) tile(s shelf, gid uint32) (*sprite, uint32, error) {
	sp, id := s.find(gid)
	switch {
	case sp == unknown:
		return sp, gid, nil
	case sp.firstID == 0:
		return sp, 0, nil
	case r.renumber && id >= sp.span:
		return nil, 0, fmt.Errorf("it uses tile %d of the tileset %.60q, which has only %d; erase that tile", id, sp.Name, sp.span)
	}
	return sp, gid&^gidNumber | (sp.firstID + id), nil
}

// number gives a map's tilesets their numbers in the chunks, and describes them.
func (r *reader) number(all shelf) error {
	for _, s := range all {
		if s.firstID != 0 {
			continue
		}
		s.firstID = s.first
		if r.renumber {
			s.firstID, s.span = r.numbered+1, min(cmp.Or(s.TileCount, uncounted), gidHexTurn)
			for id := range s.sprites { // a collection of images has gaps
				s.span = max(s.span, min(id, gidNumber)+1)
			}
			r.numbered += s.span
			if r.numbered > gidNumber {
				return roles.TooLarge.Errorf("the world's tilesets have more than %d tiles; share tilesets between its maps", gidNumber)
			}
		}
		described, err := r.describeSheet(s.sheet, s.firstID)
		if err != nil {
			return fmt.Errorf("tileset %.60q: %w", s.Name, err)
		}
		r.legend.Tilesets = append(r.legend.Tilesets, described)
	}
	return nil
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
	s := &sheet{tileset: t, path: from, sprites: map[uint32]*sprite{}, blank: unknown}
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
	s.adoptTileProperties()
	s.blank = &sprite{sheet: s, size: point{s.TileWidth, s.TileHeight}, solid: r.classes.of(s.Properties, s.Class, "tileset").solid()}
	for i := range s.Tiles {
		if err := r.addSprite(s, &s.Tiles[i]); err != nil {
			return nil, fmt.Errorf("tile %d: %w", s.Tiles[i].ID, err)
		}
	}
	return s, nil
}

// adoptTileProperties moves to the tiles what older JSON lists beside them.
func (t *tileset) adoptTileProperties() {
	if len(t.TileProperties) == 0 {
		return
	}
	for i := range t.Tiles {
		id := t.Tiles[i].ID
		t.Tiles[i].Properties = merged(t.Tiles[i].Properties, t.TileProperties[id])
		delete(t.TileProperties, id)
	}
	for _, id := range slices.Sorted(maps.Keys(t.TileProperties)) {
		t.Tiles = append(t.Tiles, tile{ID: id, Properties: t.TileProperties[id]})
	}
}

func (r *reader) load(path, kind string, into any) error {
	text, err := r.loadText(path)
	if errors.Is(err, roles.NotFound) {
		return fmt.Errorf("%w; put it there, or embed it in the map", err)
	} else if err != nil {
		return err
	}
	return parse(r.job.Quiet(), text, nil, kind, into)
}
