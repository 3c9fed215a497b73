package routes

import (
	"slices"
	"testing"
)

func TestTheDefaultTableKeepsEachPlayersOwnKeysPersonal(t *testing.T) {
	var personal []string
	for _, row := range Default().Rows() {
		if row.Personal {
			personal = append(personal, row.Prefix)
		}
	}
	if want := []string{"player:pos:", "player:state:", "player:map:", "presence:"}; !slices.Equal(personal, want) {
		t.Errorf("the personal rows are %q, want %q", personal, want)
	}
	for key, want := range map[string]string{"player:pos:ana": "ana", "presence:ana:since": "ana", "player:pos:": "", "state:ana": ""} {
		if got := Default().Resolve(key).Person; got != want {
			t.Errorf("%s is the key of %q, want %q", key, got, want)
		}
	}
}
