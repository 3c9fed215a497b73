package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/worldnode/worldnode/node/clients/remote"
)

const alone = "No other member is online"

// admit returns the idle folder of a new member of f's room, and its id.
func (f folder) admit(name, role string) (folder, string) {
	f.t.Helper()
	guest := newFolder(f.t)
	guest.ok("join", f.ok("invite", "--role", role), "--name", name)
	return guest, decode[statusReport](f.t, guest.ok("status", "--json")).Member
}

func (f folder) member(id string) memberInfo {
	f.t.Helper()
	return newRoster(decode[map[string][]memberInfo](f.t, f.ok("member", "list", "--json"))["members"]).byID[id]
}

// awaitValue waits until a key has a value, given as JSON.
func (f folder) awaitValue(key, want string) {
	f.t.Helper()
	eventually(f.t, key+" to be "+want, func() bool { return strings.Contains(f.ok("get", key, "--json"), `"value":`+want) })
}

func lacks(t *testing.T, text, part string) {
	t.Helper()
	if strings.Contains(text, part) {
		t.Errorf("%q should not be in:\n%s", part, text)
	}
}

func TestAModWithNoNodeRunningBansAndUndoes(t *testing.T) {
	t.Parallel()
	owner := newFolder(t)
	owner.serve("host", "--room", "Castle", "--name", "Keeper")
	owner.ok("set", "world:sky:time", "noon")
	mod, _ := owner.admit("Warden", "mod")
	vandal, id := owner.admit("Vandal", "peer") // the mod has not heard of it
	vandal.serve("run")
	vandal.ok("set", "world:sky:time", "night\x1b[2J")
	vandal.ok("set", "state:graffiti", strings.Repeat("x", 500))
	owner.awaitValue("state:graffiti", `"xx`)
	vandal.refuses("forbidden", "mod", "member", "ban", "Warden")
	mod.refuses("forbidden", "", "member", "ban", "Keeper")
	mod.refuses("not_found", "Nobody", "member", "ban", "Nobody")

	mod.command("member", "undo", "vandal").exits(exitUsage).notes("--since")
	plan := mod.ok("member", "undo", "vandal", "--since", "1h", "--dry-run")
	contains(t, plan, `"night\u001b[2J"`, `"noon"`, "xx…", "(no value)", "(all maps)", "would restore 2 keys")
	contains(t, mod.ok("get", "world:sky:time"), "night")

	ban := mod.command("member", "ban", "vandal", "--undo", "1h", "--json").exits(exitOK)
	lacks(t, ban.stderr.String(), alone)
	if got := decode[memberChange](t, ban.stdout.String()); got.Member != id || got.Role != "banned" || got.Undo.Restored != 2 {
		t.Errorf("the ban printed %s", &ban.stdout)
	}
	absent(t, mod.statusPath())
	owner.awaitValue("world:sky:time", `"noon"`)
	equal(t, "role at the host", owner.member(id).Role, "banned")
	contains(t, owner.ok("member", "undo", shortID(id), "--since", "1h"), "nothing to undo")

	contains(t, mod.ok("history", "world:sky:time"), "current", "replaced", shortID(id)+` "Vandal"`, `"night\u001b[2J"`)
	latest := decode[map[string][]revision](t, mod.ok("history", "world:sky:time", "--limit", "1", "--json"))["revisions"]
	if len(latest) != 1 || !latest[0].Current || latest[0].Value.String() != `"noon"` {
		t.Errorf("the latest revision is %+v", latest)
	}
	contains(t, mod.ok("history", "state:graffiti", "--json"), `"erased":true`)
	mod.command("history", "state:none").exits(exitOK).notes("no durable write")
	mod.refuses("invalid", "--limit", "history", "state:a", "--limit", "0")

	contains(t, mod.ok("member", "unban", "Vandal", "read-only"), "now has the role read-only")
	eventually(t, "the unban to reach the host", func() bool { return owner.member(id).Role == "read-only" })
	contains(t, owner.ok("audit"), `created the room "Castle"`, "admitted "+shortID(id), `"Warden"  banned `+shortID(id)+` "Vandal"`, "the role read-only")
}

func TestWritesMadeUnseenAreSetAsideAndAdopted(t *testing.T) {
	t.Parallel()
	owner := newFolder(t)
	host, _ := owner.serve("host", "--room", "Castle")
	builder, id := owner.admit("Builder", "peer")
	host.signal(syscall.SIGTERM).exits(exitOK)
	builder.ok("set", "state:tower", "tall")
	builder.ok("set", "world:sky:time", "dusk", "--map", "cave")

	owner.command("member", "role", "Builder", "read-only").exits(exitOK).notes(alone).notes("will be set aside")
	owner.command("aside", "list").exits(exitOK).notes("Neither this node")
	owner.serve("host")
	builder.serve("run")
	eventually(t, "the writes to be set aside", func() bool {
		return len(decode[map[string][]asideWrite](t, owner.ok("aside", "list", "--json"))["writes"]) == 2
	})
	listed := owner.ok("aside", "list", "--member", "builder", "--map", "cave")
	contains(t, listed, shortID(id)+` "Builder"`, "world:sky:time", `"dusk"`)
	lacks(t, listed, "state:tower")

	owner.command("aside", "adopt").env("WORLDNODE_ALL=1", "WORLDNODE_MAP=cave").exits(exitUsage)
	owner.command("aside", "adopt", "--key", "").exits(exitUsage)
	builder.refuses("forbidden", "mod", "aside", "adopt", "--all")
	contains(t, owner.ok("aside", "adopt", "--key", "state:tower"), "Adopted 1 write")
	builder.awaitValue("state:tower", `"tall"`)
	equal(t, "the rest", owner.ok("aside", "adopt", "--all", "--json"), `{"adopted":1}`+"\n")
	equal(t, "adopted", owner.ok("get", "world:sky:time", "--map", "cave"), "\"dusk\"\n")
}

func TestMembersAreFoundByNameOrId(t *testing.T) {
	t.Parallel()
	owner := newFolder(t)
	host, _ := owner.serve("host", "--room", "Castle", "--name", "Keeper")
	_, first := owner.admit("Ana", "peer")
	twin, second := owner.admit("ana", "peer")
	owner.refuses("invalid", "fits 2 members", "member", "ban", "Ana")
	owner.refuses("invalid", "boss", "member", "role", first, "boss")
	contains(t, owner.ok("__complete", "member", "ban", ""), "Keeper\n", shortID(first)+"\n", shortID(second)+"\n")

	contains(t, twin.ok("name", "Bo $(x)"), "when a node next runs")
	equal(t, "name", twin.ok("name"), "Bo $(x)\n")
	twin.refuses("invalid", "empty", "name", " ")
	running, _ := twin.serve("run")
	eventually(t, "the new name", func() bool { return owner.member(second).Name == "Bo $(x)" })
	running.signal(syscall.SIGTERM).exits(exitOK)
	host.signal(syscall.SIGTERM).exits(exitOK)
	lacks(t, owner.ok("__complete", "aside", "list", "--member", ""), "$")

	lacks(t, owner.command("member", "role", "Ana", "MOD").exits(exitOK).notes(alone).stderr.String(), "set aside")
	owner.ok("member", "host", shortID(first))
	equal(t, "member", owner.member(first), memberInfo{Member: first, Name: "Ana", Role: "mod", Host: true})
	contains(t, owner.ok("member", "host", "Ana", "off"), "is not marked")
	owner.refuses("invalid", "neither on nor off", "member", "host", "Bo", "$(x)")
	owner.command("member", "ban", second).env("WORLDNODE_UNDO=1h").exits(exitOK).prints("What it wrote stays").notes(alone).notes("will be set aside")
	contains(t, owner.ok("member", "list"), shortID(second)+` "Bo $(x)"  banned`)
}

func TestMembersWhoseIdsStartAlikeAreShownInFull(t *testing.T) {
	a, b, c := "12D3KooWAAAAAAAA1", "12D3KooWAAAAAAAA2", "12D3KooWCCCCCCCC3"
	who := newRoster([]memberInfo{{Member: a, Name: "Ana"}, {Member: b, Name: "-h"}, {Member: c}})
	equal(t, "a", who.describe(a), a+` "Ana"`)
	equal(t, "handles", fmt.Sprint(who.handles()), fmt.Sprint([]string{"Ana", b, shortID(c)}))
}

func TestALongUndoIsListedInFull(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.serve("host", "--room", "Castle")
	guest, id := f.admit("Busy", "peer")
	_, r := guest.serve("run")
	game, err := dial(t.Context(), r.Info, remote.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer game.Close()
	if err := game.Call(t.Context(), "room.enter", params{}, nil); err != nil {
		t.Fatal(err)
	}
	const keys = 20
	for i := range keys {
		if err := game.Call(t.Context(), "set", params{"key": fmt.Sprint("state:", i), "value": strings.Repeat("x", 5000)}, nil); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "the guest to be online", func() bool { return f.member(id).Online })
	got := decode[undoReport](t, f.ok("member", "undo", "Busy", "--since", "1d", "--json"))
	equal(t, "restored", got.Restored, keys)
	equal(t, "listed", len(slices.CompactFunc(got.Changes, func(a, b reversal) bool { return a.Key == b.Key })), keys)
	equal(t, "keys left", f.ok("list", "state:"), "")
}
