package tiled

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/value"
)

const maxClassDepth = 32 // classes and lists within each other

// classes are a project's classes with their members' defaults. A map stores only
// the members that differ from those, so it cannot be understood without them.
type classes struct {
	known   bool // a project was read, or the user said that there is none
	members map[classUse]properties
}

// classUse is a class's name and a kind of thing that may have it: "map", "layer",
// "object", "tile", "property" and so on.
type classUse struct{ name, use string }

// sets are the places where one thing's properties come from, the strongest first.
type sets []properties

// of returns a thing's own properties, and behind them its class's.
func (c classes) of(own properties, class, use string) sets {
	return sets{own, c.members[classUse{class, use}]}
}

// solid returns the strongest word on whether the thing collides.
func (s sets) solid() (v source.Verdict) {
	for _, set := range s {
		v = cmp.Or(v, source.Solid(set))
	}
	return v
}

// resolver makes plain values of one thing's properties.
type resolver struct {
	classes
	prefix string // of the IDs of the map's objects
	left   int    // values that may still be made: classes within classes multiply
}

// resolve returns every property of s as a plain value, and all of them encoded.
func (r *reader) resolve(s sets, prefix string) (map[string]any, value.Value, error) {
	if !slices.ContainsFunc(s, func(set properties) bool { return len(set) > 0 }) {
		return nil, nil, nil
	}
	plain, err := (&resolver{r.classes, prefix, value.MaxSize}).members(s, 0)
	if err != nil {
		return nil, nil, err
	}
	encoded, err := source.Properties(plain)
	return plain, encoded, cmp.Or(err, r.job.Spend(len(encoded)), r.job.Err())
}

func (r *resolver) members(s sets, depth int) (plain map[string]any, err error) {
	stacks := map[string][]any{}
	for _, set := range s {
		for name, x := range set {
			stacks[name] = append(stacks[name], x)
		}
	}
	plain = make(map[string]any, len(stacks))
	for _, name := range slices.Sorted(maps.Keys(stacks)) { // so that the error is always the same
		if plain[name], err = r.value(stacks[name], depth); err != nil && depth == 0 {
			return nil, fmt.Errorf("the property %.60q: %w", name, err)
		} else if err != nil {
			return nil, err
		}
	}
	return plain, nil
}

// value returns the first of stack, which is one property as each set gives it.
// The rest supply a class's unset members, and the type that JSON leaves out of a member.
func (r *resolver) value(stack []any, depth int) (x any, err error) {
	r.left--
	if r.left < 0 {
		return nil, roles.TooLarge.Errorf("its classes' members do not fit in %d KiB", value.MaxSize>>10)
	} else if depth > maxClassDepth {
		return nil, errors.New("its class contains itself, or nests more than " + strconv.Itoa(maxClassDepth) + " deep")
	}
	switch top := stack[0].(type) {
	case instance:
		return r.instance(stack, depth)
	case []any:
		list := make([]any, len(top))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = r.value(top[i:i+1], depth+1)
		}
		return list, err
	case reference:
		return r.reference(top), nil
	case untyped:
		switch stack[len(stack)-1].(type) {
		case float64:
			return float64(top), nil
		case reference:
			return r.reference(reference(top)), nil
		}
		return int64(top), nil
	}
	return stack[0], nil
}

func (r *resolver) instance(stack []any, depth int) (map[string]any, error) {
	var s sets
	var class string
	for _, x := range stack {
		if in, ok := x.(instance); ok && (class == "" || in.class == "" || in.class == class) {
			s, class = append(s, in.members), cmp.Or(class, in.class)
		}
	}
	if class != "" && !r.known {
		return nil, fmt.Errorf("the defaults of its class %.60q are in a Tiled project, and there is none in the map's folder or above; "+
			"name it with --project FILE, or do without them with --project %s", class, NoProject)
	}
	return r.members(append(s, r.classes.members[classUse{class, "property"}]), depth+1)
}

// reference spells an object's ID as the object has it. Zero refers to nothing.
func (r *resolver) reference(id reference) any {
	if r.prefix == "" || id == 0 {
		return int64(id)
	}
	return r.prefix + strconv.FormatInt(int64(id), 10)
}
