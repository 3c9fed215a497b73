package mapfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/worldnode/worldnode/state/chunk/internal/assemble"
	"github.com/worldnode/worldnode/state/chunk/internal/gltf"
	"github.com/worldnode/worldnode/state/chunk/internal/source"
	"github.com/worldnode/worldnode/state/chunk/internal/tiled"
	"github.com/worldnode/worldnode/state/chunk/internal/vox"
)

// add reads data into w, and sets m's counts. The content decides the format,
// and the extension only helps to explain a file that has none of them.
func (m *Map) add(job *source.Job, w *assemble.World, path string, data []byte, o Options) (err error) {
	defer func() {
		if len(o.SolidLayers) > 0 && !w.Flat {
			job.Warnf("--solid-layer applies only to Tiled maps, and is ignored")
		}
	}()
	if bytes.HasPrefix(data, []byte(vox.Magic)) {
		m.Cells, m.Objects, err = vox.Read(job, w, data)
		return err
	}
	var bin []byte
	packed := bytes.HasPrefix(data, []byte(gltf.Magic))
	if packed {
		if data, bin, err = gltf.Unpack(data); err != nil {
			return err
		}
	}
	text, err := source.Text(data)
	if err != nil {
		return err
	}
	var scanned *source.JSON
	if source.Opens(text, '{') {
		if scanned, err = job.ScanJSON(text); err != nil {
			return err
		}
	}
	switch {
	case scanned != nil && (packed || scanned.Has("asset", "accessors", "nodes")) && tiled.KindOf(scanned) != "map":
		m.Triangles, m.Objects, err = gltf.Read(job, w, path, scanned, bin)
	case source.Opens(text, '<') || (scanned != nil && tiled.KindOf(scanned) != ""):
		var read tiled.Summary
		read, err = tiled.Read(job, w, path, text, scanned, tiled.Options{SolidLayers: o.SolidLayers, Project: o.Project, NoImages: o.NoImages})
		m.Cells, m.Objects, m.Project = read.Cells, read.Objects, read.Project
	case scanned != nil:
		if err = scanned.Decode(&struct{}{}); err == nil {
			err = errUnknown(path, text)
		}
	default:
		err = errUnknown(path, text)
	}
	return err
}

func errUnknown(path string, data []byte) error {
	const formats = "a Tiled map (.tmx, .tmj, .world), a MagicaVoxel file (.vox) or glTF (.gltf, .glb)"
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case len(bytes.TrimSpace(data)) == 0:
		return errors.New("the file is empty")
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		return errors.New("it is a Git LFS pointer in place of the file; run git lfs pull")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\x1f\x8b")):
		return errors.New("it is an archive; unpack it, and import the map in it")
	case bytes.HasPrefix(data, []byte("BLENDER")) || extension == ".blend":
		return errors.New("it is Blender's own file; in Blender choose File > Export > glTF 2.0, and import that")
	case extension == ".obj" || extension == ".fbx" || extension == ".stl":
		return fmt.Errorf("%s files are not supported; convert it to glTF, for example with Blender", extension)
	case extension == ".bin":
		return errors.New("it may be a glTF file's buffer; import the .gltf beside it")
	case extension == ".ldtk":
		return errors.New("it is an LDtk project; have LDtk save Tiled files, and import one of those")
	}
	return errors.New("its content is not " + formats)
}
