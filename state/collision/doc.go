// Package collision turns a chunk into flat collision, and answers queries
// about the space that a map's chunks fill. docs/guides/collision.md says what each
// query means.
//
// It does no I/O, and keeps three promises:
//
//   - Shapes and answers are the same, bit for bit, on every processor. Only
//     exactly rounded operations are used, and every product that meets a sum
//     goes through mul, which arm64 cannot fuse.
//   - An answer does not depend on the order in which shapes are met, so the
//     index changes only its speed. [Referee] holds it to that.
//   - A chunk that is not ready is never taken for empty.
package collision
