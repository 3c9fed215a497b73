// Package testnet holds the tests and benchmarks that need many nodes at once. It exports nothing.
//
// Its nodes are real, with real sockets and disks, and never reach beyond this
// machine. What runs them is under internal: harness starts them, chaos, lab and powercut
// break their processes, their networks and their disks, and sim runs the rules with no I/O.
package testnet
