package gltf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const maxElements = 3 * maxTriangles // in one accessor

// The types of component.
const (
	signedByte    = 5120
	unsignedByte  = 5121
	signedShort   = 5122
	unsignedShort = 5123
	unsignedInt   = 5125
	float         = 5126
)

var (
	componentBytes = map[int]int{signedByte: 1, unsignedByte: 1, signedShort: 2, unsignedShort: 2, unsignedInt: 4, float: 4}
	typeWidths     = map[string]int{"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}
)

func isIndex(componentType int) bool {
	return componentType == unsignedByte || componentType == unsignedShort || componentType == unsignedInt
}

// component reads one number. A normalized integer is scaled into -1 to 1.
func component(b []byte, componentType int, normalized bool) float64 {
	var x, most float64
	switch componentType {
	case signedByte:
		x, most = float64(int8(b[0])), math.MaxInt8
	case unsignedByte:
		x, most = float64(b[0]), math.MaxUint8
	case signedShort:
		x, most = float64(int16(binary.LittleEndian.Uint16(b))), math.MaxInt16
	case unsignedShort:
		x, most = float64(binary.LittleEndian.Uint16(b)), math.MaxUint16
	case unsignedInt:
		return float64(binary.LittleEndian.Uint32(b))
	default:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	if normalized {
		return max(x/most, -1)
	}
	return x
}

// numbers returns an accessor's components in a row, which must not be changed.
func numbers[N float32 | uint32](r *reader, cache map[int][]N, index int, wantType string) ([]N, error) {
	a, err := item("accessor", r.Accessors, index)
	switch {
	case err != nil:
		return nil, err
	case a.Type != wantType || componentBytes[a.ComponentType] == 0 || (wantType == "SCALAR" && (a.Normalized || !isIndex(a.ComponentType))):
		return nil, fmt.Errorf("accessor %d is %.20q of component type %d, which cannot serve as this %s", index, a.Type, a.ComponentType, wantType)
	case a.Count < 0 || a.Count > maxElements:
		return nil, roles.TooLarge.Errorf("accessor %d has %d elements; the limit is %d", index, a.Count, maxElements)
	}
	if cache[index] == nil {
		if cache[index], err = decode[N](r, a); err != nil {
			return nil, fmt.Errorf("accessor %d: %w", index, err)
		}
	}
	return cache[index], nil
}

func decode[N float32 | uint32](r *reader, a *accessor) (out []N, err error) {
	width, size := typeWidths[a.Type], componentBytes[a.ComponentType]
	var dense, where, values elements
	if a.BufferView != nil {
		if dense, err = r.elements(*a.BufferView, a.ByteOffset, a.Count, width*size); err != nil {
			return nil, err
		}
	}
	if s := a.Sparse; s != nil {
		if s.Count < 0 || s.Count > a.Count || !isIndex(s.Indices.ComponentType) {
			return nil, errors.New("its sparse part has a wrong count or type of index")
		}
		if where, err = r.elements(s.Indices.BufferView, s.Indices.ByteOffset, s.Count, componentBytes[s.Indices.ComponentType]); err != nil {
			return nil, err
		}
		if values, err = r.elements(s.Values.BufferView, s.Values.ByteOffset, s.Count, width*size); err != nil {
			return nil, err
		}
	}
	if err := r.job.Spend(4 * width * a.Count); err != nil {
		return nil, err
	}
	out = make([]N, width*a.Count)
	set := func(i int, element []byte) {
		for k := range width {
			out[i*width+k] = N(component(element[k*size:], a.ComponentType, a.Normalized))
		}
	}
	for i := range dense.count {
		set(i, dense.at(i))
	}
	for i := range where.count {
		target := component(where.at(i), a.Sparse.Indices.ComponentType, false)
		if target >= float64(a.Count) {
			return nil, fmt.Errorf("its sparse part replaces element %.0f of %d", target, a.Count)
		}
		set(int(target), values.at(i))
	}
	return out, r.job.Err()
}

// elements are evenly spaced in data, which holds them all.
type elements struct {
	data          []byte
	count, stride int
}

func (e elements) at(i int) []byte { return e.data[i*e.stride:] }

func (r *reader) elements(view, offset, count, size int) (elements, error) {
	v, err := item("buffer view", r.BufferViews, view)
	if err != nil {
		return elements{}, err
	}
	data, err := r.buffer(v.Buffer)
	if err != nil {
		return elements{}, err
	}
	if v.ByteOffset < 0 || v.ByteLength < 0 || v.ByteLength > len(data)-v.ByteOffset {
		return elements{}, fmt.Errorf("buffer view %d reaches outside its buffer", view)
	}
	stride := size
	if v.ByteStride != 0 {
		if stride = v.ByteStride; stride < size || stride > 252 {
			return elements{}, fmt.Errorf("buffer view %d has a stride of %d, for elements of %d bytes", view, stride, size)
		}
	}
	if offset < 0 || offset > v.ByteLength || int64(stride)*int64(count-1)+int64(size) > int64(v.ByteLength-offset) {
		return elements{}, fmt.Errorf("it reaches outside buffer view %d", view)
	}
	return elements{data[v.ByteOffset+offset:], count, stride}, nil
}

// buffer loads a buffer when geometry first needs it.
func (r *reader) buffer(index int) ([]byte, error) {
	if data, ok := r.buffers[index]; ok {
		return data, nil
	}
	b, err := item("buffer", r.Buffers, index)
	if err != nil {
		return nil, err
	}
	data := r.bin
	if b.URI != "" {
		data, err = r.load(b.URI)
	} else if index != 0 || data == nil {
		err = errors.New("it has no uri, and is not a GLB file's binary chunk")
	}
	if err == nil && (b.ByteLength < 0 || len(data) < b.ByteLength) {
		err = fmt.Errorf("it has %d bytes of the %d that it declares; the file is cut short", len(data), b.ByteLength)
	}
	if err != nil {
		return nil, fmt.Errorf("buffer %d: %w", index, err)
	}
	r.buffers[index] = data[:b.ByteLength]
	return r.buffers[index], nil
}

func (r *reader) load(uri string) ([]byte, error) {
	uri = strings.TrimFunc(uri, func(r rune) bool { return r <= ' ' }) // as the specification advises
	if unescaped, err := url.PathUnescape(uri); err == nil {           // otherwise the exporter left a % as it was
		uri = unescaped
	}
	if strings.EqualFold(uri[:min(len(uri), 5)], "data:") {
		kind, text, _ := strings.Cut(uri, ",")
		if !strings.HasSuffix(strings.ToLower(kind), ";base64") {
			return nil, errors.New("its data URI is not base64")
		}
		return source.Base64([]byte(text))
	}
	path, err := source.Companion(r.path, uri)
	if err != nil {
		return nil, err
	}
	// Any bytes pass for vertices, and an import is shared with the room: a
	// stranger's model must not be able to name a private file.
	if within, err := filepath.Rel(filepath.Dir(r.path), path); !strings.EqualFold(filepath.Ext(path), ".bin") && (err != nil || !filepath.IsLocal(within)) {
		return nil, fmt.Errorf("%.200q is outside the map's folder and is not a .bin file; move it beside the map", uri)
	}
	return r.job.Load(path)
}
