package gltf

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Magic opens a GLB file.
const Magic = "glTF"

// document is what an import needs of the JSON.
type document struct {
	Asset     asset
	Scene     int
	Scenes    []scene
	Nodes     []node
	Meshes    []mesh
	Skins     []skin
	Materials []struct {
		Name   string
		Extras json.RawMessage
	}
	Accessors                          []accessor
	BufferViews                        []bufferView
	Buffers                            []buffer
	ExtensionsRequired, ExtensionsUsed []string
	Extensions                         extensions
	Extras                             json.RawMessage
}

type scene struct {
	Nodes  []int
	Extras json.RawMessage
}

type node struct {
	Name                                 string
	Children                             []int
	Mesh, Skin                           *int
	Matrix, Translation, Rotation, Scale []float64
	Weights                              []float32
	Extras                               json.RawMessage
	Extensions                           extensions
}

type mesh struct {
	Name       string
	Primitives []primitive
	Weights    []float32
	Extras     json.RawMessage
}

type primitive struct {
	Attributes              attributes
	Indices, Mode, Material *int
	Targets                 []attributes
	Extensions              struct {
		Draco *struct{} `json:"KHR_draco_mesh_compression"`
	}
}

type attributes struct {
	Position    *int
	Joints      *int `json:"JOINTS_0"`
	Weights     *int `json:"WEIGHTS_0"`
	MoreJoints  *int `json:"JOINTS_1"`
	MoreWeights *int `json:"WEIGHTS_1"`
}

type accessor struct {
	BufferView                       *int
	ByteOffset, ComponentType, Count int
	Normalized                       bool
	Type                             string
	Sparse                           *struct {
		Count           int
		Indices, Values struct{ BufferView, ByteOffset, ComponentType int }
	}
}

type bufferView struct{ Buffer, ByteOffset, ByteLength, ByteStride int }

type buffer struct {
	URI        string
	ByteLength int
}

// item returns list[index], which the file calls a kind.
func item[T any](kind string, list []T, index int) (*T, error) {
	if index < 0 || index >= len(list) {
		return nil, fmt.Errorf("there is no %s %d; the file has %d", kind, index, len(list))
	}
	return &list[index], nil
}

// Unpack returns a GLB file's JSON, and its binary chunk if it has one.
func Unpack(data []byte) (text, bin []byte, err error) {
	errCut := errors.New("it ends early; the file is cut short or damaged")
	number := func(b []byte) int64 { return int64(binary.LittleEndian.Uint32(b)) }
	if len(data) < 12 || number(data[8:]) > int64(len(data)) || number(data[8:]) < 12 {
		return nil, nil, errCut
	}
	if version := number(data[4:]); version != 2 {
		return nil, nil, fmt.Errorf("it is GLB version %d; export it as glTF 2.0", version)
	}
	for rest := data[12:number(data[8:])]; len(rest) > 0 && bin == nil; {
		if len(rest) < 8 || number(rest) > int64(len(rest)-8) {
			return nil, nil, errCut
		}
		kind, content := string(rest[4:8]), rest[8:8+number(rest)]
		rest = rest[8+len(content):]
		switch {
		case text == nil && kind == "JSON":
			text = content
		case kind == "BIN\x00":
			bin = content
		}
	}
	if text == nil {
		return nil, nil, errors.New("it does not start with a JSON chunk, as a GLB file must")
	}
	return text, bin, nil
}

type asset struct{ Version, MinVersion string }

func (a asset) check() error {
	if major, _, _ := strings.Cut(a.Version, "."); major != "2" && major != "" {
		return fmt.Errorf("it is glTF version %.20q; export it as glTF 2.0", a.Version)
	}
	if a.MinVersion != "" && a.MinVersion != "2.0" {
		return fmt.Errorf("it needs glTF version %.20q; export it as glTF 2.0", a.MinVersion)
	}
	return nil
}

// harmless are the extensions that are read here, and parts of the names of
// those that change only how a scene looks or sounds.
var harmless = []string{
	"KHR_mesh_quantization", "EXT_mesh_gpu_instancing", "KHR_node_visibility", "KHR_animation_pointer",
	"_materials_", "_texture_", "_lights_", "_techniques_", "_xmp", "_audio", "MSFT_packing_", "MSFT_lod",
	omiBody, omiShapes, omiCollider, omiSpawn, khrBodies, khrShapes, khrOldShapes,
}

// handedOn are the extensions about physics that declare no collider. They become properties.
var handedOn = []string{"OMI_physics_joint", "OMI_physics_gravity"}

func understood(extension string) bool {
	return slices.ContainsFunc(harmless, func(part string) bool { return strings.Contains(extension, part) })
}

var aboutCollision = regexp.MustCompile(`(?i)physics|collider|collision|rigid_?bod`)

// checkUsed refuses a file whose colliders would be lost. Exporters seldom mark
// such an extension as required, since a viewer can do without it.
func checkUsed(extensions []string) error {
	for _, name := range extensions {
		if aboutCollision.MatchString(name) && !understood(name) && !slices.Contains(handedOn, name) {
			return fmt.Errorf("it declares physics with the extension %.60q, which is not supported; export it with %s or %s, or without physics", name, khrBodies, omiBody)
		}
	}
	return nil
}

const exportPlain = "export it without mesh compression"

func checkRequired(extensions []string) error {
	for _, name := range extensions {
		switch {
		case name == "KHR_draco_mesh_compression":
			return errDraco
		case strings.HasSuffix(name, "_meshopt_compression"):
			return fmt.Errorf("its meshes are compressed with meshopt (%.60q), which is not supported; %s", name, exportPlain)
		case !understood(name) && !slices.Contains(handedOn, name):
			return fmt.Errorf("it requires the extension %.60q, which is not supported and may change its geometry; export it without", name)
		}
	}
	return nil
}

var errDraco = errors.New("its meshes are compressed with Draco (KHR_draco_mesh_compression), which is not supported; " + exportPlain)
