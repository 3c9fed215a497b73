package tiled

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const (
	maxGrid        = 1 << 29 // cells over all layers, empty ones too
	maxOffset      = 1 << 30 // metres, which keeps a moved cell's coordinates exact
	maxLayersNamed = 40      // in a message
)

// flat is a layer with what it inherits from its groups and its map. A tile
// layer's cells are all in Chunks.
type flat struct {
	*layer
	level    *level
	label    label
	marked   source.Verdict // by its properties
	chosen   bool           // by the person who imports, which no property overrides
	offset   point          // on the ground
	parallax point
	end      int // the index in reader.layers that follows all that it contains
}

// solid returns what the layer says of its content. One that scrolls at another
// speed than the map has no one place in it, and so is scenery unless it is marked.
func (f *flat) solid() source.Verdict {
	if f.marked == source.Unsaid && f.parallax != (point{1, 1}) {
		return source.No
	}
	return f.marked
}

func (f *flat) explain(err error) error {
	err = fmt.Errorf("layer %.60q: %w", f.Name, err)
	if f.level.name != "" {
		return fmt.Errorf("map %.200q: %w", f.level.name, err)
	}
	return err
}

// kind returns the legend's word for l, or "" for an element that is no layer.
func (l *layer) kind() string {
	switch cmp.Or(l.Type, l.XMLName.Local) {
	case "layer", "tilelayer":
		return "tiles"
	case "objectgroup":
		return "objects"
	case "imagelayer":
		return "image"
	case "group":
		return "group"
	case "": // other programs may leave it out
		if len(l.Objects) > 0 {
			return "objects"
		} else if len(l.Layers) > 0 {
			return "group"
		}
		return "tiles"
	}
	return ""
}

func (l *layer) parallax() point { return point{valueOr(l.ParallaxX, 1), valueOr(l.ParallaxY, 1)} }

// flatten lists layers and groups in the file's order, each group before its own, and describes them.
func (r *reader) flatten(m *tileMap, parent flat, layers []layer) (all []legendLayer, err error) {
	for i := range layers {
		l := &layers[i]
		if l.kind() == "" {
			continue
		}
		f := flat{
			layer: l, level: parent.level, marked: cmp.Or(r.classes.of(l.Properties, l.Class, "layer").solid(), parent.marked),
			offset:   parent.offset.plus(r.grid.ground(point{l.OffsetX, l.OffsetY})),
			parallax: point{parent.parallax.X * l.parallax().X, parent.parallax.Y * l.parallax().Y},
		}
		described, err := r.describeLayer(f.level, l)
		if err = cmp.Or(err, f.checkOffset(), r.gather(m, l)); err != nil {
			return nil, fmt.Errorf("layer %.60q: %w", l.Name, err)
		}
		f.label = described.label
		at := len(r.layers)
		r.layers, r.Objects = append(r.layers, f), r.Objects+len(l.Objects)
		if described.Layers, err = r.flatten(m, f, l.Layers); err != nil {
			return nil, err
		}
		r.layers[at].end, all = len(r.layers), append(all, described)
	}
	return all, nil
}

func (f *flat) checkOffset() error {
	if near := max(math.Abs(f.offset.X), math.Abs(f.offset.Y), math.Abs(f.X), math.Abs(f.Y)) <= maxOffset; !near {
		return fmt.Errorf("its offset puts it more than %d cells from zero; move it nearer", maxOffset)
	}
	return nil
}

// gather moves a layer's cells into Chunks, however the file held them.
func (r *reader) gather(m *tileMap, l *layer) error {
	if d := l.XMLData; d != nil {
		l.Encoding, l.Compression, l.Data, l.Chunks, l.XMLData = d.encoding, d.compression, d.Data, d.chunks, nil
	}
	if len(l.Chunks) == 0 && !l.Data.empty() {
		l.Chunks = []patch{{Width: cmp.Or(l.Width, m.Width), Height: cmp.Or(l.Height, m.Height), Data: l.Data}}
	}
	l.Data = payload{}
	for _, p := range l.Chunks {
		if p.Width < 0 || p.Height < 0 {
			return fmt.Errorf("its size %d×%d is negative", p.Width, p.Height)
		}
		r.area += int64(min(p.Width, maxGrid+1)) * int64(min(p.Height, maxGrid+1))
		if r.area > maxGrid {
			return roles.TooLarge.Errorf("with its %d×%d cells, the layers have more than %d; split the map into several", p.Width, p.Height, maxGrid)
		}
	}
	return nil
}

// choose makes the named layers solid, with all that they contain. A name that
// fits none exactly may differ in letter case, Unicode form and surrounding spaces.
func (r *reader) choose(names []string) error {
	tidy := func(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }
	for _, name := range names {
		fits := func(f flat) bool { return f.Name == name }
		if !slices.ContainsFunc(r.layers, fits) {
			fits = func(f flat) bool { return strings.EqualFold(tidy(f.Name), tidy(name)) }
		}
		if !slices.ContainsFunc(r.layers, fits) {
			return fmt.Errorf("--solid-layer %.60q names no layer. %s", name, r.listLayers())
		}
		for i, f := range r.layers {
			for k := i; k < f.end && fits(f); k++ {
				r.layers[k].chosen = true
			}
		}
	}
	return nil
}

func (r *reader) listLayers() string {
	var names []string
	seen := map[string]bool{} // the maps of a world share most names
	for _, f := range r.layers {
		if f.kind() != "image" && !seen[f.Name] {
			seen[f.Name], names = true, append(names, fmt.Sprintf("%.60q", f.Name))
		}
	}
	if more := len(names) - maxLayersNamed; more > 0 {
		names = append(names[:maxLayersNamed], fmt.Sprintf("and %d more", more))
	}
	return "The layers are: " + cmp.Or(strings.Join(names, ", "), "none")
}
