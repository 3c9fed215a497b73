package spelling

import (
	"strings"
	"testing"
)

func TestClosestFindsTheNameThatWasMeant(t *testing.T) {
	names := []string{"admin", "mod", "map_scope", "can_write", "room.status"}
	for word, want := range map[string]string{
		"amdin": "admin", "ADMIN": "admin", "canWrite": "can_write", "room.stats": "room.status",
		"moderator": "mod", "scope": "map_scope",
		"": "", "x": "", "banana": "", "mod" + strings.Repeat("x", maxWord): "",
	} {
		if got := Closest(word, names); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}
