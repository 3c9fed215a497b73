//go:build !race

package testenv

// Race reports whether the race detector is on. It makes everything about ten times slower.
const Race = false
