package main

import (
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

func TestALostIdentityIsReplacedAndThenGivenTheRoom(t *testing.T) {
	t.Parallel()
	owner := newFolder(t)
	owner.serve("host", "--room", "Castle", "--name", "Keeper")
	_, lost := owner.admit("Mason", "mod")
	laptop, found := owner.admit("Mason", "peer")
	owner.ok("set", "world:objects:"+lost+":tower", "tall", "--map", "cave")
	owner.ok("set", "presence:"+lost, "old")
	owner.ok("set", "presence:"+found, "new")

	owner.refuses("invalid", "fits 2 members", "member", "replace", "Mason", found)
	owner.command("member", "replace", lost, found).exits(exitOK).prints("overwritten").prints("with the role mod").prints("Moved 2 keys, and skipped 0")
	again := decode[remote.Replacement](t, owner.ok("member", "replace", lost, "Mason", "--json"))
	equal(t, "the successor", again.With, found)
	equal(t, "the keys that were left", again.Moved, 0)
	equal(t, "the tower", owner.ok("get", "world:objects:"+found+":tower", "--map", "cave"), "\"tall\"\n")
	contains(t, owner.ok("member", "list"), "replaced with "+shortID(found))

	laptop.refuses("forbidden", "owner", "room", "transfer", "Keeper")
	contains(t, owner.ok("room", "transfer", "Mason"), shortID(found)+` "Mason" now owns the room "Castle"`)
	laptop.serve("run")
	eventually(t, "the transfer to arrive", func() bool { return laptop.member(found).Role == "owner" })
	contains(t, laptop.ok("member", "role", "Keeper", "peer"), "now has the role peer")
	contains(t, laptop.ok("audit"), `replaced `+shortID(lost)+` "Mason" with `+shortID(found), "transferred the room to "+shortID(found))
}
