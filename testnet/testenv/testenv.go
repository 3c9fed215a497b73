// Package testenv decides which tests run and at what size, and what one does on a machine that lacks something it needs. Only tests import it.
package testenv

import (
	"flag"
	"os"
	"runtime"
	"strconv"
	"testing"
)

// NoSkip reports whether every test must run, which .ci/run asks for with WORLDNODE_NO_SKIP=1. The
// variable CI says nothing about that: every hosted runner sets it, whatever it has installed.
func NoSkip() bool { return os.Getenv("WORLDNODE_NO_SKIP") == "1" }

// Skip ends a test that cannot run here, and says why. If every test must run, it fails the test.
func Skip(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if NoSkip() {
		tb.Fatalf("WORLDNODE_NO_SKIP is set, and this test cannot run: "+format, args...)
	}
	tb.Skipf(format, args...)
}

// thorough reports whether the full tier runs. It does if every test must run, or if -run has picked the tests.
func thorough() bool { return NoSkip() || flag.Lookup("test.run").Value.String() != "" }

// Long ends a test that takes too long for a plain go test.
func Long(tb testing.TB) {
	tb.Helper()
	if !thorough() {
		tb.Skip("it is long, so it runs only with -run or WORLDNODE_NO_SKIP=1")
	}
}

// Size returns how large a workload is: small in a plain go test and under the race detector, and otherwise full.
// A test makes the same checks at both sizes, so small must still reach all that it is about.
func Size[T any](small, full T) T {
	if thorough() && !Race {
		return full
	}
	return small
}

// Overlap is for the TestMain of tests that mostly wait: it lets so many for each core run at once, unless -parallel says otherwise.
// It lets half as many where they have more to compute, which is under the race detector or if every test must run.
func Overlap(perCore int) {
	if Race || NoSkip() {
		perCore /= 2
	}
	_ = flag.Set("test.parallel", strconv.Itoa(perCore*runtime.GOMAXPROCS(0)))
}

// QuietDotnet is the environment that keeps the .NET SDK off the network, and from leaving a certificate or a process behind.
var QuietDotnet = []string{
	"DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1", "DOTNET_GENERATE_ASPNET_CERTIFICATE=false",
	"DOTNET_NOLOGO=1", "MSBUILDDISABLENODEREUSE=1", "UseSharedCompilation=false",
}
