package chunk

import (
	"errors"
	"fmt"
	"slices"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Manifest describes a map as a whole. It is the value of ManifestKey.
type Manifest struct {
	ChunkSize  int         `json:"chunk_size"`          // the edge of every chunk, in metres
	Bounds     *Bounds     `json:"bounds,omitempty"`    // of the content, in metres
	Spawn      [3]float64  `json:"spawn"`               // where a player's feet start
	Properties value.Value `json:"properties,omitzero"` // a map, or nil
	// Legend links to a JSON text that describes the file that the map was imported
	// from: its grid, tilesets and layers. docs/reference/importers.md has the fields.
	Legend *value.Link `json:"legend,omitempty"`
	// Images links to the images that the legend lists, end to end.
	Images *value.Link `json:"images,omitempty"`
}

// Bounds is a box, in metres.
type Bounds struct {
	Min [3]float64 `json:"min"`
	Max [3]float64 `json:"max"`
}

// Value checks m and returns it as a map with its JSON field names.
func (m Manifest) Value() (value.Value, error) {
	if err := m.check(); err != nil {
		return nil, roles.Invalid.Errorf("invalid manifest: %w", err)
	}
	if len(m.Properties) == 0 {
		m.Properties = nil
	}
	v, err := value.From(m)
	if err != nil {
		return nil, roles.TooLarge.Errorf("the manifest's properties leave no room for the rest of it: %w", err)
	}
	return v, nil
}

// ParseManifest reads and checks a manifest, which a game may have written: a
// point may hold integers or be a $v3, and unknown fields are ignored. A missing
// chunk_size is DefaultSize.
func ParseManifest(v value.Value) (Manifest, error) {
	m := Manifest{ChunkSize: DefaultSize}
	err := m.parse(v)
	if err == nil {
		err = m.check()
	}
	if err != nil {
		return Manifest{}, roles.Invalid.Errorf("invalid manifest: %w", err)
	}
	return m, nil
}

func (m *Manifest) parse(v value.Value) (err error) {
	fields, ok := fieldsOf(v)
	if !ok {
		return errors.New(`it must be a map, such as {"chunk_size": 32, "spawn": [0, 1, 0]}`)
	}
	if v := fields["chunk_size"]; v != nil {
		var size float64
		if v.Decode(&size) != nil || !within(1, MaxSize, size) || size != float64(int(size)) {
			return fmt.Errorf("chunk_size is %.60s; it must be a whole number from 1 to %d", v, MaxSize)
		}
		m.ChunkSize = int(size)
	}
	if v := fields["spawn"]; v != nil {
		if m.Spawn, err = parsePoint("spawn", v); err != nil {
			return err
		}
	}
	if v := fields["bounds"]; v != nil {
		corners, _ := fieldsOf(v)
		m.Bounds = new(Bounds)
		if m.Bounds.Min, err = parsePoint("bounds.min", corners["min"]); err != nil {
			return err
		}
		if m.Bounds.Max, err = parsePoint("bounds.max", corners["max"]); err != nil {
			return err
		}
	}
	m.Properties = fields["properties"]
	m.Legend, m.Images = linkIn(fields["legend"]), linkIn(fields["images"])
	return nil
}

// linkIn returns nil unless v is a link. A game's manifest may hold anything else
// under these names, which is ignored as an unknown field is.
func linkIn(v value.Value) *value.Link {
	if link := new(value.Link); v != nil && v.Decode(link) == nil {
		return link
	}
	return nil
}

// fieldsOf returns the fields of a map, less those that are null.
func fieldsOf(v value.Value) (fields map[string]value.Value, ok bool) {
	if !isMap(v) || v.Decode(&fields) != nil {
		return nil, false
	}
	for name, field := range fields {
		fields[name] = withoutNull(field)
	}
	return fields, true
}

func withoutNull(v value.Value) value.Value {
	if string(v) == "\xf6" {
		return nil
	}
	return v
}

func parsePoint(name string, v value.Value) (p [3]float64, err error) {
	var decoded any
	if v != nil && v.Decode(&decoded) == nil {
		switch d := decoded.(type) {
		case value.Vec3:
			return d, nil
		case value.Vec3i:
			return [3]float64{float64(d[0]), float64(d[1]), float64(d[2])}, nil
		case []any:
			if len(d) == len(p) && !slices.Contains(d, nil) && v.Decode(&p) == nil {
				return p, nil
			}
		}
	}
	return p, fmt.Errorf("%s is %.60s; it must be three numbers, such as [0, 1, 0]", name, v)
}

func (m Manifest) check() error {
	if m.ChunkSize < 1 || m.ChunkSize > MaxSize {
		return fmt.Errorf("chunk_size is %d; it must be from 1 to %d", m.ChunkSize, MaxSize)
	}
	if !CoordOf(m.Spawn, m.ChunkSize).Valid() {
		return fmt.Errorf("spawn is %v; it must lie within %d chunks of zero", m.Spawn, MaxCoord)
	}
	if b := m.Bounds; b != nil {
		for i := range b.Min {
			if !within(-maxReach, maxReach, b.Min[i], b.Max[i]) || b.Min[i] > b.Max[i] {
				return fmt.Errorf("bounds are %v to %v; they must lie within ±%.0f, with min no greater than max", b.Min, b.Max, float64(maxReach))
			}
		}
	}
	return checkProperties(m.Properties)
}
