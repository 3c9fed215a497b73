//go:build !race

package testnet_test

const raceDetector = false
