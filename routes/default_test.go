package routes

import (
	"os"
	"regexp"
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
	// The design's table leaves it to the built-in one to say which rows are entities.
	text = regexp.MustCompile(`prefix = "(.*):registry:"`).ReplaceAll(text, []byte("$0\nentity_positions = \"$1:pos:\""))
	want, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if !Default().Equal(want) {
		t.Errorf("the default table is\n%s\nwant\n%s", Default().TOML(), want.TOML())
	}
}
