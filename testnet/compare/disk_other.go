//go:build !linux

package main

import "math"

// diskUse is not measured here.
func (*trial) diskUse(string) float64 { return math.NaN() }
