// Package socket makes small messages on a TCP connection cheaper, for links and for the sidecar.
//
// A game's traffic wakes a node hundreds of times a second. Each time, the first
// ordinary system call also wakes Go's monitor thread, which then polls until the
// node sleeps again: a sixth of all its work. A socket that never blocks needs no monitor.
package socket
