package routes

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestRolesAreParsedAndAnUnknownOneListsThem(t *testing.T) {
	for s, want := range map[string]Role{"Read_Only": ReadOnly, "readonly": ReadOnly, "read only": ReadOnly, " MOD\n": Mod, "owner": Owner} {
		if got, err := ParseRole(s); got != want || err != nil {
			t.Errorf("ParseRole(%q) = %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"", "none", "3", "\x1b"} {
		_, err := ParseRole(s)
		if err == nil || !strings.Contains(err.Error(), "read-only, peer, mod, admin, owner") || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("ParseRole(%q): got %q, want a list of the roles", s, err)
		}
	}
}

func TestRolesAndChannelsAreNamesInJSON(t *testing.T) {
	checkNames(t, `["none","read-only","peer","mod","admin","owner"]`, Owner+1, None, ReadOnly, Peer, Mod, Admin, Owner)
	checkNames(t, `["realtime","durable","both"]`, 0, Realtime, Durable, Both)
}

func checkNames[T comparable](t *testing.T, want string, invalid T, values ...T) {
	t.Helper()
	if text, err := json.Marshal(values); string(text) != want {
		t.Errorf("got %s, %v; want %s", text, err, want)
	}
	var back []T
	if err := json.Unmarshal([]byte(want), &back); err != nil || !slices.Equal(back, values) {
		t.Errorf("got %v, %v; want %v", back, err, values)
	}
	if text, err := json.Marshal(invalid); err == nil {
		t.Errorf("%v was written as %s", invalid, text)
	}
}
