package source

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/value"
)

// Plain decodes a custom property. A whole number becomes an integer, and no
// key is special.
func Plain(raw []byte) (any, error) {
	if len(raw) > 16*value.MaxSize {
		return nil, roles.TooLarge.Errorf("a property has %d bytes; all of one owner's must fit in %d KiB", len(raw), value.MaxSize>>10)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var x any
	if err := decoder.Decode(&x); err != nil {
		return nil, err
	}
	return withNumbers(x), nil
}

func withNumbers(x any) any {
	switch x := x.(type) {
	case json.Number:
		if n, err := x.Int64(); err == nil {
			return n
		}
		f, _ := x.Float64() // infinite, when out of range
		return f
	case []any:
		for i := range x {
			x[i] = withNumbers(x[i])
		}
	case map[string]any:
		for key := range x {
			x[key] = withNumbers(x[key])
		}
	}
	return x
}

// Properties returns custom properties as a value, which is nil if there are none.
func Properties(properties map[string]any) (value.Value, error) {
	if len(properties) == 0 {
		return nil, nil
	}
	v, err := value.From(properties)
	if errors.Is(err, value.ErrTooLarge) {
		return nil, roles.TooLarge.Errorf("its properties do not fit in %d KiB", value.MaxSize>>10)
	} else if err != nil {
		return nil, fmt.Errorf("its properties: %s", Printable(err))
	}
	return v, nil
}

// Verdict is what custom properties say to a question of yes or no.
type Verdict uint8

// The verdicts. Unsaid is zero, so cmp.Or finds the first that was given.
const (
	Unsaid Verdict = iota
	No
	Yes
)

// Flag reads the properties of these names, in any letter case, each a bool or
// its text. If they differ, Yes wins.
func Flag(properties map[string]any, names ...string) (v Verdict) {
	for name, x := range properties {
		if !slices.Contains(names, strings.ToLower(strings.TrimSpace(name))) {
			continue
		}
		if truth, err := strconv.ParseBool(strings.ToLower(strings.TrimSpace(fmt.Sprint(x)))); truth {
			v = Yes
		} else if err == nil {
			v = max(v, No)
		}
	}
	return v
}

// Solid reads the properties that say whether something collides.
func Solid(properties map[string]any) Verdict {
	return Flag(properties, "solid", "collides", "collidable")
}
