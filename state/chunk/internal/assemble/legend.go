package assemble

import (
	"encoding/json"
	"fmt"

	"github.com/worldnode/worldnode/roles"
	"github.com/worldnode/worldnode/state/blob"
	"github.com/worldnode/worldnode/state/value"
)

// The legend and the images are blobs, and not part of the manifest, because every
// collision query reads the manifest and every member stores it.
const (
	maxLegendBytes = 64 << 20
	maxImageBytes  = 256 << 20 // all of a map's together
)

// AddImage appends a file to the map's images, and returns where it starts and ends there.
func (w *World) AddImage(data []byte) ([2]int, error) {
	start := len(w.images)
	if start+len(data) > maxImageBytes {
		return [2]int{}, roles.TooLarge.Errorf("its images have more than %d MiB; ship them with the game, and import with --no-images", maxImageBytes>>20)
	}
	w.images = append(w.images, data...)
	return [2]int{start, len(w.images)}, nil
}

// attach adds the legend and the images to r's blobs, and links its manifest to them.
func (w *World) attach(r *Result) error {
	link := func(data []byte) *value.Link {
		r.Blobs = append(r.Blobs, data)
		return new(blob.Hash(data).Link())
	}
	if w.Legend != nil {
		text, err := json.Marshal(w.Legend)
		if err != nil {
			return fmt.Errorf("its legend cannot be written: %w", err)
		} else if len(text) > maxLegendBytes {
			return roles.TooLarge.Errorf("the description of its tilesets and layers has more than %d MiB; split it into several maps", maxLegendBytes>>20)
		}
		r.Manifest.Legend = link(text)
	}
	if len(w.images) > 0 {
		r.Manifest.Images = link(w.images)
	}
	return nil
}
