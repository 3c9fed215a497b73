package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestCountersLifetimesAndListingBackwards(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.serve("run")
	equal(t, "add", f.ok("add", "state:gold", "010"), "10\n")
	equal(t, "add --json", decode[added](t, f.ok("add", "state:gold", "-25", "--json")).Value, -15)
	equal(t, "a key with no route", f.ok("add", "loose", "9223372036854775807"), "9223372036854775807\n")
	f.refuses("out_of_range", "nothing was changed", "add", "loose", "1")
	f.refuses("invalid", "whole number", "add", "loose", "1.5")
	contains(t, f.ok("history", "state:gold"), "current", "added -15 in all")

	watch := f.command("watch", "state:drop").start().notes("Watching")
	f.ok("set", "state:drop", "apple", "--ttl", "1s")
	watch.prints("state:drop expired")
	contains(t, f.ok("history", "state:drop"), `"apple" until `)
	equal(t, "list", f.ok("list", "--reverse", "--limit", "1"), "state:gold = -15\n")
}

func TestABatchIsWrittenOnlyOnItsConditions(t *testing.T) {
	withAndWithoutNode(t, func(t *testing.T, f folder, _ bool) {
		f.ok("set", "state:chest", "sword")
		version := decode[reading](t, f.ok("get", "state:chest", "--json")).Version
		take := tempFile(t, fmt.Sprintf(`{"expect": [{"key": "state:chest", "version": %q}], "writes": [
			{"key": "state:chest", "erase": true}, {"key": "bag", "value": {"$v3": [1, 2, 3]}}, {"key": "state:gold", "add": -5, "min": -5}]}`, version))
		contains(t, f.ok("batch", take), "Wrote 3 keys")
		f.refuses("conflict", "state:chest", "batch", take)
		f.refuses("out_of_range", "state:gold", "add", "state:gold", "-1", "--min", "-5")
		f.refuses("invalid", "expected", "batch", tempFile(t, `{"expected": [], "writes": [{"key": "bag", "erase": true}]}`))
		f.refuses("invalid", "vaule", "batch", tempFile(t, `{"writes": [{"key": "bag", "vaule": 1}]}`))
		equal(t, "list", f.ok("list"), "bag = {\"$v3\":[1.0,2.0,3.0]}\nstate:gold = -5\n")
	})
}

func TestFailoverIsSetShownAndAudited(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.serve("host", "--room", "Castle", "--name", "Server")
	f.refuses("invalid", "any or host", "room", "settings", "--failover", "never")
	contains(t, f.ok("room", "settings", "--failover", "Host"), "host, 12D3KooW", `"Server"`)
	contains(t, f.ok("status"), "failover", "host, 12D3KooW")
	equal(t, "back", decode[roomSettings](t, f.ok("room", "settings", "--failover", "any", "--json")).Failover, "any")
	contains(t, f.ok("audit"), "set failover to the host 12D3KooW", "set failover to any")
}

func TestTheQuotaIsSetShownAndAudited(t *testing.T) {
	t.Parallel()
	f := newFolder(t)
	f.serve("host", "--room", "Castle")
	contains(t, f.ok("room", "settings"), "member quota", "1GiB")
	f.refuses("invalid", "in bytes", "room", "settings", "--member-quota", "500")
	equal(t, "the quota", decode[roomSettings](t, f.ok("room", "settings", "--member-quota", "5GiB", "--json")).MemberQuota, 5<<30)
	contains(t, f.ok("room", "settings", "--member-quota", "0"), "no limit")
	contains(t, f.ok("audit"), "set the member quota to 5GiB", "set the member quota to no limit")
	f.ok("set", "state:a", "--text", strings.Repeat("x", 10_000))
	contains(t, f.ok("member", "list"), "STORAGE", "10.2 KiB")
}
