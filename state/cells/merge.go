package cells

import (
	"cmp"
	"slices"
)

// merge is the merge rule. It returns the edits of some patches that still count, in the order in which they are
// laid: by stamp, and then in the order of their patches. An edit stops counting once a later one has set its
// cell, either in its layer or in all of them. Merging some of a series' patches beforehand changes nothing.
//
// It modifies the patches.
func merge(size int, patches ...*patch) *patch {
	layers, tiles := table{limit: maxLayersRead}, table{limit: maxTilesRead}
	merged, runs := &patch{size: size}, make([][]edit, len(patches))
	for i, p := range patches {
		runs[i] = renumber(p, &layers, &tiles)
		merged.witnesses = append(merged.witnesses, p.witnesses...)
	}
	slices.SortStableFunc(merged.witnesses, func(a, b witness) int { return cmp.Compare(a.stroke, b.stroke) })
	merged.layers, merged.tiles = layers.names, tiles.names
	merged.edits = newShadow(size).filter(mergeRuns(runs))
	// Numbering afresh, in the order of use, leaves out what only the overwritten edits used.
	layers, tiles = table{limit: maxLayersRead}, table{limit: maxTilesRead}
	merged.edits = renumber(merged, &layers, &tiles)
	merged.layers, merged.tiles = layers.names, tiles.names
	return merged
}

// table numbers names from 1, up to a limit.
type table struct {
	names   []string
	numbers map[string]int
	limit   int
}

// number returns -1 for a new name if the table is full.
func (t *table) number(name string) int {
	if n, known := t.numbers[name]; known {
		return n
	}
	if len(t.names) == t.limit {
		return -1
	}
	if t.numbers == nil {
		t.numbers = map[string]int{}
	}
	t.names = append(t.names, name)
	t.numbers[name] = len(t.names)
	return len(t.names)
}

// renumber returns a patch's edits with the tables' numbers in place of its own, less those that the tables have no room for.
func renumber(p *patch, layers, tiles *table) []edit {
	layerNumbers, tileNumbers := make([]int, len(p.layers)+1), make([]int, len(p.tiles)+1)
	kept := p.edits[:0]
	for _, e := range p.edits {
		if e.layer != 0 && layerNumbers[e.layer] == 0 {
			layerNumbers[e.layer] = layers.number(p.layers[e.layer-1])
		}
		if e.tile != 0 && tileNumbers[e.tile] == 0 {
			tileNumbers[e.tile] = tiles.number(p.tiles[e.tile-1])
		}
		if layer, tile := layerNumbers[e.layer], tileNumbers[e.tile]; layer >= 0 && tile >= 0 {
			e.layer, e.tile = uint8(layer), uint16(tile)
			kept = append(kept, e)
		}
	}
	return kept
}

// mergeRuns is the merging half of a merge sort: it joins lists that are each in the order of their stamps. Ties keep the lists' order.
func mergeRuns(runs [][]edit) []edit {
	switch len(runs) {
	case 0:
		return nil
	case 1:
		return runs[0]
	}
	a, b := mergeRuns(runs[:len(runs)/2]), mergeRuns(runs[len(runs)/2:])
	both := make([]edit, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if b[0].stamp < a[0].stamp {
			both, b = append(both, b[0]), b[1:]
		} else {
			both, a = append(both, a[0]), a[1:]
		}
	}
	return append(append(both, a...), b...)
}

// smallChunk is the largest edge at which a table of all a chunk's cells is cheap.
const smallChunk = 64

// shadow is the cells that later edits have set, for each layer's number.
type shadow struct {
	words  int        // in one layer's bitmap; 0 if the chunk is too large for those
	dense  [][]uint64 // by layer
	sparse map[edit]bool
}

func newShadow(size int) *shadow {
	if size > smallChunk {
		return &shadow{sparse: map[edit]bool{}}
	}
	return &shadow{words: (size*size*size + 63) / 64, dense: make([][]uint64, maxLayersRead+1)}
}

func (s *shadow) has(layer uint8, cell uint32) bool {
	if s.sparse != nil {
		return s.sparse[edit{layer: layer, cell: cell}]
	}
	return s.dense[layer] != nil && s.dense[layer][cell/64]&(1<<(cell%64)) != 0
}

func (s *shadow) add(layer uint8, cell uint32) {
	if s.sparse != nil {
		s.sparse[edit{layer: layer, cell: cell}] = true
		return
	}
	if s.dense[layer] == nil {
		s.dense[layer] = make([]uint64, s.words)
	}
	s.dense[layer][cell/64] |= 1 << (cell % 64)
}

// filter goes from the newest edit to the oldest, and keeps in place those that are not in the shadow of a later one.
func (s *shadow) filter(edits []edit) []edit {
	start := len(edits)
	for _, e := range slices.Backward(edits) {
		if !s.has(0, e.cell) && !s.has(e.layer, e.cell) {
			s.add(e.layer, e.cell)
			start--
			edits[start] = e
		}
	}
	return edits[start:]
}
