//go:build unix

package kv

import "github.com/dgraph-io/ristretto/v2/z"

// othersBits are the modes that let anyone but its owner at a file.
const othersBits = 0o077

// flushView hands the changed pages of a mapping to their file. It starts at a page's first byte.
func flushView(view []byte) error { return z.Msync(view) }
