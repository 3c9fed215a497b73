package chunk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/routes/textfile"
	"github.com/worldnode/worldnode/state/value"
)

// MarshalJSON checks c and returns its JSON form, which loses nothing.
func (c *Chunk) MarshalJSON() ([]byte, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	return json.Marshal(jsonChunk{
		Size:        whole(c.Size),
		Layers:      convert(c.Layers, layerToJSON),
		Heightfield: heightfieldToJSON(c.Heightfield),
		Meshes:      convert(c.Meshes, meshToJSON),
		Objects:     convert(c.Objects, objectToJSON),
		Properties:  c.Properties,
	})
}

// UnmarshalJSON reads the JSON form and checks it. Without a "size" it keeps
// c.Size, or takes DefaultSize if that is zero. An error leaves c as it was.
func (c *Chunk) UnmarshalJSON(data []byte) error {
	data = textfile.Decode(data)
	if len(data) > maxJSONBytes || bytes.Count(data, []byte("{")) > maxJSONObjects || countParts(data) > maxJSONObjects {
		return errTooHeavy()
	}
	j := jsonChunk{Size: whole(c.Size)}
	if j.Size == 0 {
		j.Size = DefaultSize
	}
	if err := parseObject(data, &j); err != nil {
		return roles.Invalid.Errorf("invalid chunk: %w", err)
	}
	read := Chunk{Size: int(j.Size), Properties: withoutNull(j.Properties)}
	b := builder{size: read.Size, fills: MaxBytes / weightCell}
	read.Layers = each(&b, "layers", j.Layers, b.layer)
	read.Meshes = convert(j.Meshes, meshFromJSON)
	read.Objects = each(&b, "objects", j.Objects, b.object)
	if h := j.Heightfield; h != nil {
		read.Heightfield = &Heightfield{int(h.Columns), int(h.Rows), h.Heights}
	}
	if errors.Is(b.err, errHeavy) {
		return errTooHeavy()
	} else if b.err != nil {
		return roles.Invalid.Errorf("invalid chunk: %w", b.err)
	}
	if err := read.Check(); err != nil {
		return err
	}
	*c = read
	return nil
}

type jsonChunk struct {
	Size        whole            `json:"size"`
	Layers      []jsonLayer      `json:"layers,omitempty"`
	Heightfield *jsonHeightfield `json:"heightfield,omitempty"`
	Meshes      []jsonMesh       `json:"meshes,omitempty"`
	Objects     []jsonObject     `json:"objects,omitempty"`
	Properties  value.Value      `json:"properties,omitempty"`
}

// parseObject reads one JSON object into a struct that has all of its fields.
func parseObject(data []byte, into any) error {
	if !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		return errors.New("its JSON form is an object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot hold this %.60s", mismatch.Field, mismatch.Value)
	} else if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("at byte %d: %w", syntax.Offset, err)
	} else if err != nil {
		return fmt.Errorf("%.300s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("something follows the closing brace")
	}
	return nil
}

// numbers is a flat array. Unlike a plain slice it refuses null, which is how
// JavaScript writes NaN, and takes 1.0 for 1, which is how Godot may write it.
type numbers[N int | uint16 | uint32 | float32] []N

func (ns *numbers[N]) UnmarshalJSON(data []byte) error {
	*ns = nil
	inner, ok := bytes.CutPrefix(data, []byte("["))
	if string(data) == "null" {
		return nil
	} else if !ok {
		return &json.UnmarshalTypeError{Value: "value; it is an array of numbers"}
	}
	if inner = bytes.TrimSpace(inner[:len(inner)-1]); len(inner) == 0 {
		return nil
	}
	_, fractions := any(N(0)).(float32)
	precision := 64
	if fractions {
		precision = 32
	}
	*ns = make([]N, 0, min(bytes.Count(inner, []byte(","))+1, MaxBytes/weightCell))
	for item := range bytes.SplitSeq(inner, []byte(",")) {
		item = bytes.TrimSpace(item)
		x, err := strconv.ParseFloat(string(item), precision)
		if err != nil || (!fractions && float64(N(x)) != x) {
			return &json.UnmarshalTypeError{Value: fmt.Sprintf("item: %.30q", item)}
		}
		if len(*ns) == cap(*ns) {
			return errHeavy
		}
		*ns = append(*ns, N(x))
	}
	return nil
}

// whole is one number that, like those in an array, may be written 1.0.
type whole uint32

func (w *whole) UnmarshalJSON(data []byte) error {
	x, err := strconv.ParseFloat(string(data), 64)
	if err != nil || float64(whole(x)) != x {
		return &json.UnmarshalTypeError{Value: fmt.Sprintf("value: %.30q", data)}
	}
	*w = whole(x)
	return nil
}

// convert returns nil for an empty list.
func convert[A, B any](list []A, f func(*A) B) []B {
	out := slices.Grow([]B(nil), len(list))
	for i := range list {
		out = append(out, f(&list[i]))
	}
	return out
}
