package chunk

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/roles"
)

// MaxCoord bounds a chunk's coordinates, on either side of zero.
const MaxCoord = 1 << 20

// The keys of a map's index.
const (
	KeyPrefix   = "world:chunks:"
	ManifestKey = KeyPrefix + "manifest"
)

// Coord is a chunk's place in a map: its lowest corner, divided by the chunk size.
type Coord [3]int32

// CoordOf returns the chunk that holds a point. A point beyond MaxCoord chunks
// gives a Coord that is not Valid.
func CoordOf(point [3]float64, size int) (c Coord) {
	for i, p := range point {
		c[i] = MaxCoord + 1
		if cell := math.Floor(p / float64(size)); math.Abs(cell) <= MaxCoord {
			c[i] = int32(cell)
		}
	}
	return c
}

// Valid reports whether c is within MaxCoord on every axis.
func (c Coord) Valid() bool {
	return max(c[0], c[1], c[2]) <= MaxCoord && min(c[0], c[1], c[2]) >= -MaxCoord
}

// Origin returns the chunk's lowest corner, in metres.
func (c Coord) Origin(size int) [3]float64 {
	return [3]float64{float64(int64(c[0]) * int64(size)), float64(int64(c[1]) * int64(size)), float64(int64(c[2]) * int64(size))}
}

// Compare orders coordinates by x, then y, then z.
func (c Coord) Compare(other Coord) int {
	return cmp.Or(cmp.Compare(c[0], other[0]), cmp.Compare(c[1], other[1]), cmp.Compare(c[2], other[2]))
}

// String returns "x,y,z".
func (c Coord) String() string { return fmt.Sprintf("%d,%d,%d", c[0], c[1], c[2]) }

// Key returns the key that links to the chunk at c.
func (c Coord) Key() string { return fmt.Sprintf("%s%d:%d:%d", KeyPrefix, c[0], c[1], c[2]) }

// ParseCoord reads "x,y,z".
func ParseCoord(s string) (Coord, error) {
	c, ok := parseCoord(s, ",")
	if !ok {
		return Coord{}, roles.Invalid.Errorf("%.60q is not a chunk's coordinate: give three whole numbers within ±%d, such as 0,-1,2", s, MaxCoord)
	}
	return c, nil
}

// ParseKey reads what Key writes. Any other spelling, such as "+1" or "01", is
// not a chunk's key, so that no two keys name one chunk.
func ParseKey(key string) (Coord, bool) {
	rest, under := strings.CutPrefix(key, KeyPrefix)
	c, ok := parseCoord(rest, ":")
	return c, under && ok && c.Key() == key
}

func parseCoord(s, separator string) (c Coord, ok bool) {
	parts := strings.SplitN(s, separator, len(c)+1)
	if len(parts) != len(c) {
		return Coord{}, false
	}
	for i, part := range parts {
		n, err := strconv.ParseInt(strings.TrimSpace(part), 10, 32)
		if err != nil {
			return Coord{}, false
		}
		c[i] = int32(n)
	}
	return c, c.Valid()
}
