// Package checkpoint is the format of a checkpoint: the owner's restatement of a room's settled writes, which lets
// every member drop the commits that made them. It does no I/O.
//
// A checkpoint is a sorted string table, as in a log-structured merge tree. Its entries lie in immutable pages of
// about 16 KiB, which are named by their hashes, and its [Manifest] lists each page with its range of keys:
//
//	membership entry ──▶ manifest ──▶ live pages:       key, version, writer, value, running totals
//	(signed by the owner)         └─▶ tombstone pages:  key, version, writer
//
// Tombstones have pages of their own, so that no scan has to pass them and a newcomer can fetch them last.
// Pages end at keys that their hashes choose, so a range in which nothing has changed gives the same pages
// again, and a member that has the last checkpoint fetches only the rest.
//
// A key here is a map and a key in it, as [Position] joins them. docs/reference/formats.md gives the bytes.
package checkpoint

// Position returns a key as a checkpoint sorts it. The length comes first, so that no key can pass for part of another map's name.
func Position(mapID, key string) string { return string([]byte{byte(len(mapID))}) + mapID + key }

// Split undoes Position.
func Split(position string) (mapID, key string) {
	end := 1 + int(position[0])
	return position[1:end], position[end:]
}

// PrefixMap is the map in which erases of prefixes are kept, each under the Position of its prefix. No real map has this name.
const PrefixMap = "\x00"
