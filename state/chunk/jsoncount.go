package chunk

import (
	"strings"

	"github.com/worldnode/worldnode/state/jsonscan"
)

// countParts counts the commas in a chunk's lists of layers, tiles, meshes, objects
// and shapes. encoding/json makes room for a whole part for each item of those,
// even if the item is one digit. What this makes of invalid JSON does not matter.
func countParts(data []byte) (n int) {
	var arrays uint64 // a bit for each open bracket, the innermost lowest
	var last []byte   // the latest string
	depth := 0
	flatFrom := 0 // the depth from which nothing is counted, or 0
	for _, token := range jsonscan.Tokens(data) {
		switch c := token[0]; c {
		case '"':
			last = jsonscan.Unquoted(token)
		case '{', '[':
			depth++
			switch {
			case flatFrom != 0:
			case arrays&1 == 0 && holdsNoParts(last) || depth >= 64: // no part lies so deep
				flatFrom = depth
			case c == '[':
				arrays = arrays<<1 | 1
			default:
				arrays <<= 1
			}
		case '}', ']':
			switch flatFrom {
			case 0:
				arrays >>= 1
			case depth:
				flatFrom = 0
			}
			depth--
		case ',':
			if flatFrom == 0 && arrays&1 != 0 {
				n++
			}
		}
	}
	return n
}

// holdsNoParts reports whether a field is read by a type that has limits of its own.
func holdsNoParts(field []byte) bool {
	for _, name := range [...]string{"min", "max", "dim", "cells", "heights", "vertices", "indices", "position", "offset", "outline", "properties"} {
		if len(field) == len(name) && strings.EqualFold(string(field), name) {
			return true
		}
	}
	return false
}
