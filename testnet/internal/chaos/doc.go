// Package chaos runs real worldnode processes under constant writes and faults,
// and judges what they hold against its own record of what they acknowledged.
//
// It knows the nodes only as a user does: by their flags, their signals and the
// sidecar protocol. The rules that judge them (ledger.go, counters.go, agreement.go,
// growth.go, books.go) do no I/O and share no code with the product.
//
// A run is a series of rounds. Each does some faults, ends them all, holds the
// games back, and checks every node. A seed fixes the faults, their order and
// their spacing, but not where in a process's work each one lands.
//
// The games make every kind of write (game.go), or run a bank (bank.go), whose
// decisions porcupine checks for linearizability.
package chaos
