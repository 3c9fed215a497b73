//go:build unix

package main

import (
	"syscall"
	"testing"
)

func TestASlowJoinShowsProgress(t *testing.T) {
	t.Parallel()
	host, hosted := newFolder(t).serve("host")
	host.signal(syscall.SIGSTOP)
	f := newFolder(t)
	join := f.command("join", hosted.Invite).start().notes("Calling the room")
	host.signal(syscall.SIGCONT)
	join.exits(exitOK).prints("Joined")
}
