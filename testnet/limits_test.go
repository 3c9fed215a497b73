package testnet_test

import (
	"errors"
	"go/ast"
	"go/build"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

const modulePath = "github.com/worldnode/worldnode/"

// declarations reads this module's packages from their source, just far enough to know their constants.
type declarations map[string]*types.Package

func (d declarations) Import(path string) (*types.Package, error) {
	if d[path] != nil {
		return d[path], nil
	}
	dir, ours := strings.CutPrefix(path, modulePath)
	if dir = filepath.Join("..", dir); path == "time" {
		dir = filepath.Join(build.Default.GOROOT, "src", "time")
	} else if !ours {
		return nil, errors.New("no limit depends on it")
	}
	found, err := build.ImportDir(dir, 0)
	if err != nil {
		return nil, err
	}
	fset := token.NewFileSet()
	var files []*ast.File
	for _, name := range found.GoFiles {
		file, err := parser.ParseFile(fset, filepath.Join(dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	config := types.Config{Importer: d, IgnoreFuncBodies: true, Error: func(error) {}}
	d[path], _ = config.Check(path, fset, files, nil) // other modules' types are missing
	return d[path], nil
}

var (
	figure = regexp.MustCompile(`(2\^)?(\d[\d,]*)( (?:KiB|MiB|GiB|s|min)\b)?`)
	naming = regexp.MustCompile(`<!-- ([a-z][^>]*) -->`)
)

func figuresIn(text string) (figures []float64) {
	units := map[string]float64{"": 1, " KiB": 1 << 10, " MiB": 1 << 20, " GiB": 1 << 30, " s": float64(time.Second), " min": float64(time.Minute)}
	for _, m := range figure.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.ParseFloat(strings.ReplaceAll(m[2], ",", ""), 64) // the pattern has checked it
		if m[1] != "" {
			n = math.Exp2(n)
		}
		figures = append(figures, n*units[m[3]])
	}
	return figures
}

func TestTheLimitsPageMatchesTheCode(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/reference/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	packages, checked := declarations{}, 0
	for line := range strings.Lines(string(page)) {
		var names []string
		for _, m := range naming.FindAllStringSubmatch(line, -1) {
			names = append(names, strings.Fields(m[1])...)
		}
		var pkg *types.Package
		for _, name := range names {
			if dir, rest, qualified := strings.Cut(name, "."); qualified {
				if pkg, err = packages.Import(modulePath + dir); err != nil {
					t.Fatal(err)
				}
				name = rest
			}
			c, ok := pkg.Scope().Lookup(name).(*types.Const)
			if checked++; !ok {
				t.Errorf("%s has no constant %s", pkg.Path(), name)
			} else if n, _ := constant.Float64Val(c.Val()); !slices.Contains(figuresIn(line), n) {
				t.Errorf("%s.%s is %v, and the page says %q", pkg.Name(), name, c.Val(), line)
			}
		}
	}
	if checked < 100 {
		t.Errorf("the page names only %d constants", checked)
	}
}
