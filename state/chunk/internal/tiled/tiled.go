// Package tiled reads Tiled's maps and worlds, in XML and in JSON, with their
// project, tilesets, templates and images.
//
// Every cell is a unit cube at y = 0, and every shape is one metre high. Things
// collide where Tiled draws them. docs/reference/importers.md has the rules for what is solid.
package tiled

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// Options are those of package mapfile that concern Tiled.
type Options struct {
	SolidLayers []string
	Project     string
	NoImages    bool
}

// Summary is what an import found.
type Summary struct {
	Cells, Objects int
	Project        string // its path, if there is one
}

// reader is one import. It first opens every map, which lists their layers, and then adds those to the world.
type reader struct {
	Summary
	job     *source.Job
	world   *assemble.World
	path    string
	options Options

	classes classes
	grid    grid  // of every map
	zero    point // where the ground's origin is on the screen
	legend  legend

	// Each companion is read once, and found again by its path.
	companions int
	sheets     map[string]*sheet
	templates  map[string]*pattern
	images     map[string][2]int

	// The maps of a world may number one tileset differently, so there each gets new numbers.
	renumber bool
	numbered uint32 // the highest given so far

	layers  []flat
	area    int64 // cells over all layers, empty ones too
	decoder decoder

	ids      map[string]int // how often each object's ID was seen
	collides bool
}

// level is one map: the file that is imported, or one of a world's.
type level struct {
	path  string
	name  string // in a world
	shelf shelf
}

// prefix returns what the IDs of the level's objects start with.
func (in *level) prefix() string {
	if in.name == "" {
		return ""
	}
	return in.name + ":"
}

// Read adds the map or world at path to w. scanned is its text as JSON, or nil for XML.
func Read(job *source.Job, w *assemble.World, path string, text []byte, scanned *source.JSON, o Options) (Summary, error) {
	r := &reader{
		job: job, world: w, path: path, options: o,
		sheets: map[string]*sheet{}, templates: map[string]*pattern{}, images: map[string][2]int{}, ids: map[string]int{},
	}
	defer r.decoder.close()
	w.Flat, w.Legend = true, &r.legend
	if err := r.open(text, scanned); err != nil {
		return Summary{}, err
	}
	if err := r.choose(o.SolidLayers); err != nil {
		return Summary{}, err
	}
	job.Begin("tiles", int(r.area)+r.Objects)
	for i := range r.layers {
		if err := r.add(&r.layers[i], i); err != nil {
			return Summary{}, r.layers[i].explain(err)
		}
	}
	if !r.collides {
		// This warning must not be crowded out by others.
		job.Warnings = slices.Insert(job.Warnings, 0, "nothing in this map is solid: choose a layer with --solid-layer NAME, "+
			`or in Tiled draw collision shapes on tiles or set a "solid" property. `+r.listLayers())
	}
	return r.Summary, nil
}

func (r *reader) open(text []byte, scanned *source.JSON) error {
	var m tileMap
	isWorld := scanned != nil && KindOf(scanned) == "world"
	if !isWorld {
		if err := parse(r.job, text, scanned, "map", &m); err != nil {
			return err
		}
	}
	project, err := r.openProject(r.options.Project, r.path)
	if project != nil {
		r.Project = project.path
		_, r.legend.Project, err = r.resolve(sets{project.Properties}, "")
	}
	if err != nil {
		return err
	} else if isWorld {
		return r.openWorld(scanned)
	}
	if err := r.openMap(&m, &level{path: r.path}, point{}); err != nil {
		return err
	}
	r.world.Properties = r.legend.Maps[0].Properties
	return nil
}

// openMap reads a map's tilesets and lists its layers. at is its top left corner on the screen.
func (r *reader) openMap(m *tileMap, in *level, at point) error {
	g, err := gridOf(m)
	if err != nil {
		return err
	}
	at = at.plus(g.origin(m.Height))
	if len(r.legend.Maps) == 0 {
		r.setGrid(g, m, at)
	} else if g != r.grid {
		return fmt.Errorf("its grid is %s, of %v×%v pixels, and differs from that of %.200q; give a world's maps one grid, or import each into a map of its own",
			g.orientation, g.cell.X, g.cell.Y, r.legend.Maps[0].Name)
	}
	if in.shelf, err = r.shelve(in.path, m.Tilesets...); err != nil {
		return err
	}
	if err := r.number(in.shelf); err != nil {
		return err
	}
	root := flat{level: in, offset: g.ground(at.minus(r.zero)), parallax: point{1, 1}}
	described := legendMap{Position: root.offset.onGround(), Size: [2]int{m.Width, m.Height}, Background: m.BackgroundColor}
	if described.label, err = r.label(in.name, m.Class, "map", m.Properties, in.prefix()); err != nil {
		return err
	}
	described.Layers, err = r.flatten(m, root, m.Layers)
	r.legend.Maps = append(r.legend.Maps, described)
	return err
}

// setGrid takes the first map's grid. An orthogonal world keeps its own origin. In
// any other that may lie within a cell, so the first map's origin takes its place.
func (r *reader) setGrid(g grid, m *tileMap, origin point) {
	r.grid = g
	if g.orientation != orthogonal {
		r.zero = origin
	}
	l := &r.legend
	l.Format, l.Orientation, l.TileSize, l.Skew, l.Tilesets = "tiled", g.orientation, g.cell.pair(), g.skew.pair(), []*legendTileset{}
	if g.orientation == staggered {
		l.StaggerAxis, l.StaggerIndex = cmp.Or(m.StaggerAxis, "y"), cmp.Or(m.StaggerIndex, "odd")
	}
}

func (r *reader) add(l *flat, number int) error {
	if len(l.Chunks) > 0 {
		if err := r.addCells(l, number); err != nil {
			return err
		}
	}
	for _, o := range l.Objects {
		if err := cmp.Or(r.addObject(l, o), r.job.Tick(1)); err != nil {
			return fmt.Errorf("object %d: %w", o.ID, err)
		}
	}
	return nil
}

// maxCompanions bounds the maps, projects, tilesets and templates that one import reads.
const maxCompanions = 1 << 14

func (r *reader) loadText(path string) ([]byte, error) {
	r.companions++
	if r.companions > maxCompanions {
		return nil, roles.TooLarge.Errorf("it uses more than %d maps, tilesets and templates; split it into several", maxCompanions)
	}
	return r.job.LoadText(path)
}
