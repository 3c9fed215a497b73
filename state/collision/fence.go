package collision

import "math"

// fence is a set of planes that a body's centre must stay in front of.
type fence struct {
	count  int
	planes [2 * maxTurns]struct{ point, normal vector }
}

func (f *fence) add(point, normal vector) {
	f.planes[f.count].point, f.planes[f.count].normal = point, normal
	f.count++
}

// tighten is add, except that planes which face the same way are kept as one.
// It reports false if there is no room for another.
func (f *fence) tighten(point, normal vector) bool {
	for i := range f.count {
		if plane := &f.planes[i]; plane.normal == normal {
			if normal.dot(point.sub(plane.point)) > 0 {
				plane.point = point
			}
			return true
		}
	}
	if f.count == len(f.planes) {
		return false
	}
	f.add(point, normal)
	return true
}

// nearest returns the move from start that is nearest to wish and ends in front
// of every plane, or false if the planes leave no room.
//
// When the best move so far ends behind a plane, the best move that respects
// that plane ends on it. So the search goes down from a plane to a crease of
// two to a corner of three.
func (f *fence) nearest(start, wish vector) (vector, bool) {
	behind := func(i int, move vector) float64 {
		return f.planes[i].normal.dot(f.planes[i].point.sub(start).sub(move))
	}
	move := wish
	for i := range f.count {
		if behind(i, move) <= exact {
			continue
		}
		normal := f.planes[i].normal
		onPlane := wish.add(normal.scale(behind(i, wish)))
		move = onPlane
		for j := range i {
			if behind(j, move) <= exact {
				continue
			}
			crease := normal.cross(f.planes[j].normal)
			sine := crease.length()
			if sine < exact {
				return vector{}, false
			}
			crease = crease.over(sine)
			move = onPlane.add(crease.cross(normal).scale(behind(j, onPlane) / sine))
			for k := range j {
				depth, rate := behind(k, move), f.planes[k].normal.dot(crease)
				if depth <= exact {
					continue
				}
				if math.Abs(rate) < exact {
					return vector{}, false
				}
				move = move.add(crease.scale(depth / rate))
			}
		}
	}
	return move, true
}
