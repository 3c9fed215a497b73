package routes

import (
	"os"
	"testing"
)

func TestDefaultMatchesTheDesign(t *testing.T) {
	text, err := os.ReadFile("../../shared/routes.toml")
	if err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skipf("the design's table is not beside this checkout: %v", err)
	}
	want, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if !Default().Equal(want) {
		t.Errorf("the default table is\n%s\nwant\n%s", Default().TOML(), want.TOML())
	}
}
