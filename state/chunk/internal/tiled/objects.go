package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// pattern is a template that has been loaded.
type pattern struct {
	*object
	shelf shelf // for its gid
}

func (r *reader) pattern(from, name string) (*pattern, error) {
	path, err := source.Companion(from, name)
	if err != nil {
		return nil, err
	}
	if p := r.templates[path]; p != nil {
		return p, nil
	}
	var t template
	if err := r.load(path, "template", &t); err != nil {
		return nil, err
	} else if t.Object == nil {
		return nil, errors.New("it holds no object")
	}
	p := &pattern{object: t.Object}
	r.templates[path] = p // before its tileset, whose shapes may use it
	if t.Tileset != nil {
		p.shelf, err = r.shelve(path, *t.Tileset)
	}
	return p, err
}

// instantiate fills in what o, of the file at path with the tilesets own, leaves to
// its template. It returns the tilesets that its gid then refers to.
func (r *reader) instantiate(o *object, path string, own shelf) (shelf, error) {
	if o.Template == "" {
		return own, nil
	}
	p, err := r.pattern(path, o.Template)
	if err != nil {
		return nil, fmt.Errorf("template %.200q: %w", o.Template, err)
	}
	if err := r.job.Spend(64 * len(p.Properties)); err != nil {
		return nil, err
	}
	o.Name, o.Class, o.Visible = cmp.Or(o.Name, p.Name), cmp.Or(o.Class, o.Type, p.Class, p.Type), cmp.Or(o.Visible, p.Visible)
	o.Rotation, o.form, o.Properties = cmp.Or(o.Rotation, p.Rotation), cmp.Or(o.form, p.form), merged(o.Properties, p.Properties)
	if o.Width == 0 || o.Height == 0 {
		o.Width, o.Height = p.Width, p.Height
	}
	if o.GID != 0 {
		return own, nil
	}
	o.GID = p.GID
	return p.shelf, nil
}

func (r *reader) addObject(in *flat, o object) error {
	shelf, err := r.instantiate(&o, in.level.path, in.level.shelf)
	if err != nil {
		return err
	}
	sp := unknown
	added := properties{} // what a game needs to draw it
	var figures []figure  // on the screen
	if o.GID&gidNumber != 0 {
		var gid uint32
		if sp, gid, err = r.tile(shelf, o.GID); err != nil {
			return err
		} else if gid != 0 {
			added["gid"] = int64(gid)
		}
		figures = r.figuresOfTile(&o, sp)
	} else if f, ok := figureOf(&o, r.grid.cell); ok {
		figures = []figure{f.moved(r.grid.screen)}
	} else if o.Text != nil {
		added["text"] = o.Text.Text
	}
	if !valueOr(o.Visible, true) {
		added["visible"] = false
	}
	out := chunk.Object{ID: r.uniqueID(in.level, o.ID), Name: o.Name, Class: cmp.Or(o.Class, o.Type, sp.label.Class), Layer: in.Name}
	from := r.setsOf(&o, out.Class, sp)
	var plain map[string]any
	if plain, out.Properties, err = r.resolve(append(from, added), in.level.prefix()); err != nil {
		return err
	}
	turned := turn(o.Rotation)
	onGround := func(p point) point { return r.grid.ground(turned(p)) }
	for _, f := range figures {
		out.Shapes = append(out.Shapes, f.moved(onGround).shape())
	}
	if o.Rotation != nil {
		out.Yaw = float32(-math.Mod(*o.Rotation, 360))
	}
	verdict := cmp.Or(from.solid(), in.solid(), sp.solid)
	solid := in.chosen || verdict == source.Yes || (verdict == source.Unsaid && len(sp.figures) > 0)
	rank := assemble.RankSpawn(&out, plain)
	out.Walkable = rank.Clear() || len(out.Shapes) == 0 || !solid
	r.collides = r.collides || !out.Walkable
	at := in.offset.plus(r.grid.position(point{o.X, o.Y}))
	r.world.OfferSpawn(at.plus(onGround(middleOf(figures))).onGround(), &out, rank, !out.Walkable)
	return r.world.AddObject(at.onGround(), out)
}

// setsOf returns where an object's properties come from, in Tiled's order: its
// own and its template's, its tile's, and its class's. The tile's class comes last.
func (r *reader) setsOf(o *object, class string, sp *sprite) sets {
	own := r.classes.of(o.Properties, class, "object")
	if len(sp.sets) == 0 {
		return own
	}
	return sets{own[0], sp.sets[0], own[1], sp.sets[1]}
}

// uniqueID makes up for files in which IDs are missing or repeated.
func (r *reader) uniqueID(in *level, number int64) string {
	id := in.prefix() + strconv.FormatInt(number, 10)
	r.ids[id]++
	if r.ids[id] > 1 {
		return fmt.Sprintf("%s#%d", id, r.ids[id])
	}
	return id
}

// figuresOfTile returns a tile object's collision shapes, or else its footprint.
func (r *reader) figuresOfTile(o *object, sp *sprite) (figures []figure) {
	size := sp.sizeOr(r.grid.cell)
	box := point{cmp.Or(o.Width, size.X), cmp.Or(o.Height, size.Y)}
	alignment := sp.ObjectAlignment
	if r.grid.orientation == isometric && (alignment == "" || alignment == "unspecified") {
		alignment = "bottom"
	}
	corner := bottomLeft(alignment, box)
	own := sp.figures
	if len(own) == 0 {
		own = []figure{r.grid.footprint(size)}
	}
	draw := sp.drawn(o.GID, box, r.grid.cell)
	for _, f := range own {
		figures = append(figures, f.moved(func(p point) point { return corner.plus(draw(p)) }))
	}
	return figures
}

// bottomLeft returns that corner of a tile object, measured from its position.
func bottomLeft(alignment string, box point) (p point) {
	switch alignment {
	case "top", "center", "bottom":
		p.X = -box.X / 2
	case "topright", "right", "bottomright":
		p.X = -box.X
	}
	if strings.HasPrefix(alignment, "top") {
		p.Y = box.Y
	} else if alignment == "left" || alignment == "center" || alignment == "right" {
		p.Y = box.Y / 2
	}
	return p
}

// middleOf returns the middle of the box around figures.
func middleOf(figures []figure) point {
	if len(figures) == 0 {
		return point{}
	}
	low, high := figures[0].points[0], figures[0].points[0]
	for _, f := range figures {
		for _, p := range f.points {
			low, high = point{min(low.X, p.X), min(low.Y, p.Y)}, point{max(high.X, p.X), max(high.Y, p.Y)}
		}
	}
	return point{(low.X + high.X) / 2, (low.Y + high.Y) / 2}
}
