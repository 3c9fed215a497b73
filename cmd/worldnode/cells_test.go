package main

import "testing"

func TestCellsAreBuiltDugAndRead(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		contains(t, f.ok("cells", "set", "-4,0,2", "4,1,-2", `{"id": 7, "solid": true}`), "2 cells")
		f.ok("cells", "set", "4,1,-2", "null")
		f.ok("cells", "set", "--layer", "moss", "-4,0,2", `{"id": 8}`, "--map", "cave")
		equal(t, "get", f.ok("cells", "get", "-4,0,2", "4,1,-2"), `{"id":7,"solid":true}`+"\nnull\n")
		equal(t, "get --json", f.ok("cells", "get", "-4,0,2", "0,0,0", "--map", "cave", "--layer", "moss", "--json"), `{"tiles":[{"id":8},null]}`+"\n")
		f.refuses("invalid", "three whole numbers", "cells", "get", "4,0")
		f.refuses("invalid", "must be a map", "cells", "set", "4,0,0", "stone")
		f.refuses("out_of_range", "outside", "cells", "set", "99999999,0,0", "null")
	})
}
