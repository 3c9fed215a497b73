// Package disk tells how much space a disk has left.
package disk

// Reserve is the free space below which the log takes no writes. Badger writes
// through memory maps, so it meets a full disk as SIGBUS and not as an error;
// this covers its memtables and a compaction.
const Reserve = 128 << 20
