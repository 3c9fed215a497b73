package value

import (
	"reflect"

	"github.com/worldnode/worldnode/state/cborhead"
)

// positionFields are where an object may have its position, the first choice first.
var positionFields = [...]string{"position", "pos", "transform"}

// Position returns the point in the world that a value stands for: that of a vector, a transform's origin, or an array that starts
// with two or three numbers, or else of such a field of an object. A point of two dimensions lies on the ground, as a Tiled map does.
func (v Value) Position() (point [3]float64, ok bool) {
	h := cborhead.Read(v)
	if h.Major() != cborhead.Map {
		return pointIn(v)
	}
	for _, name := range positionFields {
		rest := []byte(v[h.Size:])
		for range h.Arg {
			key, field := cborhead.Read(rest), cborhead.Skip(rest)
			if key.Major() == cborhead.Text && string(rest[key.Size:len(rest)-len(field)]) == name {
				if point, ok = pointIn(field); ok {
					return point, true
				}
			}
			rest = cborhead.Skip(field)
		}
	}
	return point, false
}

// beforePoint has the tagged types that end with a point, and how many of their numbers come before it.
var beforePoint = map[reflect.Type]int{
	reflect.TypeFor[Vec2](): 0, reflect.TypeFor[Vec3](): 0, reflect.TypeFor[Vec2i](): 0, reflect.TypeFor[Vec3i](): 0,
	reflect.TypeFor[Transform2D](): 4, reflect.TypeFor[Transform](): 9,
}

func pointIn(item []byte) (point [3]float64, ok bool) {
	h, before := cborhead.Read(item), 0
	if h.Major() == cborhead.Tag {
		s := shapeByTag(h.Arg)
		if s == nil {
			return point, false
		}
		if before, ok = beforePoint[s.goType]; !ok {
			return point, false
		}
		item = item[h.Size:]
		h = cborhead.Read(item)
	}
	if h.Major() != cborhead.Array || h.Arg < 2 {
		return point, false
	}
	item = item[h.Size:]
	for range before {
		item = cborhead.Skip(item)
	}
	count := min(int(h.Arg)-before, len(point))
	for i := range count {
		switch n := cborhead.Read(item); {
		case n.IsFloat():
			point[i], item = n.Float(), item[n.Size:]
		case n.IsInt():
			point[i], item = float64(n.Int()), item[n.Size:]
		default:
			return [3]float64{}, false
		}
	}
	if count == 2 {
		point[1], point[2] = 0, point[1]
	}
	return point, true
}
