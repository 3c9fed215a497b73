package gltf

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/worldnode/worldnode/roles"
)

// suffix is an import hint that Godot reads from the end of a name.
type suffix string

const (
	noImport     suffix = "noimp"
	occluderOnly suffix = "occonly"
	navmesh      suffix = "navmesh"
	colliderOnly suffix = "colonly"
	convexOnly   suffix = "convcolonly"
	rigid        suffix = "rigid"
	collider     suffix = "col"
	convex       suffix = "convcol"
	vehicle      suffix = "vehicle"
)

// suffixes are in the order in which Godot tries them, but that one which starts
// with another comes first, since after a "$" a suffix need not end the name.
var suffixes = [...]suffix{noImport, occluderOnly, navmesh, colliderOnly, convexOnly, rigid, collider, convex, vehicle}

// godotSettings are what matters here of how a Godot project imports the file.
type godotSettings struct {
	scale                      float64
	noSuffixes, noTypeSuffixes bool
}

// split returns a name's suffix, and the name in lower case without it. The number
// of a copy may follow, as in Blender's "Wall-col.001".
func (g godotSettings) split(name string) (stem string, found suffix) {
	name = strings.ToLower(name)
	bare := strings.TrimRight(name, "0123456789._ \t")
	for _, s := range suffixes {
		if g.noSuffixes || (g.noTypeSuffixes && s != noImport) {
			break
		} else if before, after, ok := strings.Cut(name, "$"+string(s)); ok {
			return before + after, s
		} else if rest, ok := strings.CutSuffix(bare, string(s)); ok && (strings.HasSuffix(rest, "-") || strings.HasSuffix(rest, "_")) {
			return rest[:len(rest)-1] + name[len(bare):], s
		}
	}
	return name, ""
}

var (
	rootScale    = regexp.MustCompile(`(?:^|[\r\n])nodes/root_scale\s*=\s*(\S+)`)
	suffixesOff  = regexp.MustCompile(`(?:^|[\r\n])nodes/use_name_suffixes\s*=\s*false`)
	nodeTypesOff = regexp.MustCompile(`(?:^|[\r\n])nodes/use_node_type_suffixes\s*=\s*false`)
	// nodeOverrides matches a node that is skipped, is only a navigation mesh, is a dynamic
	// body or an area, or collides as a hull or a primitive in place of its mesh.
	nodeOverrides = regexp.MustCompile(`"(import/skip_import": true|generate/navmesh": 2|physics/body_type": [12]|physics/shape_type": [13-6])`)
)

// readGodotSettings reads the .import file that Godot keeps beside a model in its project.
func (r *reader) readGodotSettings() error {
	r.godot.scale = 1
	path := r.path + ".import"
	text, err := r.job.LoadText(path)
	if errors.Is(err, roles.NotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if found := nodeOverrides.Find(text); found != nil {
		return fmt.Errorf("Godot's settings in %.300q change what single nodes are (%s), which is not supported; "+ //nolint:staticcheck // a name
			"in Godot open the scene, choose Scene > Export As > glTF 2.0 Scene, and import that", path, found)
	}
	r.godot.noSuffixes, r.godot.noTypeSuffixes = suffixesOff.Match(text), nodeTypesOff.Match(text)
	if found := rootScale.FindSubmatch(text); found != nil {
		r.godot.scale, err = strconv.ParseFloat(string(found[1]), 64)
		if valid := err == nil && r.godot.scale > 0 && !math.IsInf(r.godot.scale, 0); !valid {
			return fmt.Errorf("the root scale in %.300q is %.20q; make it a number above zero", path, found[1])
		}
	}
	return nil
}
