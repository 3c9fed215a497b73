package main

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

const week = 7 * day

// lifetimes returns how long each of a room's invites lasts, to the minute, oldest first. It is 0 for no limit.
func (f folder) lifetimes() (all []time.Duration) {
	for _, i := range decode[struct{ Invites []inviteInfo }](f.t, f.ok("invite", "list", "--json")).Invites {
		all = append(all, max(0, i.Expires.Sub(i.Made)).Round(time.Minute))
	}
	return all
}

func TestAnInviteLastsAWeekUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.command("host", "--room", "Castle").start().prints("can join it for 7 days, until 2").prints("Ready")

	f.command("invite").exits(exitOK).notes("as peer, for 7 days, until 2")
	f.command("invite", "--ttl", "90m").exits(exitOK).notes("for 1h30m0s, until 2")
	f.command("invite", "--ttl", "Never").exits(exitOK).notes("never expires")
	lacks(t, f.command("invite", "--json").env("WORLDNODE_TTL=never").exits(exitOK).stdout.String(), "expires")
	made := decode[inviteReport](t, f.ok("invite", "--json"))
	f.command("invite", "--ttl", "0").exits(exitUsage).notes("never")

	equal(t, "the lifetimes", fmt.Sprint(f.lifetimes()), fmt.Sprint([]time.Duration{week, week, 90 * time.Minute, 0, 0, week}))
	listed := decode[struct{ Invites []inviteInfo }](t, f.ok("invite", "list", "--json")).Invites
	equal(t, "expires", made.Expires, listed[len(listed)-1].Expires)
	contains(t, f.ok("invite", "create", "--help"), "(default 7d)")
}

func TestAHostShowsItsInviteOnlyWhileItAdmits(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	host, first := f.serve("host", "--room", "Castle", "--room", "Arena")
	equal(t, "the time left", time.Until(first.Expires).Round(time.Hour), week)
	equal(t, "the first room's expiry", first.Rooms[0].Expires, first.Expires)

	f.ok("invite", "revoke", first.Invite)
	eventually(t, "the status file to lose the invite", func() bool { return !strings.Contains(readFile(t, f.statusPath()), first.Invite) })
	later := decode[ready](t, readFile(t, f.statusPath()))
	equal(t, "the expiry has gone too", later.Expires.IsZero() && later.Rooms[0].Expires.IsZero(), true)
	equal(t, "the other room's invite", later.Rooms[1].Invitation, first.Rooms[1].Invitation)
	host.signal(syscall.SIGTERM).exits(exitOK)

	host, _ = f.serve("host", "--room", "Castle", "--room", "Arena")
	lacks(t, host.stdout.String(), "invite")
	equal(t, "invites after a restart", len(f.lifetimes()), 1)
}

func TestAHostStartsAgainWithAnInviteThatHasClosed(t *testing.T) {
	t.Parallel()
	owner, f := newFolder(t), newFolder(t)
	_, hosted := owner.serve("host", "--room", "Castle")
	host, _ := f.serve("host", "--join", hosted.Invite)
	host.signal(syscall.SIGTERM).exits(exitOK)
	owner.ok("invite", "revoke", hosted.Invite)
	_, again := f.serve("host", "--join", hosted.Invite)
	equal(t, "the room", again.Room, hosted.Room)
}
