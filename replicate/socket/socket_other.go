//go:build !linux || race

package socket

import "net"

// Lean returns conn. The race detector learns what happens before what from ordinary reads and writes.
func Lean(conn net.Conn) net.Conn { return conn }
