package gltf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

type skin struct {
	Joints              []int
	InverseBindMatrices *int
}

// posed returns a skinned mesh's surfaces where its joints hold them at rest, in
// the scene's coordinates: its own node does not move it.
func (r *reader) posed(surfaces []surface, skinIndex int) ([]surface, error) {
	surfaces = slices.Clone(surfaces)
	var joints []matrix
	for i := range surfaces {
		s := &surfaces[i]
		if s.attributes.Joints == nil {
			continue
		}
		var err error
		if joints == nil {
			if joints, err = r.jointsOf(skinIndex); err != nil {
				return nil, err
			}
		}
		if s.positions, err = r.skinned(s, joints); err != nil {
			return nil, err
		}
	}
	return surfaces, nil
}

// jointsOf returns how each joint of a skin moves the vertices that are bound to it.
func (r *reader) jointsOf(skinIndex int) ([]matrix, error) {
	s, err := item("skin", r.Skins, skinIndex)
	if err != nil {
		return nil, err
	}
	var inverses []float32
	if s.InverseBindMatrices != nil {
		if inverses, err = numbers(r, r.floats, *s.InverseBindMatrices, "MAT4"); err != nil {
			return nil, err
		} else if len(inverses) < 16*len(s.Joints) {
			return nil, fmt.Errorf("skin %d has fewer inverse bind matrices than joints", skinIndex)
		}
	}
	joints := make([]matrix, len(s.Joints))
	for i, node := range s.Joints {
		if node < 0 || node >= len(r.placed) || r.placed[node] == nil {
			return nil, fmt.Errorf("skin %d has node %d for a joint, which is not in the scene", skinIndex, node)
		}
		joints[i] = r.placed[node].place
		if inverses != nil {
			joints[i] = joints[i].times(fromColumns(inverses[16*i:]))
		}
	}
	return joints, r.job.Spend(matrixBytes * len(joints))
}

func (r *reader) skinned(s *surface, joints []matrix) ([]float32, error) {
	count := len(s.positions) / 3
	if err := r.job.Spend(16 * count); err != nil {
		return nil, err
	}
	moved, total := make([]float32, len(s.positions)), make([]float32, count)
	for _, set := range [...][2]*int{{s.attributes.Joints, s.attributes.Weights}, {s.attributes.MoreJoints, s.attributes.MoreWeights}} {
		if set[0] == nil || set[1] == nil {
			continue
		}
		which, errJoints := numbers(r, r.floats, *set[0], "VEC4")
		weights, errWeights := numbers(r, r.floats, *set[1], "VEC4")
		if err := cmp.Or(errJoints, errWeights); err != nil {
			return nil, err
		} else if len(which) != 4*count || len(weights) != 4*count {
			return nil, errors.New("its joints or weights are of another number of vertices than its positions")
		}
		for i, weight := range weights {
			if weight == 0 {
				continue
			} else if known := which[i] >= 0 && which[i] < float32(len(joints)); !known {
				return nil, fmt.Errorf("a vertex uses joint %v of %d", which[i], len(joints))
			}
			vertex := i / 4
			total[vertex] += weight
			for axis, x := range joints[int(which[i])].apply(s.vertex(vertex)) {
				moved[3*vertex+axis] += weight * float32(x)
			}
		}
	}
	for i := range moved {
		if total[i/3] == 0 {
			moved[i] = s.positions[i]
		} else {
			moved[i] /= total[i/3]
		}
	}
	return moved, r.job.Err()
}
