package collision

// What Build accepts.
const (
	maxShapes = 1 << 21 // in one chunk, after merging
	maxWork   = 1 << 27 // steps spent on one chunk's outlines and tile shapes
)

// What a query may ask, in metres unless named.
const (
	maxLength = 4096 // of a ray or a sweep
	maxSlide  = 64
	minRadius = 0.001
	maxRadius = 32
	maxHeight = 128
	maxStep   = 32
	maxEscape = 24   // how far a slide moves a body to get it out of a solid
	maxReach  = 4096 // chunks
)

// defaultStep is the most that a capsule walks up, in metres, if its query has no Step.
const defaultStep = 0.35

// Tolerances, in metres. They are powers of two so that no round decimal
// figure in a game falls exactly on one.
const (
	// slop is how deep a body may be in a surface and still only touch it. It
	// is well above what a game loses by keeping positions in 32 bits.
	slop = 0x1p-13
	// hair is a length too small to mean anything, yet far above rounding error.
	hair = 0x1p-30
	// exact is how near an iteration comes to its goal.
	exact = 0x1p-34
	// grain is the grid that points and rays are put on, so that moving them
	// from one chunk's frame to another's loses no bits.
	grain = 0x1p-36
	// footing is how far below a body a floor still holds it.
	footing = 0x1p-10
	// seamShare, times the chunk size, is how far a triangle's edges are
	// widened for rays: enough to close what rounding to 32 bits can open.
	seamShare = 0x1p-22
)
