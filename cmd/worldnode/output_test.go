package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/worldnode/worldnode/cmd/worldnode/internal/plain"
)

// These helpers escape all that they print, so a line break in the program's own words would show as \n.
func TestTheProgramsOwnWordsNeedNoEscapes(t *testing.T) {
	t.Parallel()
	escaping := []string{"line", "note", "remark", "result", "table", "say"}
	files, checked := token.NewFileSet(), 0
	checkLiteral := func(n ast.Node) bool {
		if literal, ok := n.(*ast.BasicLit); ok && literal.Kind == token.STRING {
			checked++
			if text, _ := strconv.Unquote(literal.Value); plain.Text(text) != text {
				t.Errorf("%s: %s would be printed with its escapes", files.Position(literal.Pos()), literal.Value)
			}
		}
		// What another call is given, such as a separator to trim, may not reach the output.
		_, isCall := n.(*ast.CallExpr)
		return !isCall
	}
	must(filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for n := range ast.Preorder(file) {
			if call, ok := n.(*ast.CallExpr); ok {
				if method, ok := call.Fun.(*ast.SelectorExpr); ok && slices.Contains(escaping, method.Sel.Name) {
					for _, arg := range call.Args {
						ast.Inspect(arg, checkLiteral)
					}
				}
			}
		}
		return nil
	}))
	if checked == 0 {
		t.Errorf("found no calls of %v", escaping)
	}
}
