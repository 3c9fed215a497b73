//go:build race

package testnet_test

// raceDetector makes everything about ten times slower, so the largest workloads shrink under it.
const raceDetector = true
