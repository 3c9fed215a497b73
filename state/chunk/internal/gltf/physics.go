package gltf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/worldnode/worldnode/state/chunk/internal/source"
)

// The extensions that declare physics. OMI_collider came before OMI_physics_shape,
// and KHR_collision_shapes before KHR_implicit_shapes; exporters still write both.
const (
	omiBody      = "OMI_physics_body"
	omiShapes    = "OMI_physics_shape"
	omiCollider  = "OMI_collider"
	omiSpawn     = "OMI_spawn_point"
	khrBodies    = "KHR_physics_rigid_bodies"
	khrShapes    = "KHR_implicit_shapes"
	khrOldShapes = "KHR_collision_shapes"
)

// How a body moves.
const (
	static    = "static"
	kinematic = "kinematic" // as the game moves it
	dynamic   = "dynamic"   // as the game's physics does
	grouping  = "grouping"  // a compound collider: as the body above it does, if there is one
)

// physics is what one node declares, whichever extension it uses.
type physics struct {
	motion            string       // empty if it is no body
	compoundTrigger   bool         // its descendants' triggers are one
	members           map[int]bool // which of them, or nil for all
	collider, trigger *geometry
	properties        map[string]any // for its object
}

// geometry is a collider's or a trigger's form. One of the first four is set.
type geometry struct {
	own        bool // its node's mesh
	implicit   *implicit
	mesh, node *int
	convex     bool
}

// volumeJSON is a collider or a trigger.
type volumeJSON struct {
	Shape    *index
	Geometry *struct {
		Shape, Mesh, Node *index
		ConvexHull        bool
	}
	PhysicsMaterial, CollisionFilter *index
	Nodes                            []index // of a compound trigger
}

// tables are the lists that an extension has for the whole file.
type tables struct{ Shapes, Colliders, PhysicsMaterials, CollisionFilters []json.RawMessage }

func (r *reader) readTables() error {
	for _, name := range [...]string{omiBody, omiShapes, omiCollider, khrBodies, khrShapes, khrOldShapes} {
		var t tables
		if _, err := r.Extensions.decode(name, &t); err != nil {
			return err
		}
		r.tables[name] = t
	}
	return nil
}

// physicsOf returns nothing for a node that declares none.
func (r *reader) physicsOf(n *node) (p physics, err error) {
	for _, name := range [...]string{omiBody, khrBodies} {
		if err := r.readBody(n, name, &p); err != nil {
			return p, err
		}
	}
	var older struct{ Collider *index }
	if has, err := n.Extensions.decode(omiCollider, &older); !has || err != nil {
		return p, err
	}
	declared := n.Extensions[omiCollider] // its first draft had no list
	if older.Collider != nil {
		listed, err := item("collider", r.tables[omiCollider].Colliders, int(*older.Collider))
		if err != nil {
			return p, err
		}
		declared = *listed
	}
	g, isTrigger, err := r.parseShape(declared, omiCollider)
	if isTrigger {
		p.trigger = g
	} else {
		p.collider = g
	}
	return p, err
}

func (r *reader) readBody(n *node, extension string, p *physics) (err error) {
	var body struct {
		Type              string // in OMI's first draft
		Motion, Joint     json.RawMessage
		Collider, Trigger *volumeJSON
	}
	if has, err := n.Extensions.decode(extension, &body); !has || err != nil {
		return err
	}
	p.properties = map[string]any{}
	if body.Joint != nil {
		if p.properties["joint"], err = source.Plain(body.Joint); err != nil {
			return err
		}
	}
	if body.Type != "" && body.Motion == nil {
		body.Motion = n.Extensions[extension]
	}
	if err := p.setMotion(body.Motion, extension); err != nil {
		return err
	}
	if v := body.Collider; v != nil {
		if p.collider, err = r.volume(v, extension, p); err != nil {
			return fmt.Errorf("its collider: %w", err)
		} else if p.collider == nil { // it only groups those below it
			p.motion = cmp.Or(p.motion, grouping)
		}
	}
	if v := body.Trigger; v != nil {
		if p.trigger, err = r.volume(v, extension, p); err != nil {
			return fmt.Errorf("its trigger: %w", err)
		}
		p.compoundTrigger = p.trigger == nil || len(v.Nodes) > 0
		if len(v.Nodes) > 0 {
			p.members = map[int]bool{}
		}
		for _, member := range v.Nodes {
			p.members[int(member)] = true
		}
	}
	return nil
}

func (p *physics) setMotion(declared json.RawMessage, extension string) error {
	motion, err := objectOf(declared)
	if motion == nil || err != nil {
		return err
	}
	kind, _ := motion["type"].(string)
	if extension == khrBodies {
		kind = dynamic
		if motion["isKinematic"] == true {
			kind = kinematic
		}
	}
	switch kind {
	case static:
		p.motion = static
	case "trigger":
		p.compoundTrigger = true
	case kinematic:
		p.motion = kinematic
	case dynamic, "rigid", "vehicle", "character", "":
		p.motion = dynamic
	default:
		return fmt.Errorf("its motion has the type %.40q; make it static, kinematic or dynamic", kind)
	}
	if p.motion == kinematic || p.motion == dynamic {
		motion["type"], p.properties["motion"] = p.motion, motion
	}
	return nil
}

// volume returns a collider's or a trigger's geometry, or nil if it has none of its own.
func (r *reader) volume(v *volumeJSON, extension string, p *physics) (*geometry, error) {
	t := r.tables[extension]
	if err := cmp.Or(p.keep("physics_material", t.PhysicsMaterials, v.PhysicsMaterial), p.keep("collision_filter", t.CollisionFilters, v.CollisionFilter)); err != nil {
		return nil, err
	}
	shape, convex := v.Shape.get(), false
	if g := v.Geometry; g != nil {
		shape, convex = g.Shape.get(), g.ConvexHull
		if shape == nil {
			if g.Mesh.get() == nil && g.Node.get() == nil {
				return nil, errors.New("its geometry names no shape, mesh or node")
			}
			return &geometry{mesh: g.Mesh.get(), node: g.Node.get(), convex: convex}, nil
		}
	}
	if shape == nil {
		return nil, nil
	}
	list := omiShapes
	if extension == khrBodies {
		if list = khrShapes; r.tables[list].Shapes == nil {
			list = khrOldShapes
		}
	}
	declared, err := item("shape", r.tables[list].Shapes, *shape)
	if err != nil {
		return nil, err
	}
	g, _, err := r.parseShape(*declared, list)
	if err != nil {
		return nil, fmt.Errorf("shape %d: %w", *shape, err)
	}
	g.convex = g.convex || convex
	return g, nil
}

// keep makes an entry of a list a property of the node.
func (p *physics) keep(property string, list []json.RawMessage, i *index) error {
	if i.get() == nil {
		return nil
	}
	entry, err := item(property, list, *i.get())
	if err == nil {
		p.properties[property], err = source.Plain(*entry)
	}
	return err
}

// extensions are a node's or the file's, each still as its text.
type extensions map[string]json.RawMessage

func (e extensions) decode(name string, into any) (has bool, err error) {
	text, has := e[name]
	if has {
		if err := json.Unmarshal(text, into); err != nil {
			return true, fmt.Errorf("its %.40q is damaged: %s", name, source.Printable(err))
		}
	}
	return has, nil
}

// others returns the extensions that mean nothing here and may to a game, such as a seat.
func (e extensions) others() (map[string]any, error) {
	kept := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(e)) {
		if understood(name) && name != omiSpawn {
			continue
		}
		x, err := source.Plain(e[name])
		if err != nil {
			return nil, err
		}
		kept[name] = x
	}
	return kept, nil
}

// index is a place in a list. Godot may write it as 1.0, and OMI writes -1 for none.
type index int

func (i *index) UnmarshalJSON(data []byte) error {
	x, err := strconv.ParseFloat(string(data), 64)
	if err != nil || x != math.Trunc(x) || x < -1 || x > math.MaxInt32 {
		return fmt.Errorf("%.20q is not an index", data)
	}
	*i = index(x)
	return nil
}

// get returns nil for an index that is absent.
func (i *index) get() *int {
	if i == nil || *i < 0 {
		return nil
	}
	return (*int)(i)
}
