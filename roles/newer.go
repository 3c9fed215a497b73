package roles

// The keys of an entry's body that every format keeps, and the last that this build knows.
const formatField, kindField, lastField = 1, 6, 26

// checkNotNewer returns a Protocol error if an entry that cannot be read was made by a later build.
func checkNotNewer(raw []byte) error {
	var body map[uint64]any
	_ = UnsealTrusted(raw, &body) // what is no such map is malformed, and not newer
	if format, _ := body[formatField].(uint64); format > entryFormat {
		return Protocol.Errorf("a membership entry is of format %d and this node reads %d; upgrade this node", format, entryFormat)
	}
	if kind, _ := body[kindField].(uint64); kind >= uint64(len(kindNames)) {
		return Protocol.Errorf("a membership entry is of kind %d, which this node does not know; upgrade this node", kind)
	}
	for field := range body {
		if field > lastField {
			return Protocol.Errorf("a membership entry has a field that this node does not know; upgrade this node")
		}
	}
	return nil
}
