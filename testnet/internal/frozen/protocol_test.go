package frozen

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"
)

// protocolNames reads the sidecar's source: its tables of methods and of HTTP routes, and its calls of notification.
func protocolNames(loaded []*packages.Package) (names []string) {
	for _, p := range loaded {
		for _, object := range p.TypesInfo.Defs {
			if c, is := object.(*types.Const); is && strings.HasSuffix(types.Unalias(c.Type()).String(), ".Reason") {
				names = append(names, "reason "+constant.StringVal(c.Val()))
			}
		}
		if !strings.HasPrefix(p.PkgPath, module+"node/sidecar") {
			continue
		}
		for _, file := range p.Syntax {
			for n := range ast.Preorder(file) {
				switch n := n.(type) {
				case *ast.ValueSpec:
					names = append(names, tableNames(p.TypesInfo, n)...)
				case *ast.CallExpr:
					if name := notified(p.TypesInfo, n); name != nil {
						names = append(names, notificationNames(loaded, p.TypesInfo, name)...)
					}
				}
			}
		}
	}
	return names
}

// notified returns the method of the notification that a call encodes, whole or member by member, or nil.
func notified(info *types.Info, call *ast.CallExpr) ast.Expr {
	switch f, is := call.Fun.(*ast.SelectorExpr); {
	case !is:
	case f.Sel.Name == "notification":
		return call.Args[0]
	case f.Sel.Name == "Text" && len(call.Args) == 2 && types.ExprString(call.Args[0]) == `"method"` && info.Types[call.Args[1]].Value != nil:
		return call.Args[1]
	}
	return nil
}

func textOf(info *types.Info, e ast.Expr) string { return constant.StringVal(info.Types[e].Value) }

func tableNames(info *types.Info, table *ast.ValueSpec) (names []string) {
	if name := table.Names[0].Name; name != "methods" && name != "resources" {
		return nil
	}
	for _, element := range table.Values[0].(*ast.CompositeLit).Elts {
		row := element.(*ast.KeyValueExpr)
		switch key := textOf(info, row.Key); v := row.Value.(type) {
		case *ast.CompositeLit:
			for _, verb := range v.Elts {
				names = append(names, "http "+textOf(info, verb.(*ast.KeyValueExpr).Key)+" "+key)
			}
		case *ast.CallExpr:
			handler := info.TypeOf(v.Args[len(v.Args)-1]).(*types.Signature).Params()
			required, all := parameters(handler.At(handler.Len() - 1).Type())
			// A new parameter that is required changes this line.
			names = append(names, fmt.Sprintf("method %s (%s)", key, strings.Join(slices.Sorted(slices.Values(required)), ", ")))
			for _, name := range all {
				names = append(names, "method "+key+" takes "+name)
			}
		}
	}
	return names
}

func parameters(t types.Type) (required, all []string) {
	s := t.Underlying().(*types.Struct)
	for i := range s.NumFields() {
		name, optional := strings.CutSuffix(reflect.StructTag(s.Tag(i)).Get("json"), ",omitzero")
		switch {
		case name == "" && s.Field(i).Embedded():
			innerRequired, inner := parameters(s.Field(i).Type())
			required, all = append(required, innerRequired...), append(all, inner...)
		case optional:
			all = append(all, name)
		case name != "":
			required, all = append(required, name), append(all, name)
		}
	}
	return required, all
}

// notificationNames takes a constant, or a prefix plus a kind's String, whose texts are in that method.
func notificationNames(loaded []*packages.Package, info *types.Info, name ast.Expr) (names []string) {
	sum, varies := name.(*ast.BinaryExpr)
	if !varies {
		return []string{"notification " + textOf(info, name)}
	}
	method := info.Uses[sum.Y.(*ast.CallExpr).Fun.(*ast.SelectorExpr).Sel].(*types.Func)
	for _, p := range loaded {
		for _, file := range p.Syntax {
			for _, declared := range file.Decls {
				if f, is := declared.(*ast.FuncDecl); !is || p.TypesInfo.Defs[f.Name].(*types.Func).FullName() != method.FullName() {
					continue
				}
				for n := range ast.Preorder(declared) {
					if literal, is := n.(*ast.BasicLit); is && len(literal.Value) > len(`""`) {
						names = append(names, "notification "+textOf(info, sum.X)+must(strconv.Unquote(literal.Value)))
					}
				}
			}
		}
	}
	return names
}
