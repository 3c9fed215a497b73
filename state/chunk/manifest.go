package chunk

import "github.com/worldnode/worldnode/state/value"

// Manifest describes a map as a whole. It is the value of ManifestKey.
type Manifest struct {
	ChunkSize  int         `json:"chunk_size"`          // the edge of every chunk, in metres
	Bounds     *Bounds     `json:"bounds,omitempty"`    // of the content, in metres
	Spawn      [3]float64  `json:"spawn"`               // where a player's feet start
	Properties value.Value `json:"properties,omitzero"` // a map, or nil
}

// Bounds is a box, in metres.
type Bounds struct {
	Min [3]float64 `json:"min"`
	Max [3]float64 `json:"max"`
}
