package cells

// Limits on one call.
const (
	MaxCells = 4096
	// maxTileSize bounds one tile, and maxPaletteSize the different tiles of a call together, in bytes of their binary form.
	maxTileSize    = 1 << 10
	maxPaletteSize = 64 << 10
	maxLayerName   = 1024 // bytes, as in a chunk
)

// Limits on one chunk's edits. A writer refuses to pass them. Writers who have not seen
// each other can pass them together, so a reader takes more before it leaves any edit out.
const (
	maxLayers     = 64 // that edits name
	maxLayersRead = 255
	maxTiles      = 40_000 // that differ
	maxTilesRead  = 1<<16 - 1
	maxBytes      = 8 << 20 // of patches
	maxBytesRead  = 2 * maxBytes
)

// Limits on what edits add to a chunk.
const (
	maxVolume = 1 << 24 // cells, in the blocks that layers gain
	// maxShapeCost bounds the collision shapes that tiles can make (see shapeCost). Past it a tile with shapes is laid as a solid cell.
	maxShapeCost = 1 << 20
)
