package main

import (
	"strings"
	"testing"
)

const (
	ownTable = "\ufeffunrouted = \"reject\"\r\n[[route]]\r\nprefix = \"doors:\"\r\nchannel = \"durable\"\r\nrole = \"mod\"\r\nmap_scope = \"doors:\"\r\nauthor = []\r\n"
	badTable = "default_role = \"peer\"\nunrouted = \"maybe\"\n"
)

func TestRoutesAreCheckedAndExplainedWithNoNode(t *testing.T) {
	t.Parallel()
	f, own := newFolder(t), tempFile(t, ownTable)
	contains(t, f.ok("routes", "check", own), "No problems", "1 row")
	contains(t, f.ok("routes", "check"), "built-in", "no node")
	f.command("routes", "check", "-").input(f.ok("routes", "show")).exits(exitOK)
	f.command("routes", "check", tempFile(t, badTable)).exits(exitFailed).notes("\n  line 2: ")
	if got := f.refuses("invalid", "maybe", "routes", "check", tempFile(t, badTable)); len(got.Problems) != 1 || got.Problems[0].Line != 2 {
		t.Errorf("the problems are %+v", got.Problems)
	}

	contains(t, f.ok("routes", "explain", "world:objects:someone:1"), "world:objects:*", "durable", "peer or above", "each map has its own", "only the member someone")
	contains(t, f.ok("routes", "explain", "world:bots:pos:1", "--json"), `"channel":"realtime"`, `"on_leave":"keep"`, `"map_scoped":true`)
	contains(t, f.ok("routes", "explain", "windows:1", "--routes", own), "unrouted", "refused")
	absent(t, f.dir)
}

func TestARoomsRoutesAreSetAndExplained(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		f.ok("room", "create", "Arena", "--routes", tempFile(t, ownTable))
		contains(t, f.ok("routes", "explain", "doors:1"), `"Arena"`, "mod or above")
		contains(t, f.ok("routes", "explain", "doors:1", "--room", "Castle"), "unrouted", "realtime")
		contains(t, f.command("routes", "check", "-").input(f.ok("routes", "show")).exits(exitOK).stdout.String(), "1 row")
	})
}

func TestSettingRoutesShowsWhatWouldBeHidden(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		own, builtIn := tempFile(t, ownTable), f.ok("routes", "show")
		f.ok("set", "world:sky:time", "dusk", "--map", "cave")
		contains(t, f.ok("routes", "set", own, "--dry-run", "--yes"), "cave  world:sky:time", "would hide 1 value")
		f.command("routes", "set", own).env("WORLDNODE_YES=1").exits(exitFailed).prints("world:sky:time").notes("--yes")
		f.refuses("invalid", "--yes", "routes", "set", own)
		f.refuses("invalid", "maybe", "routes", "set", tempFile(t, badTable))
		equal(t, "the table", f.ok("routes", "show"), builtIn)

		contains(t, f.ok("routes", "set", own, "--yes", "--json"), `"changed":true`, `"hidden":1`)
		contains(t, f.ok("routes", "set", own), "has that table already")
		f.command("routes", "set", "-").input(builtIn).exits(exitOK).prints("shows 1 again")
		equal(t, "value", f.ok("get", "world:sky:time", "--map", "cave"), "\"dusk\"\n")
		equal(t, "changes of table", strings.Count(f.ok("audit", "--json"), `"set_routes"`), 2)
	})
}
