// Package cells is the format of cell edits and the rule by which they merge. It does no I/O of its own.
//
// An edit sets or digs one cell of a map, and is a last-write-wins register for that cell alone, laid over
// the chunk's blob. A key for each cell would cost a hundred bytes, so edits are packed into patches, which
// are the values of ordinary durable keys:
//
//	world:terrain:cells:<x>:<y>:<z>:<series>:<slot>
//
// A series is one member in one run of its node, and only that run writes the series' keys. So no two writes
// to such a key are concurrent, not even after a data folder has been restored from a backup, and the log
// never discards one edit for another. Edits are ordered by the stamps inside the patches: a hybrid logical clock for each chunk.
//
// A series keeps its patches of a chunk as a log-structured merge tree does (write.go). New edits join a
// small patch, which spills into larger ones, and each spill leaves out the edits that the series has overwritten.
// It keeps those that others have overwritten, since a ban or an undo may yet take the others' away.
// Slots are used again, so a commit that overtakes a spill has to wait for it (premature.go).
//
// A replacement of the chunk records the stamps that it had seen of each series (drop.go), and readers pass over those edits.
// So does an erase of all the keys, for the whole map (prefix.go).
//
// [Batch.Apply] writes edits in a [state.Update]. [Read] finds a chunk's in a [state.Snapshot], and [Edits.Over] lays them
// over its blob. docs/reference/chunk-format.md gives the bytes.
package cells
