package gltf

import (
	"cmp"
	"encoding/json"
	"maps"
	"strconv"

	"github.com/worldnode/worldnode/state/chunk"
	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// objectOf returns a JSON object's fields, or nil for any other text.
func objectOf(raw json.RawMessage) (map[string]any, error) {
	if !source.Opens(raw, '{') {
		return nil, nil
	}
	x, err := source.Plain(raw)
	fields, _ := x.(map[string]any)
	return fields, err
}

// extrasOf returns custom properties. Extras that are not an object become the one property "extras".
func extrasOf(raw json.RawMessage) (map[string]any, error) {
	if len(raw) == 0 || source.Opens(raw, '{') {
		return objectOf(raw)
	}
	x, err := source.Plain(raw)
	if x == nil || err != nil {
		return nil, err
	}
	return map[string]any{"extras": x}, nil
}

// mark makes an object of a node that says more than its triangles do.
func (r *reader) mark(p *placed) error {
	properties, err := p.properties()
	if err != nil {
		return err
	}
	class, _ := p.extras["class"].(string)
	o := chunk.Object{ID: strconv.Itoa(p.index), Name: p.Name, Class: class, Yaw: float32(p.place.yaw()), Walkable: len(p.solids) == 0}
	rank := assemble.RankSpawn(&chunk.Object{Name: p.stem, Class: class}, p.extras)
	if p.Extensions[omiSpawn] != nil {
		rank += assemble.RankDeclared
	}
	r.world.OfferSpawn(p.place[3], &o, rank, p.Mesh != nil || p.covered || len(p.Children) > 0)

	o.Shapes = append(p.solids, p.bulk.shapes...) //nolint:gocritic // one of the two is empty
	if len(p.zone.shapes) > 0 {
		zone := o
		if len(o.Shapes) > 0 { // one object cannot be both
			zone.ID += ":trigger"
		}
		zone.Shapes, zone.Walkable = p.zone.shapes, true
		if err := r.addObject(p, zone, withDefaults(properties, map[string]any{"trigger": true}), p.zone); err != nil || len(o.Shapes) == 0 {
			return err
		}
	}
	alone := p.Mesh == nil && len(p.Children) == 0 && !r.joints[p.index]
	if len(properties) == 0 && len(o.Shapes) == 0 && !rank.Clear() && (p.Name == "" || (!alone && !p.passable)) {
		return nil
	}
	return r.addObject(p, o, properties, p.bulk)
}

// properties returns a node's extras, and beside them what its extensions tell a game.
func (p *placed) properties() (map[string]any, error) {
	added := map[string]any{}
	maps.Copy(added, p.physics.properties)
	others, err := p.Extensions.others()
	if len(others) > 0 {
		added["extensions"] = others
	}
	// A game that moves or removes a body must find its colliders, if it can tell it from the scenery.
	if b := p.body; b != nil && b != p && p.physics.collider != nil && (len(b.extras) > 0 || b.physics.motion == kinematic) {
		added["body"] = strconv.Itoa(b.index)
	}
	return withDefaults(p.extras, added), err
}

func (r *reader) addObject(p *placed, o chunk.Object, properties map[string]any, area outlined) (err error) {
	if len(area.declared) > 0 {
		properties = withDefaults(properties, map[string]any{"declared_shapes": area.declared})
	}
	o.Properties, err = source.Properties(properties)
	r.objects++
	return cmp.Or(err, r.world.AddObject(p.place[3], o))
}
