package vox

import (
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// box is the cells from low to high, both included. The zero box holds none.
type box struct {
	low, high [3]int
	filled    bool
}

func boxOf(cell [3]int) box { return box{cell, cell, true} }

func (b box) with(other box) box {
	if !b.filled {
		return other
	}
	for i := 0; i < len(b.low) && other.filled; i++ {
		b.low[i], b.high[i] = min(b.low[i], other.low[i]), max(b.high[i], other.high[i])
	}
	return b
}

// at returns the cells of the map that a model's box covers in this pose.
func (b box) at(p pose) box {
	if !b.filled {
		return b
	}
	return boxOf(upright(p.cell(b.low))).with(boxOf(upright(p.cell(b.high))))
}

// newModel finds the box around a model's voxels. One that has none, which may
// well be a marker, gets the cell at its middle.
func newModel(size [3]int, voxels []byte) model {
	m := model{size: size, voxels: voxels}
	for v := voxels; len(v) > 0; v = v[4:] {
		if v[3] != 0 {
			m.box = m.box.with(boxOf([3]int{int(v[0]), int(v[1]), int(v[2])}))
		}
	}
	if !m.box.filled {
		m.box = boxOf([3]int{size[0] / 2, size[1] / 2, size[2] / 2})
	}
	return m
}

// mark is a model or a group, with the names that the editor gives it.
type mark struct {
	name, layer string
	box         box
	hidden      bool
}

// says reports whether a person gave either name. MagicaVoxel numbers the layers itself.
func (m mark) says() bool {
	return m.box.filled && (m.name != "" || strings.Trim(m.layer, "0123456789") != "")
}

// addTo makes the mark an object that stands at the middle of its box's bottom.
func (m mark) addTo(w *assemble.World, id int) (err error) {
	var size [3]float64
	for i := range size {
		size[i] = float64(m.box.high[i] - m.box.low[i] + 1)
	}
	at := [3]float64{float64(m.box.low[0]) + size[0]/2, float64(m.box.low[1]), float64(m.box.low[2]) + size[2]/2}
	x, y, z := float32(size[0]/2), float32(size[1]), float32(size[2]/2)
	o := chunk.Object{
		ID: strconv.Itoa(id), Name: m.name, Layer: m.layer, Walkable: true,
		Shapes: []chunk.Shape{{Kind: chunk.Box, Min: [3]float32{-x, 0, -z}, Max: [3]float32{x, y, z}}},
	}
	feet := at
	if m.hidden {
		if o.Properties, err = source.Properties(map[string]any{"visible": false}); err != nil {
			return err
		}
	} else { // its voxels are in the map, so a player starts on top of them
		feet[1] += size[1]
	}
	w.OfferSpawn(feet, &o, assemble.RankSpawn(&o, nil), !m.hidden)
	return w.AddObject(at, o)
}
