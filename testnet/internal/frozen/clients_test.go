package frozen

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// These read the clients as text, so that Go alone can check them.

func read(path string) string { return string(must(os.ReadFile(path))) }

var (
	tsComment  = regexp.MustCompile(`(?s)/\*.*?\*/|(?m:^\s*//[^\n]*)`)
	tsDeclared = regexp.MustCompile(`(?m)^export (?:abstract |async )?(?:class|interface|type|function|const) (\w+)`)
	tsListed   = regexp.MustCompile(`(?m)^export (?:type )?\{([^}]*)\}`)
	tsStar     = regexp.MustCompile(`(?m)^export (?:type )?\* from "\./(\w+)\.js"`)
	tsBody     = regexp.MustCompile(`(?m)^(?:export )?(?:abstract )?(?:class|interface) (\w+)[^{]*\{`)
	tsProperty = regexp.MustCompile(`[(,] ?readonly (\w+)`) // among a constructor's parameters
	tsMember   = regexp.MustCompile(`^\s*(?:(?:static|async|readonly|override|get|set|declare) )*"?([\w.]+)"?\??\s*(?:[<:=]|$)`)
)

// typeScriptNames lists each entry point's exports, and the members of the classes and interfaces among them.
func typeScriptNames() (names []string) {
	const dir = top + "node/clients/js/src/"
	members := map[string][]string{}
	for _, path := range must(filepath.Glob(dir + "*.ts")) {
		source := tsComment.ReplaceAllString(read(path), "")
		for _, at := range tsBody.FindAllStringSubmatchIndex(source, -1) {
			members[source[at[2]:at[3]]] = tsMembers(source[at[1]:])
		}
	}
	for entry, file := range map[string]string{"worldnode": "index", "worldnode/node": "node"} {
		for _, name := range tsExports(dir, file) {
			names = append(names, entry+" "+name)
			for _, member := range members[name] {
				names = append(names, "member "+name+"."+member)
			}
		}
	}
	return names
}

func tsExports(dir, file string) (names []string) {
	source := read(dir + file + ".ts")
	for _, found := range tsDeclared.FindAllStringSubmatch(source, -1) {
		names = append(names, found[1])
	}
	for _, found := range tsListed.FindAllStringSubmatch(source, -1) {
		for item := range strings.SplitSeq(found[1], ",") {
			if words := strings.Fields(item); len(words) > 0 {
				names = append(names, words[len(words)-1])
			}
		}
	}
	for _, found := range tsStar.FindAllStringSubmatch(source, -1) {
		names = append(names, tsExports(dir, found[1])...)
	}
	return names
}

// tsMembers reads up to the brace that ends a body, and skips whatever is nested in it.
func tsMembers(body string) (names []string) {
	var outline strings.Builder
	end := 0
	for depth := 0; depth >= 0; end++ {
		switch c := body[end]; {
		case strings.IndexByte("{([", c) >= 0:
			depth++
		case strings.IndexByte("})]", c) >= 0:
			depth--
		case depth == 0:
			outline.WriteByte(c)
		}
	}
	for _, found := range tsProperty.FindAllStringSubmatch(body[:end], -1) {
		names = append(names, found[1])
	}
	for _, part := range strings.FieldsFunc(outline.String(), func(r rune) bool { return r == ';' || r == '\n' }) {
		if found := tsMember.FindStringSubmatch(part); found != nil {
			names = append(names, found[1])
		}
	}
	return names
}

var (
	gdClass    = regexp.MustCompile(`(?m)^class_name (\w+)`)
	gdValue    = regexp.MustCompile(`(?m)^(?:@\w+(?:\(.*?\))? )*(?:static )?(var|const) ([a-zA-Z]\w*)(: [\w.\[\]]+)?`)
	gdEnum     = regexp.MustCompile(`(?m)^enum ([A-Z]\w*) \{([^}]*)\}`)
	gdCallable = regexp.MustCompile(`(?m)^((?:static )?func|signal) ([a-z]\w*)(?:\((.*)\))?( -> [\w.\[\]]+)?:?$`)
	gdParam    = regexp.MustCompile(`\w+: ([\w.\[\]]+)( =)?`)
)

// godotNames lists what has no leading underscore in the autoload, its parts, its settings and the global classes.
func godotNames() (names []string) {
	const dir = top + "node/clients/godot/addons/worldnode/"
	for _, path := range append(must(filepath.Glob(dir+"*.gd")), must(filepath.Glob(dir+"*/*.gd"))...) {
		source, owner := read(path), strings.TrimSuffix(filepath.ToSlash(path)[len(dir):], ".gd")
		if class := gdClass.FindStringSubmatch(source); class != nil {
			owner = class[1]
		} else if owner != "game_state" && owner != "core/settings" && !strings.HasPrefix(owner, "api/") {
			continue
		}
		add := func(format string, args ...any) { names = append(names, owner+" "+fmt.Sprintf(format, args...)) }
		for _, v := range gdValue.FindAllStringSubmatch(source, -1) {
			add("%s %s%s", v[1], v[2], v[3])
		}
		for _, enum := range gdEnum.FindAllStringSubmatch(source, -1) {
			for i, choice := range strings.Fields(strings.ReplaceAll(enum[2], ",", " ")) {
				add("enum %s.%s, number %d", enum[1], choice, i)
			}
		}
		for _, f := range gdCallable.FindAllStringSubmatch(source, -1) {
			if owner == "core/settings" {
				break // its variables are the project's settings, and its functions are the addon's own
			}
			// A line for each number of arguments that it can be called with.
			var taken []string
			for _, param := range gdParam.FindAllStringSubmatch(f[3], -1) {
				if param[2] != "" {
					add("%s %s(%s)%s", f[1], f[2], strings.Join(taken, ", "), f[4])
				}
				taken = append(taken, param[1])
			}
			add("%s %s(%s)%s", f[1], f[2], strings.Join(taken, ", "), f[4])
		}
	}
	return names
}

var (
	csType   = regexp.MustCompile(`^    (public )?(?:\w+ )*?(class|struct|interface|enum|delegate \S+) (\w+)(?: \{ (.*) \})?`)
	csMember = regexp.MustCompile(`^        (public )?(?:\w.*?\s)??(operator \S+?|\w+)(?:<\w+>)?(?:\(|\[\w+ |;| =[ >]| \{|$)`)
)

// cSharpNames lists the public types of the client and of the Unity package, and their public members.
// It goes by indentation, which the SDK's formatter checks.
func cSharpNames() (names []string) {
	for _, dir := range []string{"src", "unity"} {
		check(filepath.WalkDir(top+"node/clients/csharp/"+dir, func(path string, _ fs.DirEntry, err error) error {
			if err == nil && filepath.Ext(path) == ".cs" {
				names = append(names, csDeclared(read(path))...)
			}
			return err
		}))
	}
	return names
}

func csDeclared(source string) (names []string) {
	var owner, kind string // of the type that a line is in; no owner unless that is public
	for line := range strings.Lines(source) {
		line = strings.TrimRight(line, "\r\n")
		if declared := csType.FindStringSubmatch(line); declared != nil {
			if owner, kind = "", declared[2]; declared[1] == "" {
				continue
			}
			owner = declared[3]
			names = append(names, "type "+owner)
			for i, choice := range strings.Fields(strings.ReplaceAll(declared[4], ",", " ")) {
				names = append(names, fmt.Sprintf("enum %s.%s, number %d", owner, choice, i))
			}
		} else if member := csMember.FindStringSubmatch(line); member != nil && owner != "" && (member[1] != "" || kind == "interface") {
			names = append(names, "member "+owner+"."+member[2])
		}
	}
	return names
}
