package tiled

import (
	"cmp"
	"fmt"

	"github.com/worldnode/worldnode/state/value"
)

// The legend tells every member what a chunk leaves out: how to draw a tile's
// number, the tiles that are not placed, and the layers that hold no cells. Its
// fields are listed in docs/reference/importers.md. Lengths are in pixels unless they say otherwise.

type legend struct {
	Format       string           `json:"format"`
	Orientation  string           `json:"orientation"`
	TileSize     [2]float64       `json:"tile_size"`
	Skew         [2]float64       `json:"skew,omitzero"`
	StaggerAxis  string           `json:"stagger_axis,omitempty"`
	StaggerIndex string           `json:"stagger_index,omitempty"`
	Project      value.Value      `json:"project,omitempty"`
	Tilesets     []*legendTileset `json:"tilesets"`
	Maps         []legendMap      `json:"maps"`
}

// label is what everything in Tiled has.
type label struct {
	Name       string      `json:"name,omitempty"`
	Class      string      `json:"class,omitempty"`
	Properties value.Value `json:"properties,omitempty"`
}

type legendMap struct {
	label
	Position   [3]float64    `json:"position"` // in metres
	Size       [2]int        `json:"size"`     // in cells
	Background string        `json:"background,omitempty"`
	Layers     []legendLayer `json:"layers,omitempty"`
}

type legendLayer struct {
	label
	Kind     string        `json:"kind"`
	Offset   [2]float64    `json:"offset,omitzero"`
	Parallax [2]float64    `json:"parallax"`
	Visible  bool          `json:"visible"`
	Opacity  float64       `json:"opacity"`
	Tint     string        `json:"tint,omitempty"`
	Image    *legendImage  `json:"image,omitempty"`
	Layers   []legendLayer `json:"layers,omitempty"`
}

type legendImage struct {
	Name        string     `json:"name"`
	Size        [2]float64 `json:"size,omitzero"`
	Transparent string     `json:"transparent,omitempty"`
	Bytes       [2]int     `json:"bytes,omitzero"` // where it starts and ends in the map's images
}

type legendTileset struct {
	label
	FirstID    uint32                 `json:"first_id"`
	Count      uint32                 `json:"count"`
	Columns    int                    `json:"columns"`
	TileSize   [2]float64             `json:"tile_size"`
	Margin     float64                `json:"margin"`
	Spacing    float64                `json:"spacing"`
	Offset     [2]float64             `json:"offset,omitzero"`
	Alignment  string                 `json:"object_alignment,omitempty"`
	RenderSize string                 `json:"render_size,omitempty"`
	Image      *legendImage           `json:"image,omitempty"`
	Tiles      map[uint32]*legendTile `json:"tiles,omitempty"` // by the id that a chunk gives them
	Terrains   []legendTerrain        `json:"terrains,omitempty"`
}

type legendTile struct {
	label
	Image     *legendImage  `json:"image,omitempty"`
	Region    [4]float64    `json:"region,omitzero"`
	Animation []legendFrame `json:"animation,omitempty"`
	Shapes    []legendShape `json:"shapes,omitempty"`
}

type legendFrame struct {
	ID       uint32  `json:"id"`
	Duration float64 `json:"duration_ms"`
}

// legendShape is something drawn on a tile in the collision editor, solid or not.
type legendShape struct {
	label
	Points [][2]float64 `json:"points"`
	Open   bool         `json:"open,omitempty"`
}

type legendTerrain struct {
	label
	Colors []label          `json:"colors"`
	Tiles  map[uint32][]int `json:"tiles,omitempty"`
}

func (r *reader) label(name, class, use string, own properties, prefix string) (l label, err error) {
	l = label{Name: name, Class: class}
	_, l.Properties, err = r.resolve(r.classes.of(own, class, use), prefix)
	return l, err
}

func (r *reader) describeLayer(in *level, l *layer) (d legendLayer, err error) {
	d = legendLayer{
		Kind: l.kind(), Offset: [2]float64{l.OffsetX, l.OffsetY}, Parallax: l.parallax().pair(),
		Visible: valueOr(l.Visible, true), Opacity: valueOr(l.Opacity, 1), Tint: l.TintColor,
	}
	if d.label, err = r.label(l.Name, l.Class, "layer", l.Properties, in.prefix()); err == nil {
		d.Image, err = r.image(in.path, &l.picture)
	}
	return d, err
}

// describeSheet describes a tileset whose first tile has this number.
func (r *reader) describeSheet(s *sheet, first uint32) (d *legendTileset, err error) {
	d = &legendTileset{
		FirstID: first, Count: s.TileCount, Columns: s.Columns, TileSize: [2]float64{s.TileWidth, s.TileHeight}, Margin: s.Margin, Spacing: s.Spacing,
		Offset: s.TileOffset.pair(), Alignment: s.ObjectAlignment, RenderSize: s.TileRenderSize, Tiles: map[uint32]*legendTile{},
	}
	if d.label, err = r.label(s.Name, s.Class, "tileset", s.Properties, ""); err != nil {
		return nil, err
	}
	if d.Image, err = r.image(s.path, &s.picture); err != nil {
		return nil, err
	}
	for i := range s.Tiles {
		t := &s.Tiles[i]
		if d.Tiles[first+t.ID], err = r.describeTile(t, s.sprite(t.ID), first); err != nil {
			return nil, fmt.Errorf("tile %d: %w", t.ID, err)
		}
	}
	for _, set := range s.WangSets {
		terrain, err := r.describeTerrain(set, first)
		if err != nil {
			return nil, fmt.Errorf("terrain set %.60q: %w", set.Name, err)
		} else if len(terrain.Colors) > 0 { // before Tiled 1.5 they had another form
			d.Terrains = append(d.Terrains, terrain)
		}
	}
	return d, nil
}

func (r *reader) describeTile(t *tile, sp *sprite, first uint32) (d *legendTile, err error) {
	d = &legendTile{label: sp.label, Shapes: sp.outlines}
	if t.Width != 0 {
		d.Region = [4]float64{t.X, t.Y, t.Width, t.Height}
	}
	for _, f := range t.Animation {
		d.Animation = append(d.Animation, legendFrame{first + f.TileID, f.Duration})
	}
	d.Image, err = r.image(sp.path, &t.picture)
	return d, err
}

func (r *reader) describeTerrain(set wangSet, first uint32) (d legendTerrain, err error) {
	d.Tiles = map[uint32][]int{}
	for _, t := range set.WangTiles {
		d.Tiles[first+t.TileID] = t.WangID
	}
	d.label, err = r.label(set.Name, set.Class, "wangset", set.Properties, "")
	for _, c := range set.Colors {
		color, failure := r.label(c.Name, c.Class, "wangcolor", c.Properties, "")
		d.Colors, err = append(d.Colors, color), cmp.Or(err, failure)
	}
	return d, err
}
