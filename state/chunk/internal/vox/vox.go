// Package vox reads MagicaVoxel files: the models, where the scene graph puts
// them at an animation's first frame, their colours, and their names.
//
// It keeps within the limits of package source, whatever sizes a file declares.
package vox

import (
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// maxVisits bounds a walk of the scene graph, whose nodes may be shared.
const maxVisits = 1 << 22

var errTooManyVisits = roles.TooLarge.Errorf("its scene graph places more than %d nodes", maxVisits)

// Read adds the file's voxels and named objects to w, and returns how many it placed.
func Read(job *source.Job, w *assemble.World, data []byte) (cells, objects int, err error) {
	f, err := parse(job, data)
	if err != nil {
		return 0, 0, err
	}
	total := 0
	err = f.each(func(m model, _ pose) error {
		total += len(m.voxels) / 4
		if total > assemble.MaxCells {
			return roles.TooLarge.Errorf("it places more than %d voxels; split it into several maps", assemble.MaxCells)
		}
		return nil
	}, nil)
	if err != nil {
		return 0, 0, err
	}
	if len(f.nodes) == 0 && len(f.models) > 1 {
		job.Warnf("the file has %d models and no scene graph, so they are an animation's frames; only the first is imported", len(f.models))
	}
	job.Begin("voxels", total)
	layer := w.BeginLayer(chunk.Layer{Name: "voxels"}, func(index uint32) chunk.Tile {
		return chunk.Tile{ID: index, Color: f.palette[index], Solid: true, Properties: f.materials[index]}
	})
	err = f.each(func(m model, p pose) error {
		for v := m.voxels; len(v) > 0; v = v[4:] {
			if err := job.Tick(1); err != nil {
				return err
			}
			if v[3] == 0 { // no colour has this index
				continue
			}
			if err := layer.Set(upright(p.cell([3]int{int(v[0]), int(v[1]), int(v[2])})), uint32(v[3])); err != nil {
				return err
			}
			cells++
		}
		return nil
	}, func(m mark) error {
		objects++
		return m.addTo(w, objects)
	})
	if err != nil {
		return 0, 0, err
	}
	if slices.ContainsFunc(f.notes, func(note string) bool { return note != "" }) {
		w.Legend = map[string]any{"format": "vox", "palette_notes": f.notes}
	}
	return cells, objects, layer.End()
}

// upright turns a cell of the file, where z is up, into one of the map.
func upright(at [3]int) [3]int { return [3]int{at[0], at[2], -at[1] - 1} }

// each visits every visible instance of a model. If named is not nil, it gets each
// model or group that has a name or is in a layer with one, hidden or not.
func (f *file) each(visit func(model, pose) error, named func(mark) error) (err error) {
	if len(f.nodes) > 0 {
		_, err = (&walk{file: f, visit: visit, named: named}).enter(0, within{pose: identity})
	} else if len(f.models) > 0 {
		err = visit(f.models[0], identity)
	}
	return err
}

type walk struct {
	*file
	visit  func(model, pose) error
	named  func(mark) error
	visits int
}

// within is what a node inherits.
type within struct {
	pose   pose
	depth  int
	hidden bool
}

// enter returns the box around the node's voxels.
func (w *walk) enter(number int, in within) (around box, err error) {
	w.visits++
	n := w.nodes[number]
	switch {
	case n == nil:
		return around, fmt.Errorf("its scene graph needs a node %d, which it lacks", number)
	case n.entered:
		return around, fmt.Errorf("its scene graph has a cycle: node %d contains itself", number)
	case in.depth > source.MaxDepth:
		return around, roles.TooLarge.Errorf("its scene graph is more than %d nodes deep", source.MaxDepth)
	case w.visits > maxVisits:
		return around, errTooManyVisits
	}
	var layer attributes
	if n.layer >= 0 {
		layer = w.layers[n.layer]
	}
	in.hidden = in.hidden || n.hidden || layer.hidden
	if n.shape {
		return w.place(number, n.model, in)
	}
	n.entered = true
	defer func() { n.entered = false }()
	for _, child := range n.children {
		below, err := w.enter(child, within{in.pose.times(n.pose), in.depth + 1, in.hidden})
		if err != nil {
			return around, err
		}
		around = around.with(below)
	}
	if m := (mark{n.name, layer.name, around, in.hidden}); w.named != nil && m.says() {
		err = w.named(m)
	}
	return around, err
}

func (w *walk) place(number, index int, in within) (around box, err error) {
	if index < 0 || index >= len(w.models) {
		return around, fmt.Errorf("node %d shows model %d, and there are %d models", number, index, len(w.models))
	}
	m, centred := w.models[index], identity
	centred.shift = [3]int{-m.size[0] / 2, -m.size[1] / 2, -m.size[2] / 2}
	p := in.pose.times(centred)
	if !in.hidden {
		err = w.visit(m, p)
	}
	return m.box.at(p), err
}

// pose maps a point v to sign[i]*v[axis[i]] + shift[i] on each axis i.
type pose struct{ axis, sign, shift [3]int }

var identity = pose{axis: [3]int{0, 1, 2}, sign: [3]int{1, 1, 1}}

// setRotation reads the format's one byte: two bits each for the axes of the
// first two rows, then a bit for each row's sign.
func (p *pose) setRotation(bits int) bool {
	first, second := bits&3, bits>>2&3
	if first == second || first == 3 || second == 3 {
		return false
	}
	p.axis = [3]int{first, second, 3 - first - second}
	for i := range p.sign {
		p.sign[i] = 1 - 2*(bits>>(4+i)&1)
	}
	return true
}

// times returns the pose that applies inner and then p.
func (p pose) times(inner pose) (both pose) {
	for i, from := range p.axis {
		both.axis[i] = inner.axis[from]
		both.sign[i] = p.sign[i] * inner.sign[from]
		both.shift[i] = p.sign[i]*inner.shift[from] + p.shift[i]
	}
	return both
}

// cell returns the cell into which p moves the middle of the cell v.
func (p *pose) cell(v [3]int) (at [3]int) {
	for i, from := range p.axis {
		at[i] = p.sign[i]*v[from] + min(p.sign[i], 0) + p.shift[i]
	}
	return at
}
