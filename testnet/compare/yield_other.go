//go:build !linux

package main

// yield does nothing here, so the two figures that it would tell apart measure the same.
func (*process) yield() {}
