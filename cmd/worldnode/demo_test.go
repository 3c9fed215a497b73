package main

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf8"

	"github.com/mdp/qrterminal/v3"
)

func startDemo(t *testing.T, args ...string) *process { return demoProcess(t, args...).start() }

func demoProcess(t *testing.T, args ...string) *process {
	f, tmp := newFolder(t), t.TempDir()
	t.Cleanup(func() {
		if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
			t.Errorf("the demo left %v behind (%v)", left, err)
		}
		absent(t, f.dir)
	})
	return f.command(append([]string{"demo"}, args...)...).env("TMPDIR="+tmp, "TMP="+tmp)
}

func TestDemoFitsAScreen(t *testing.T) {
	t.Parallel()
	out := startDemo(t, "--fast").exits(exitOK).stdout.String()
	contains(t, out, "joined by the invite", "saw all 30", "signed by <builder>", "needs the role admin", "evicted", "caught up",
		"hit [44.0 5.5 4.0]", "the wolf is still at [12,3], and the ray hits [44.0 5.5 4.0]")
	if digests := regexp.MustCompile(`digest \w+`).FindAllString(out, -1); len(digests) != 3 || len(slices.Compact(digests)) != 1 {
		t.Errorf("want three equal digests:\n%s", out)
	}
	lines := slices.Collect(strings.Lines(out))
	if len(lines) > 25 || slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > 100+len("\n") }) {
		t.Errorf("the demo does not fit 25 lines of 100 columns:\n%s", out)
	}
}

func TestDemoCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	startDemo(t).prints("joined").signal(syscall.SIGINT).exits(exitInterrupted)
}

func TestDemoPrintsALinkAndACodeForPhones(t *testing.T) {
	t.Parallel()
	out := startDemo(t, "--play", "--lan").prints("encrypted").signal(syscall.SIGINT).exits(exitOK).stdout.String()
	link := regexp.MustCompile(`http://127\.0\.0\.1:\d+/#wn1\w+`).FindString(out)
	var code strings.Builder
	qrterminal.GenerateHalfBlock(link, qrterminal.L, &code)
	contains(t, out, code.String())
	if rows := strings.Count(code.String(), "\n"); link == "" || rows > 25 {
		t.Errorf("want a link, and its code in 25 rows:\n%s", out)
	}
}

func TestDemoRefusesALANThatItCannotServe(t *testing.T) {
	t.Parallel()
	contains(t, startDemo(t, "--lan").exits(exitUsage).stderr.String(), "add --play")
	for address, want := range map[string]string{"wifi": "not one address", "0.0.0.0": "not one address", "192.168.1.20": "beyond --loopback"} {
		contains(t, startDemo(t, "--play", "--lan-address", address).exits(exitFailed).stderr.String(), want)
	}
}
