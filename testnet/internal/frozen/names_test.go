package frozen

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	top    = "../../../"
	module = "github.com/worldnode/worldnode/"
)

var freeze = flag.Bool("freeze", false, "add this build's new names to the lists in testdata/names")

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// holds reports whether a released line is true of a build with these sorted names. A method may come to require less.
func holds(names []string, released string) bool {
	if _, found := slices.BinarySearch(names, released); found {
		return true
	}
	words := func(list string) []string {
		return strings.FieldsFunc(list, func(r rune) bool { return strings.ContainsRune(", )", r) })
	}
	method, given, _ := strings.Cut(released, " (")
	return strings.HasPrefix(method, "method ") && slices.ContainsFunc(names, func(name string) bool {
		required, same := strings.CutPrefix(name, method+" (")
		return same && !slices.ContainsFunc(words(required), func(p string) bool { return !slices.Contains(words(given), p) })
	})
}

func TestAMethodMayRequireLessButNotMore(t *testing.T) {
	for now, want := range map[string]bool{
		"method set (key, value)": true, "method set (key)": true, "method set ()": true,
		"method set (key, map, value)": false, "method set (name)": false, "method settle (key)": false,
	} {
		if holds([]string{now}, "method set (key, value)") != want {
			t.Errorf("%s: holds should be %v", now, want)
		}
	}
}

func TestNoNamesAreLost(t *testing.T) {
	t.Parallel()
	loaded := loadPackages(t)
	for list, names := range map[string][]string{
		"go": goNames(loaded), "protocol": protocolNames(loaded), "typescript": typeScriptNames(), "godot": godotNames(), "csharp": cSharpNames(),
	} {
		path := "testdata/names/" + list + ".txt"
		text, err := os.ReadFile(path)
		if err != nil && !*freeze {
			t.Fatal(err)
		}
		released := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
		slices.Sort(names)
		for _, name := range released {
			if !holds(names, name) {
				t.Errorf("%s: this was released, and is gone or changed: %s", path, name)
			}
		}
		if *freeze {
			all := slices.Compact(slices.Sorted(slices.Values(append(names, released...))))
			check(os.MkdirAll("testdata/names", 0o755))
			check(os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644))
		}
	}
}
