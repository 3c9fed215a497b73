// Package disk tells how much space a disk has left.
//
// It writes nothing. A full disk has the reason roles.DiskFull on every system.
package disk

// Reserve is the free space below which the log takes no writes. Badger writes
// through memory maps, so it meets a full disk as SIGBUS and not as an error;
// this covers its memtables and a compaction.
const Reserve = 128 << 20
