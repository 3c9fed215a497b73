package tiled

import (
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

// properties are custom properties. Both spellings give the same values.
type properties map[string]any

type xmlProperty struct {
	Name    string        `xml:"name,attr"`
	Type    string        `xml:"type,attr"`
	Value   *string       `xml:"value,attr"`
	Text    string        `xml:",chardata"`
	Members properties    `xml:"properties"`
	Items   []xmlProperty `xml:"item"`
}

func (ps *properties) UnmarshalXML(d *xml.Decoder, start xml.StartElement) (err error) {
	var element struct {
		List []xmlProperty `xml:"property"`
	}
	if err := d.DecodeElement(&element, &start); err != nil {
		return err
	}
	*ps = properties{}
	for _, p := range element.List {
		if (*ps)[p.Name], err = p.value(); err != nil {
			return fmt.Errorf("the property %.60q is not a valid %.10s", p.Name, p.Type)
		}
	}
	return nil
}

func (p *xmlProperty) value() (x any, err error) {
	text := p.Text
	if p.Value != nil {
		text = *p.Value
	}
	number := cmp.Or(strings.TrimSpace(text), "0")
	switch p.Type {
	case "bool":
		return strconv.ParseBool(strings.ToLower(number))
	case "int", "object":
		return strconv.ParseInt(number, 10, 64)
	case "float":
		return strconv.ParseFloat(number, 64)
	case "class":
		return map[string]any(p.Members), nil
	case "list":
		list := make([]any, len(p.Items))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = p.Items[i].value()
		}
		return list, err
	}
	return text, nil
}

func (ps *properties) UnmarshalJSON(data []byte) error {
	x, err := source.Plain(data)
	switch x := x.(type) {
	case map[string]any: // before Tiled 1.2
		*ps = x
	case []any:
		*ps = properties{}
		for _, entry := range x {
			p, _ := entry.(map[string]any)
			name, ok := p["name"].(string)
			if !ok {
				return &json.UnmarshalTypeError{Value: "property without a name"}
			}
			(*ps)[name] = typed(p)
		}
	}
	return err
}

// typed returns the value of a JSON property, or of an item in a list.
func typed(p map[string]any) any {
	switch x := p["value"].(type) {
	case int64:
		if p["type"] == "float" {
			return float64(x)
		}
	case []any:
		for i, item := range x {
			if item, ok := item.(map[string]any); ok && p["type"] == "list" {
				x[i] = typed(item)
			}
		}
	}
	return p["value"]
}

// verdict is what is said about whether something is solid.
type verdict uint8

const (
	unsaid verdict = iota
	no
	yes
	chosen // by the person who imports, which no property overrides
)

// solid reads the properties "solid" and "collides". If they differ, yes wins.
func (ps properties) solid() (v verdict) {
	for name, x := range ps {
		if name = strings.TrimSpace(name); !strings.EqualFold(name, "solid") && !strings.EqualFold(name, "collides") {
			continue
		}
		if truth, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(fmt.Sprint(x)))); truth {
			v = yes
		} else if err == nil {
			v = max(v, no)
		}
	}
	return v
}

// merged returns all the properties, those of earlier sets first.
func merged(sets ...properties) properties {
	all := properties{}
	for _, set := range slices.Backward(sets) {
		maps.Copy(all, set)
	}
	return all
}
