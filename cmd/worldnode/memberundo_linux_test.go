package main

import (
	"io"
	"testing"
)

func TestAnUndoMakesOnlyTheChangesThatItListed(t *testing.T) {
	t.Parallel()
	owner := newFolder(t)
	owner.serve("host", "--room", "Castle")
	vandal, _ := owner.admit("Vandal", "peer")
	vandal.serve("run")
	write := func(key string) {
		vandal.ok("set", key, "1")
		owner.awaitValue(key, "1")
	}
	undo := func(flags ...string) *process {
		return owner.command(append([]string{"member", "undo", "Vandal", "--since", "1h"}, flags...)...)
	}
	write("state:first")
	undo().typing("\n").exits(exitFailed).prints("state:first")
	undo("--plan", "").exits(exitUsage).notes("empty")
	undo("--dry-run").exits(exitOK).prints("--plan ")

	plan := decode[undoReport](t, undo("--dry-run", "--json").exits(exitOK).stdout.String()).Plan
	write("state:second")
	undo("--plan", plan).exits(exitOK).prints("Restored 1 key")
	lacks(t, owner.ok("list", "state:"), "first")

	asking := undo()
	keyboard := asking.terminal()
	asking.start().prints("would restore 1 key")
	write("state:third")
	if _, err := io.WriteString(keyboard, "y\n"); err != nil {
		t.Fatal(err)
	}
	asking.exits(exitOK).prints("Restored 1 key")
	lacks(t, owner.ok("list", "state:"), "second")
	equal(t, "the key that came later", owner.ok("get", "state:third"), "1\n")

	undo("--yes").typing("").exits(exitOK).prints("Restored 1 key")
}
