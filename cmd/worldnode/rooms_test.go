package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func TestRoomsAreCreatedLeftAndBroughtBack(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		arena := decode[remote.Place](t, f.ok("room", "create", "Arena", "--routes", tempFile(t, ownTable), "--json"))
		f.refuses("taken", "already has", "room", "create", "arena")
		f.ok("set", "doors:1", "open")
		contains(t, f.ok("rooms"), "* Arena", "  Castle", "  Home", arena.Room)
		contains(t, f.ok("__complete", "get", "--room", ""), "Home\nArena\nCastle\n")

		contains(t, f.ok("room", "leave", "Arena"), "worldnode join "+arena.Room)
		equal(t, "listed after leaving", strings.Contains(f.ok("rooms"), "Arena"), false)
		contains(t, f.ok("rooms", "--left"), "Arena", "left", "Castle")
		f.ok("join", arena.Room)
		equal(t, "value", f.ok("get", "doors:1"), "\"open\"\n")

		f.command("room", "leave", "Arena").env("WORLDNODE_ERASE=1").exits(exitOK).prints("bring it back")
		f.ok("room", "leave", "Arena", "--erase")
		equal(t, "rooms", len(decode[map[string][]roomInfo](t, f.ok("rooms", "--left", "--json"))["rooms"]), 2)
		f.refuses("invalid", "Home", "room", "leave", "Home")
	})
}

func TestInviteJoinAndStatus(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, running bool) {
		f.ok("set", "world:sky:time", "dark", "--map", "cave")
		made := f.command("invite", "--role", "Read-Only", "--ttl", "7d", "--uses", "1").exits(exitOK)
		equal(t, "says that a node must run", strings.Contains(made.stderr.String(), "must be running"), !running)
		equal(t, "running", decode[statusReport](t, f.ok("status", "--json")).Running, running)
		if !running {
			f.serve("host")
		}

		invite, guest := strings.TrimSpace(made.stdout.String()), newFolder(t)
		contains(t, guest.ok("join", "`"+strings.ToUpper(invite[:70]), invite[70:]+"`", "--name", "Guest"), `"Castle" as read-only`)
		absent(t, guest.statusPath())
		equal(t, "another map's key", guest.ok("get", "world:sky:time", "--map", "cave"), "\"dark\"\n")
		guest.refuses("forbidden", "read-only", "set", "state:a", "1")
		guest.refuses("forbidden", "mod", "invite")
		newFolder(t).command("join", "-", "--json").input("Join us:\r\n> "+invite[:50]+"\r\n> "+invite[50:]).exits(exitFailed).failure("invite_spent", "invite")

		_, r := guest.serve("run")
		eventually(t, "the guest to be online", func() bool { return strings.Contains(f.ok("status"), r.Member+` "Guest", read-only`) })
		eventually(t, "equal digests", func() bool {
			ours, theirs := decode[statusReport](t, f.ok("status", "--json")), decode[statusReport](t, guest.ok("status", "--json"))
			return ours.Digest != "" && ours.Digest == theirs.Digest
		})
	})
}

func TestAJoinWithABadInviteSaysWhy(t *testing.T) {
	t.Parallel()
	hostFolder, f := newFolder(t), newFolder(t)
	host, hosted := hostFolder.serve("host")
	equal(t, "the first room's name", hosted.Rooms[0].Name, "World")
	hostFolder.refuses("invalid", "boss", "invite", "--role", "boss")
	hostFolder.refuses("invalid", "--uses", "invite", "--uses", "0")
	hostFolder.refuses("invalid", "private", "invite", "--room", "Home")

	f.refuses("invalid", "cut short", "join", hosted.Invite[:len(hosted.Invite)-9])
	f.refuses("invalid", "damaged", "host", "--join", hosted.Invite[:40]+"aaaaaaaa"+hosted.Invite[48:])
	absent(t, f.dir)

	host.signal(syscall.SIGTERM).exits(exitOK)
	f.refuses("unreachable", "no member of the room answered", "join", hosted.Invite)
	f.refuses("unreachable", "no member of the room answered", "host", "--room", "Castle", "--join", hosted.Invite)
	absent(t, f.statusPath())
	equal(t, "rooms", len(decode[map[string][]roomInfo](t, f.ok("rooms", "--json"))["rooms"]), 1)
}

func TestInvitesAreListedAndRevoked(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	host, hosted := f.serve("host")
	made := decode[inviteReport](t, f.ok("invite", "--uses", "3", "--ttl", "1d", "--json"))
	contains(t, f.ok("invite", "list"), shortID(made.ID)+"  open", "0 of 3")
	contains(t, f.ok("invite", "revoke", shortID(made.ID), "--json"), made.ID)
	newFolder(t).refuses("invite_revoked", "revoked", "join", made.Invite)
	newFolder(t).command("join", f.ok("invite", "way-back")).exits(exitFailed)

	host.signal(syscall.SIGTERM).exits(exitOK)
	f.command("invite", "revoke", "-").input(hosted.Invite).exits(exitOK).prints("Revoked")
	f.refuses("not_found", "nonsense", "invite", "revoke", "nonsense")
	equal(t, "revoked", strings.Count(f.ok("invite", "list", "--json"), `"state":"revoked"`), 2)
}

func TestRoomSettingsAreChangedAndAudited(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		f.command("room", "settings").env("WORLDNODE_RENAME=Oops", "WORLDNODE_AUTHORITY_ROLE=admin").exits(exitOK).prints("Castle").prints("peer")
		got := decode[roomSettings](t, f.ok("room", "settings", "--rename", "Keep", "--authority-role", "Mod", "--json"))
		equal(t, "settings", got.Name+" "+got.AuthorityRole, "Keep mod")
		f.refuses("invalid", "peer, mod or admin", "room", "settings", "--authority-role", "read-only")
		f.ok("room", "create", "Arena")
		f.refuses("taken", "already has", "room", "settings", "--rename", "keep")
		contains(t, f.ok("audit", "--room", "Keep"), `renamed the room "Keep"`, "authority role to mod")
	})
}
