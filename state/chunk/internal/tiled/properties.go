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

// Three kinds of value wait for the project's classes, and become plain in resolver.value.
type (
	// instance is a value of a class, with only the members that were set.
	instance struct {
		class   string
		members properties
	}
	// reference is the ID of an object of the same map.
	reference int64
	// untyped is a whole number in a JSON instance, whose class knows if it is an int, a float or a reference.
	untyped int64
)

type xmlProperty struct {
	Name    string        `xml:"name,attr"`
	Type    string        `xml:"type,attr"`
	Class   string        `xml:"propertytype,attr"`
	Default *string       `xml:"default,attr"` // Value, in a file of object types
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
	*ps, err = propertiesOf(element.List)
	return err
}

func propertiesOf(list []xmlProperty) (ps properties, err error) {
	ps = properties{}
	for _, p := range list {
		if ps[p.Name], err = p.value(); err != nil {
			return nil, fmt.Errorf("the property %.60q is not a valid %.10s", p.Name, p.Type)
		}
	}
	return ps, nil
}

func (p *xmlProperty) value() (x any, err error) {
	text := valueOr(cmp.Or(p.Value, p.Default), p.Text)
	number := cmp.Or(strings.TrimSpace(text), "0")
	switch p.Type {
	case "bool":
		return strconv.ParseBool(strings.ToLower(number))
	case "object":
		id, err := strconv.ParseInt(number, 10, 64)
		return reference(id), err
	case "int":
		return strconv.ParseInt(number, 10, 64)
	case "float":
		return strconv.ParseFloat(number, 64)
	case "class":
		return instance{p.Class, p.Members}, nil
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
		switch p["type"] {
		case "float":
			return float64(x)
		case "object":
			return reference(x)
		}
	case []any:
		if p["type"] == "list" {
			return member(x)
		}
	case map[string]any:
		inMap, _ := p["propertytype"].(string)
		inProject, _ := p["propertyType"].(string)
		return instanceOf(cmp.Or(inMap, inProject), x)
	}
	return p["value"]
}

func instanceOf(class string, members map[string]any) instance {
	for name, x := range members {
		members[name] = member(x)
	}
	return instance{class, members}
}

// member reads a member of a JSON instance. It is a bare value, though a list's items have types.
func member(x any) any {
	switch x := x.(type) {
	case int64:
		return untyped(x)
	case map[string]any:
		return instanceOf("", x)
	case []any:
		for i, item := range x {
			if item, ok := item.(map[string]any); ok && item["type"] != nil && item["value"] != nil {
				x[i] = typed(item)
			}
		}
	}
	return x
}

// merged returns all the properties, those of earlier sets first.
func merged(sets ...properties) properties {
	all := properties{}
	for _, set := range slices.Backward(sets) {
		maps.Copy(all, set)
	}
	return all
}
