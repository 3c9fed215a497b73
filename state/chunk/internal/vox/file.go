package vox

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/value"
)

// Magic opens every file.
const Magic = "VOX "

const nodeBytes = 256 // for a node, a model or a layer

var errCut = errors.New("it ends early; the file is cut short or damaged")

// file is what an import needs of a .vox.
type file struct {
	models    []model
	nodes     map[int]*node
	layers    map[int]attributes
	materials map[uint32]value.Value // by colour, for those that are more than a colour
	notes     []string               // the names of the palette's rows
	palette   [256]uint32
	size      *[3]int // of the model whose voxels come next
}

type model struct {
	size   [3]int
	voxels []byte // four for each: x, y, z and the colour's index
	box    box
}

// node is a transform, a group or a shape.
type node struct {
	name     string
	hidden   bool
	layer    int // or -1
	pose     pose
	children []int
	shape    bool
	model    int
	entered  bool // the walk is below it
}

func parse(job *source.Job, data []byte) (*file, error) {
	f := &file{nodes: map[int]*node{}, layers: map[int]attributes{}, materials: map[uint32]value.Value{}, palette: defaultPalette()}
	whole := reader{data: data}
	whole.take(len(Magic) + 4) // every version so far only adds kinds of chunk
	id, _, children := whole.chunk()
	if whole.err != nil {
		return nil, whole.err
	} else if id != "MAIN" {
		return nil, fmt.Errorf("it starts with a %q chunk, where MagicaVoxel writes MAIN", id)
	}
	job.Begin("parsing", len(children))
	for main := (reader{data: children}); len(main.data) > 0; {
		before := len(main.data)
		id, content, _ := main.chunk()
		if main.err != nil {
			return nil, main.err
		}
		r := reader{data: content}
		f.read(id, &r)
		if r.err != nil {
			return nil, fmt.Errorf("a %q chunk: %w", id, r.err)
		}
		if len(f.nodes)+len(f.models)+len(f.layers) > source.MaxItems {
			return nil, roles.TooLarge.Errorf("it has more than %d nodes, models and layers", source.MaxItems)
		}
		if err := job.Tick(before - len(main.data)); err != nil {
			return nil, err
		}
	}
	return f, job.Spend(nodeBytes * (len(f.nodes) + len(f.models)))
}

func (f *file) read(id string, r *reader) {
	switch id {
	case "SIZE":
		f.size = &[3]int{r.int(), r.int(), r.int()}
		if min(f.size[0], f.size[1], f.size[2]) < 0 {
			r.fail(fmt.Errorf("the size %v is negative", *f.size))
		}
	case "XYZI":
		if f.size == nil {
			r.fail(errors.New("no SIZE chunk comes before it"))
			return
		}
		f.models, f.size = append(f.models, newModel(*f.size, r.take(4*r.count(4)))), nil
	case "RGBA":
		for i := 1; i < len(f.palette); i++ {
			if color := r.take(4); color != nil {
				f.palette[i] = binary.BigEndian.Uint32(color)
			}
		}
	case "LAYR":
		layer := r.int()
		f.layers[layer] = r.attributes()
	case "MATL":
		f.readMaterial(r)
	case "NOTE":
		f.notes = nil
		for range min(r.count(4), len(f.palette)) {
			f.notes = append(f.notes, textOf(r.take(r.count(1))))
		}
	case "nTRN", "nGRP", "nSHP":
		number := r.int()
		if f.nodes[number] != nil {
			r.fail(fmt.Errorf("two nodes are numbered %d", number))
		}
		f.nodes[number] = r.node(id)
	}
}

// maxMaterialFields bounds what is kept of a material. MagicaVoxel writes about 15.
const maxMaterialFields = 64

// readMaterial keeps a material that is not plain, such as glass, for its colour's tile.
func (f *file) readMaterial(r *reader) {
	index, fields := r.int(), map[string]any{}
	for range min(r.count(8), maxMaterialFields) {
		name := strings.TrimPrefix(textOf(r.take(r.count(1))), "_")
		text := strings.TrimPrefix(textOf(r.take(r.count(1))), "_")
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			fields[name] = x
		} else {
			fields[name] = text
		}
	}
	if kind := fields["type"]; kind == nil || kind == "diffuse" || index < 0 || index >= len(f.palette) {
		return
	}
	properties, err := source.Properties(map[string]any{"material": fields})
	f.materials[uint32(index)] = properties
	if err != nil {
		r.fail(err)
	}
}

// textOf reads a string, for which the format names no encoding.
func textOf(b []byte) string { return strings.ToValidUTF8(string(b), "\uFFFD") }

func (r *reader) node(id string) *node {
	own := r.attributes()
	n := &node{name: own.name, hidden: own.hidden, layer: -1, pose: identity, shape: id == "nSHP"}
	if id == "nGRP" {
		count := r.count(4)
		if count > maxVisits {
			r.fail(errTooManyVisits)
			return n
		}
		for range count {
			n.children = append(n.children, r.int())
		}
		return n
	}
	if !n.shape {
		n.children = []int{r.int()}
		r.int() // reserved
		n.layer = r.int()
	}
	// Both other kinds end with an animation's frames, of which the earliest counts.
	frames, earliest := r.count(4), 0
	if frames == 0 && n.shape {
		n.shape = false
	}
	for i := 0; i < frames && r.err == nil; i++ {
		model := 0
		if n.shape {
			model = r.int()
		}
		if a := r.attributes(); i == 0 || a.frame < earliest {
			earliest, n.model, n.pose = a.frame, model, a.pose
		}
	}
	return n
}

// attributes are the entries of a dictionary that matter to an import.
type attributes struct {
	name   string
	hidden bool
	frame  int
	pose   pose
}

func (r *reader) attributes() attributes {
	a := attributes{pose: identity}
	for left := r.count(8); left > 0 && r.err == nil; left-- {
		key, text := r.take(r.count(1)), r.take(r.count(1))
		switch string(key) {
		case "_name":
			a.name = textOf(text)
		case "_hidden":
			a.hidden = string(text) == "1"
		case "_f":
			a.frame = r.numbers(text, 1)[0]
		case "_t":
			a.pose.shift = r.numbers(text, 3)
		case "_r":
			if bits := r.numbers(text, 1)[0]; !a.pose.setRotation(bits) {
				r.fail(fmt.Errorf("%d is not a rotation", bits))
			}
		}
	}
	return a
}

func (r *reader) numbers(text []byte, want int) (numbers [3]int) {
	fields := strings.Fields(string(text[:min(len(text), 100)]))
	for i, field := range fields {
		n, err := strconv.ParseInt(field, 10, 32)
		if err != nil || i >= want {
			break
		}
		numbers[i] = int(n)
		if i == want-1 && len(fields) == want {
			return numbers
		}
	}
	r.fail(fmt.Errorf("%.40q is not %d whole numbers", text, want))
	return numbers
}

// reader takes from the front of data. After its first failure it gives zeros.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	r.data, r.err = nil, cmp.Or(r.err, err)
}

func (r *reader) take(n int) (b []byte) {
	if n < 0 || n > len(r.data) {
		r.fail(errCut)
		return nil
	}
	b, r.data = r.data[:n], r.data[n:]
	return b
}

func (r *reader) int() int {
	if b := r.take(4); b != nil {
		return int(int32(binary.LittleEndian.Uint32(b)))
	}
	return 0
}

// count reads how many things follow, each of at least size bytes.
func (r *reader) count(size int) int {
	n := r.int()
	if n < 0 || n > len(r.data)/size {
		r.fail(errCut)
		return 0
	}
	return n
}

func (r *reader) chunk() (id string, content, children []byte) {
	name, own, nested := r.take(4), r.int(), r.int()
	return string(name), r.take(own), r.take(nested)
}
