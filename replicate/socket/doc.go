// Package socket makes small messages on a TCP connection cheaper, for links and for the sidecar.
//
// A game's traffic wakes a node hundreds of times a second. Each time, the first
// ordinary system call also wakes Go's monitor thread, which then polls until the
// node sleeps again. A socket that never blocks needs no monitor, so Lean makes raw system calls.
// In the row "realtime" of testnet/compare, that saves 13% of the nodes' processor time
// (the mean of seven runs each way, on a busy machine).
package socket
