package tiled

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

const maxAttributes = 1 << 25

// parse decodes a file of the wanted kind: a map, a world, a tileset or a template.
// scanned is the text as JSON, if that is at hand.
func parse(job *source.Job, text []byte, scanned *source.JSON, want string, into any) (err error) {
	if source.Opens(text, '<') {
		return parseXML(job, text, want, into)
	} else if !source.Opens(text, '{') {
		return fmt.Errorf("it is not a Tiled %s in XML or JSON", want)
	}
	if scanned == nil {
		if scanned, err = job.ScanJSON(text); err != nil {
			return err
		}
	}
	if kind := KindOf(scanned); kind != want {
		return errKind(kind, want)
	}
	return scanned.Decode(into)
}

// KindOf returns which of Tiled's files a JSON text is, or "". Their "type" field
// would say, but older files and other programs leave it out.
func KindOf(text *source.JSON) string {
	switch {
	case text.Has("layers") && text.Has("orientation", "tilewidth", "tilesets"):
		return "map"
	case text.Has("object"):
		return "template"
	case text.Has("tilewidth", "tilecount", "tiles"):
		return "tileset"
	case text.Has("maps", "patterns"):
		return "world"
	case text.Has("folders", "propertyTypes"):
		return "project"
	}
	return ""
}

func errKind(kind, want string) error {
	switch {
	case kind == "":
		return fmt.Errorf("it is not a Tiled %s", want)
	case want == "map":
		return fmt.Errorf("it is a Tiled %s, not a map; import the map itself (.tmx or .tmj)", kind)
	}
	return fmt.Errorf("it is a Tiled %s, not a %s", kind, want)
}

func parseXML(job *source.Job, text []byte, want string, into any) error {
	if bytes.Count(text, []byte("=")) > maxAttributes {
		return roles.TooLarge.Errorf("it has more than %d attributes; save its layers as CSV or base64", maxAttributes)
	}
	raw := xml.NewDecoder(job.Parsing(text))
	raw.CharsetReader = source.Declared
	d := xml.NewTokenDecoder(&counted{raw: raw})
	var root *xml.StartElement
	for root == nil {
		token, err := d.Token()
		if err != nil {
			return errXML(job, raw, err)
		}
		if start, ok := token.(xml.StartElement); ok {
			root = &start
		}
	}
	switch kind := root.Name.Local; kind {
	case want:
		return errXML(job, raw, d.DecodeElement(into, root))
	case "map", "tileset", "template":
		return errKind(kind, want)
	default:
		return fmt.Errorf("it is XML that starts with the element %.40q, not a Tiled %s", kind, want)
	}
}

func errXML(job *source.Job, raw *xml.Decoder, err error) error {
	line, _ := raw.InputPos()
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
		err = errors.New(syntax.Msg)
	}
	switch {
	case job.Err() != nil:
		return job.Err()
	case err == nil || roles.ReasonOf(err) != "":
		return err
	}
	return fmt.Errorf("its XML is damaged on line %d: %s", line, source.Printable(err))
}

// counted passes tokens on while they are within the limits.
type counted struct {
	raw          *xml.Decoder
	depth, items int
	data         int // the depth of the <data> that is open, or zero
}

func (c *counted) Token() (xml.Token, error) {
	token, err := c.raw.RawToken() // the outer decoder matches the tags
	switch t := token.(type) {
	case xml.StartElement:
		c.depth++
		if c.data == 0 || t.Name.Local != "tile" {
			c.items++
		}
		if c.data == 0 && c.depth > 2 && t.Name.Local == "data" { // the root has no cells of its own
			c.data = c.depth
		}
	case xml.EndElement:
		c.depth--
		if c.depth < c.data {
			c.data = 0
		}
	}
	if c.depth > source.MaxDepth {
		return nil, roles.TooLarge.Errorf("it nests more than %d levels deep", source.MaxDepth)
	} else if c.items > source.MaxItems {
		return nil, roles.TooLarge.Errorf("it has more than %d elements; split it into several maps", source.MaxItems)
	}
	return token, err
}
