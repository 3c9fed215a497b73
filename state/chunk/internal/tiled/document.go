package tiled

import (
	"bytes"
	"cmp"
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
	Orientation     string     `xml:"orientation,attr"`
	Width           int        `xml:"width,attr"`
	Height          int        `xml:"height,attr"`
	TileWidth       float64    `xml:"tilewidth,attr"`
	TileHeight      float64    `xml:"tileheight,attr"`
	SkewX           float64    `xml:"skewx,attr"`
	SkewY           float64    `xml:"skewy,attr"`
	StaggerAxis     string     `xml:"staggeraxis,attr"`
	StaggerIndex    string     `xml:"staggerindex,attr"`
	Class           string     `xml:"class,attr"`
	BackgroundColor string     `xml:"backgroundcolor,attr"`
	Properties      properties `xml:"properties"`
	Tilesets        []tileset  `xml:"tileset"`
	Layers          []layer    `xml:",any"`
}

type layer struct {
	XMLName    xml.Name   `json:"-"`
	Type       string     `xml:"-"`
	Name       string     `xml:"name,attr"`
	Class      string     `xml:"class,attr"`
	X          float64    `xml:"x,attr"` // in cells; only old files move a tile layer so
	Y          float64    `xml:"y,attr"`
	Width      int        `xml:"width,attr"`
	Height     int        `xml:"height,attr"`
	OffsetX    float64    `xml:"offsetx,attr"`
	OffsetY    float64    `xml:"offsety,attr"`
	ParallaxX  *float64   `xml:"parallaxx,attr"`
	ParallaxY  *float64   `xml:"parallaxy,attr"`
	Visible    *bool      `xml:"visible,attr"`
	Opacity    *float64   `xml:"opacity,attr"`
	TintColor  string     `xml:"tintcolor,attr"`
	Properties properties `xml:"properties"`
	Objects    []object   `xml:"object"`
	Layers     []layer    `xml:",any"`
	picture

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
	Name            string                `xml:"name,attr"`
	Class           string                `xml:"class,attr"`
	TileCount       uint32                `xml:"tilecount,attr"`
	Columns         int                   `xml:"columns,attr"`
	Margin          float64               `xml:"margin,attr"`
	Spacing         float64               `xml:"spacing,attr"`
	TileWidth       float64               `xml:"tilewidth,attr"`
	TileHeight      float64               `xml:"tileheight,attr"`
	ObjectAlignment string                `xml:"objectalignment,attr"`
	TileRenderSize  string                `xml:"tilerendersize,attr"`
	FillMode        string                `xml:"fillmode,attr"`
	TileOffset      point                 `xml:"tileoffset"`
	Tiles           tiles                 `xml:"tile"`
	TileProperties  map[uint32]properties `xml:"-"` // before Tiled 1.2
	Properties      properties            `xml:"properties"`
	WangSets        []wangSet             `xml:"wangsets>wangset"`
	// Grid is the projection in which the tiles' collision shapes were drawn.
	Grid struct {
		Orientation string  `xml:"orientation,attr"`
		Width       float64 `xml:"width,attr"`
		Height      float64 `xml:"height,attr"`
	} `xml:"grid"`
	picture
}

// wangSet is a set of terrains, and which of them each side and corner of a tile shows.
type wangSet struct {
	named
	Colors    []named `xml:"wangcolor"`
	WangTiles []struct {
		TileID uint32 `xml:"tileid,attr"`
		WangID wangID `xml:"wangid,attr"`
	} `xml:"wangtile"`
}

type named struct {
	Name       string     `xml:"name,attr"`
	Class      string     `xml:"class,attr"`
	Properties properties `xml:"properties"`
}

type wangID []int

// UnmarshalXMLAttr leaves empty the hexadecimal form of before Tiled 1.5.
func (w *wangID) UnmarshalXMLAttr(a xml.Attr) error {
	if strings.HasPrefix(a.Value, "0x") {
		return nil
	}
	return json.Unmarshal([]byte("["+a.Value+"]"), (*[]int)(w))
}

type tile struct {
	ID          uint32     `xml:"id,attr"`
	Type        string     `xml:"type,attr"`
	Class       string     `xml:"class,attr"` // Type, as Tiled 1.9 spelled it
	X           float64    `xml:"x,attr"`     // these four are its part of its own image
	Y           float64    `xml:"y,attr"`
	Width       float64    `xml:"width,attr"`
	Height      float64    `xml:"height,attr"`
	Properties  properties `xml:"properties"`
	ObjectGroup struct {
		Properties properties `xml:"properties"`
		Objects    []object   `xml:"object"`
	} `xml:"objectgroup"`
	Animation []struct {
		TileID   uint32  `xml:"tileid,attr"`
		Duration float64 `xml:"duration,attr"`
	} `xml:"animation>frame"`
	picture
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
	Visible    *bool      `xml:"visible,attr"`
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

func (p point) plus(q point) point  { return point{p.X + q.X, p.Y + q.Y} }
func (p point) minus(q point) point { return point{p.X - q.X, p.Y - q.Y} }
func (p point) pair() [2]float64    { return [2]float64{p.X, p.Y} }

// onGround returns a point of the ground in the map's three axes.
func (p point) onGround() [3]float64 { return [3]float64{p.X, 0, p.Y} }

// valueOr returns an attribute, or its default if the file leaves it out.
func valueOr[T any](given *T, otherwise T) T { return *cmp.Or(given, &otherwise) }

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
