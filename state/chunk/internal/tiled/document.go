package tiled

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// These types hold both of Tiled's spellings. Where the two differ, a field has
// a type that reads either, or there is a field for each.

type tileMap struct {
	Orientation string     `xml:"orientation,attr"`
	Width       int        `xml:"width,attr"`
	Height      int        `xml:"height,attr"`
	TileWidth   float64    `xml:"tilewidth,attr"`
	TileHeight  float64    `xml:"tileheight,attr"`
	Properties  properties `xml:"properties"`
	Tilesets    []tileset  `xml:"tileset"`
	Layers      []layer    `xml:",any"`
}

type layer struct {
	XMLName    xml.Name   `json:"-"`
	Type       string     `xml:"-"`
	Name       string     `xml:"name,attr"`
	Width      int        `xml:"width,attr"`
	Height     int        `xml:"height,attr"`
	OffsetX    float64    `xml:"offsetx,attr"`
	OffsetY    float64    `xml:"offsety,attr"`
	Properties properties `xml:"properties"`
	Objects    []object   `xml:"object"`
	Layers     []layer    `xml:",any"`

	// XML has these four within <data>.
	Encoding    string  `xml:"-"`
	Compression string  `xml:"-"`
	Data        payload `xml:"-"`
	Chunks      []patch `xml:"-"`
	XMLData     *patch  `xml:"data" json:"-"`
}

type tileset struct {
	FirstGID        uint32                `xml:"firstgid,attr"`
	Source          string                `xml:"source,attr"`
	TileWidth       float64               `xml:"tilewidth,attr"`
	TileHeight      float64               `xml:"tileheight,attr"`
	ObjectAlignment string                `xml:"objectalignment,attr"`
	TileRenderSize  string                `xml:"tilerendersize,attr"`
	FillMode        string                `xml:"fillmode,attr"`
	TileOffset      point                 `xml:"tileoffset"`
	Tiles           tiles                 `xml:"tile"`
	TileProperties  map[uint32]properties `xml:"-"` // before Tiled 1.2
}

type tile struct {
	ID          uint32  `xml:"id,attr"`
	Type        string  `xml:"type,attr"`
	Class       string  `xml:"class,attr"` // Type, as Tiled 1.9 spelled it
	Width       float64 `xml:"width,attr"`
	Height      float64 `xml:"height,attr"`
	ImageWidth  float64 `xml:"-"`
	ImageHeight float64 `xml:"-"`
	XMLImage    struct {
		Width  float64 `xml:"width,attr"`
		Height float64 `xml:"height,attr"`
	} `xml:"image" json:"-"`
	Properties  properties `xml:"properties"`
	ObjectGroup struct {
		Objects []object `xml:"object"`
	} `xml:"objectgroup"`
}

type object struct {
	ID         int64      `xml:"id,attr"`
	Name       string     `xml:"name,attr"`
	Type       string     `xml:"type,attr"`
	Class      string     `xml:"class,attr"`
	Template   string     `xml:"template,attr"`
	GID        uint32     `xml:"gid,attr"`
	X          float64    `xml:"x,attr"`
	Y          float64    `xml:"y,attr"`
	Width      float64    `xml:"width,attr"`
	Height     float64    `xml:"height,attr"`
	Rotation   *float64   `xml:"rotation,attr"`
	Properties properties `xml:"properties"`
	form
}

// form is which kind of shape an object is. The zero form is a rectangle.
type form struct {
	Ellipse  mark     `xml:"ellipse"`
	Capsule  mark     `xml:"capsule"`
	Point    mark     `xml:"point"`
	Polygon  *outline `xml:"polygon"`
	Polyline *outline `xml:"polyline"`
	Text     *struct {
		Text string `xml:",chardata"`
	} `xml:"text"`
}

type template struct {
	Tileset *tileset `xml:"tileset"`
	Object  *object  `xml:"object"`
}

type point struct {
	X float64 `xml:"x,attr"`
	Y float64 `xml:"y,attr"`
}

// mark is an empty element, or true.
type mark bool

func (m *mark) UnmarshalXML(d *xml.Decoder, _ xml.StartElement) error {
	*m = true
	return d.Skip()
}

type outline []point

// maxPoints is what a chunk allows in one outline.
const maxPoints = 1 << 14

func (o *outline) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	var numbers []float64
	for field := range strings.FieldsFuncSeq(attribute(start, "points"), func(r rune) bool { return r == ',' || r <= ' ' }) {
		x, err := strconv.ParseFloat(field, 64)
		if err != nil {
			return fmt.Errorf("a %s has the coordinate %.20q", start.Name.Local, field)
		}
		if numbers = append(numbers, x); len(numbers) > 2*maxPoints {
			return fmt.Errorf("a %s has more than %d points", start.Name.Local, maxPoints)
		}
	}
	if len(numbers)%2 != 0 {
		return fmt.Errorf("a %s has an x without a y", start.Name.Local)
	}
	for pair := range slices.Chunk(numbers, 2) {
		*o = append(*o, point{pair[0], pair[1]})
	}
	return d.Skip()
}

func attribute(start xml.StartElement, name string) string {
	for _, a := range start.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// tiles is an array, or before Tiled 1.2 an object with IDs for keys.
type tiles []tile

func (ts *tiles) UnmarshalJSON(data []byte) error {
	if !source.Opens(data, '{') {
		return json.Unmarshal(data, (*[]tile)(ts))
	}
	if bytes.Count(data, []byte(":")) > source.MaxItems {
		return fmt.Errorf("a tileset has more than %d entries", source.MaxItems)
	}
	var byID map[uint32]tile
	err := json.Unmarshal(data, &byID)
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		t := byID[id]
		t.ID = id
		*ts = append(*ts, t)
	}
	return err
}
