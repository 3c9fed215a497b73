package value

import (
	"reflect"

	"github.com/worldnode/worldnode/state/cborhead"
)

// The tagged types, for use with [From] and [Value.Decode]. Their components
// are in the order that Godot's constructors take them.
type (
	// Vec2 is x, y.
	Vec2 [2]float64
	// Vec3 is x, y, z.
	Vec3 [3]float64
	// Vec4 is x, y, z, w.
	Vec4 [4]float64
	// Vec2i is x, y.
	Vec2i [2]int64
	// Vec3i is x, y, z.
	Vec3i [3]int64
	// Vec4i is x, y, z, w.
	Vec4i [4]int64
	// Quat is a quaternion: x, y, z, w.
	Quat [4]float64
	// Color is red, green, blue, alpha.
	Color [4]float64
	// Basis is the x, y and z axes, three numbers each.
	Basis [9]float64
	// Transform2D is the x axis, the y axis and the origin, two numbers each.
	Transform2D [6]float64
	// Transform is the x, y and z axes and the origin, three numbers each.
	Transform [12]float64
	// Rect2 is a position and a size, two numbers each.
	Rect2 [4]float64
	// AABB is a position and a size, three numbers each.
	AABB [6]float64
	// Plane is a normal's x, y and z, then the distance from the origin.
	Plane [4]float64
)

const (
	tagDateText      = 0
	tagEpoch         = 1
	tagBignum        = 2
	tagNegBignum     = 3
	tagLink          = 42
	tagFirstShape    = 0xb700
	tagSelfDescribed = 55799
)

// A shape is a tagged type: a tag over an array of so many numbers.
type shape struct {
	tag    uint64
	name   string // its key in JSON
	len    int
	ints   bool
	goType reflect.Type
}

// shapes is in tag order, without gaps. Tags are stored, so they never change.
var shapes = [...]shape{
	newShape[Vec2](0xb700, "$v2"),
	newShape[Vec3](0xb701, "$v3"),
	newShape[Vec4](0xb702, "$v4"),
	newShape[Vec2i](0xb703, "$v2i"),
	newShape[Vec3i](0xb704, "$v3i"),
	newShape[Vec4i](0xb705, "$v4i"),
	newShape[Quat](0xb706, "$quat"),
	newShape[Color](0xb707, "$color"),
	newShape[Basis](0xb708, "$basis"),
	newShape[Transform2D](0xb709, "$transform2d"),
	newShape[Transform](0xb70a, "$transform"),
	newShape[Rect2](0xb70b, "$rect2"),
	newShape[AABB](0xb70c, "$aabb"),
	newShape[Plane](0xb70d, "$plane"),
}

func newShape[T any](tag uint64, name string) shape {
	t := reflect.TypeFor[T]()
	return shape{tag, name, t.Len(), t.Elem().Kind() == reflect.Int64, t}
}

func shapeByTag(tag uint64) *shape {
	if i := tag - tagFirstShape; i < uint64(len(shapes)) {
		return &shapes[i]
	}
	return nil
}

func shapeByName(name []byte) *shape {
	for i := range shapes {
		if shapes[i].name == string(name) {
			return &shapes[i]
		}
	}
	return nil
}

func (s *shape) mismatch() *fault {
	of := "doubles"
	if s.ints {
		of = "integers"
	}
	return invalidf("%s (tag %d) takes an array of %d %s", s.name, s.tag, s.len, of)
}

// checkForeignTag tests a tag that is neither a link nor a shape, given the head
// of its content. CBOR libraries refuse or rewrite the few that it rules out, so
// those would not survive a trip inside a message.
func checkForeignTag(tag uint64, content cborhead.Head) *fault {
	switch {
	case tag == tagDateText && content.Major() != cborhead.Text:
		return invalid("tag 0, a date, takes text")
	case tag == tagEpoch && !content.IsInt() && !content.IsFloat():
		return invalid("tag 1, a time, takes a number")
	case tag == tagBignum || tag == tagNegBignum:
		return invalidf("tag %d, a big integer, is never stored; use a plain integer", tag)
	case tag == tagSelfDescribed:
		return invalidf("tag %d only marks data as CBOR and is never stored; leave it out", tag)
	}
	return nil
}
