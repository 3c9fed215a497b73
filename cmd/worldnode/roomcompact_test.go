package main

import "testing"

func TestErasingAPrefixAndCompacting(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		f.ok("batch", tempFile(t, `{"writes": [{"key": "state:old:a", "value": 1}, {"key": "state:old:b", "value": 2}, {"key": "state:new", "value": 3}]}`))
		f.refuses("invalid", "every key", "erase", "--prefix", "")
		contains(t, f.ok("erase", "--prefix", "state:old:"), "Erased 2 keys under state:old:")
		contains(t, f.ok("room", "compact"), "Compacted the room", "from 2 commits")
		contains(t, f.ok("audit"), "compacted the room")
		equal(t, "list", f.ok("list"), "state:new = 3\n")
	})
}
