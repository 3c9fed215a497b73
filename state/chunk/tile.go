package chunk

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// This file has the two forms of a tile by itself, outside any palette.

func (t *Tile) check() error {
	if t.Flip > FlipH|FlipV|FlipD {
		return fmt.Errorf("flip is %d; it must be from 0 to 7", t.Flip)
	}
	return cmp.Or(checkShapes(t.Shapes, 0, 1), checkText("class", t.Class), checkOwnProperties(t.Properties))
}

func invalidTile(err error) error {
	if err != nil {
		return roles.Invalid.Errorf("invalid tile: %w", err)
	}
	return nil
}

// Encode checks t and returns its binary form. Equal tiles give equal bytes.
func (t *Tile) Encode() ([]byte, error) {
	if err := t.check(); err != nil {
		return nil, invalidTile(err)
	}
	var w writer
	w.tile(t)
	if t.Class != "" || len(t.Properties) > 0 {
		w.bytes([]byte(t.Class))
		w.bytes(t.Properties)
	}
	return w, nil
}

// DecodeTile reads what [Tile.Encode] wrote, and checks it. The tile shares no memory with data.
func DecodeTile(data []byte) (t Tile, err error) {
	r := &reader{data: data, budget: MaxBytes}
	r.tile(&t)
	if len(r.data) > 0 {
		t.Class, t.Properties = string(r.bytes()), bytes.Clone(r.bytes())
	}
	if len(r.data) > 0 {
		r.fail(fmt.Errorf("%d bytes are left over", len(r.data)))
	}
	return t, invalidTile(cmp.Or(r.err, t.check()))
}

// Value checks t and returns it as a map, with the fields that it has in a chunk's JSON form.
func (t *Tile) Value() (value.Value, error) {
	if err := t.check(); err != nil {
		return nil, invalidTile(err)
	}
	text, err := json.Marshal(tileToJSON(t))
	if err != nil {
		return nil, err
	}
	return value.FromJSON(text)
}

// ParseTile reads what [Tile.Value] made, or a game has, and checks it.
func ParseTile(v value.Value) (Tile, error) {
	if !isMap(v) {
		return Tile{}, invalidTile(fmt.Errorf(`it is %.60s, and must be a map such as {"id": 1, "solid": true}`, v))
	}
	var j jsonTile
	if err := parseObject(v.AppendJSON(nil), &j); err != nil {
		return Tile{}, invalidTile(err)
	}
	var b builder
	t := b.tile(&j)
	return t, invalidTile(cmp.Or(b.err, t.check()))
}
