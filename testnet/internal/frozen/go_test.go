package frozen

import (
	"fmt"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

// documented is the packages that the manual's page on Go lists, and the two names of a layer that it shows elsewhere.
var documented = []string{
	"node", "node/event", "node/sidecar", "node/clients/remote", "routes", "state/value", "state/chunk", "state/chunk/mapfile", "state/collision",
	"roles.Invalid", "roles.TooLarge",
}

func loadPackages(t *testing.T) []*packages.Package {
	loaded := must(packages.Load(&packages.Config{
		Dir: top, Mode: packages.NeedName | packages.NeedFiles | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo,
	}, "./node/...", "./roles", "./routes", "./state/value", "./state/chunk/...", "./state/collision"))
	if packages.PrintErrors(loaded) > 0 {
		t.Fatal("the module does not compile")
	}
	return loaded
}

// api lists what a program can use: every exported name of a package in docs/guides/go.md,
// and the fields and methods of each type that those lead to, even an internal one.
type api struct {
	lines []string
	seen  map[*types.TypeName]bool
}

func goNames(loaded []*packages.Package) []string {
	a := &api{seen: map[*types.TypeName]bool{}}
	for _, p := range loaded {
		path := strings.TrimPrefix(p.PkgPath, module)
		for _, name := range p.Types.Scope().Names() {
			if object := p.Types.Scope().Lookup(name); object.Exported() && (slices.Contains(documented, path) || slices.Contains(documented, path+"."+name)) {
				a.object(object)
			}
		}
	}
	return a.lines
}

// where leaves an internal package free to move.
func where(p *types.Package) string {
	if strings.Contains(p.Path(), "/internal/") {
		return "internal/" + p.Name()
	}
	return strings.TrimPrefix(p.Path(), module)
}

func (a *api) add(object types.Object, format string, args ...any) {
	a.lines = append(a.lines, where(object.Pkg())+" "+object.Name()+fmt.Sprintf(format, args...))
}

func (a *api) object(object types.Object) {
	switch o := object.(type) {
	case *types.Const:
		if _, choice := types.Unalias(o.Type()).(*types.Named); choice && o.Type().String() != "time.Duration" {
			a.add(o, " const %s = %s", a.spell(o.Type()), o.Val().ExactString())
		} else { // a limit or a version, which may rise
			a.add(o, " const %s", a.spell(o.Type()))
		}
	case *types.Var:
		a.add(o, " var %s", a.spell(o.Type()))
	case *types.Func:
		a.add(o, " %s", a.spell(o.Type()))
	case *types.TypeName:
		if spelt := a.spell(o.Type()); o.IsAlias() {
			a.add(o, " = %s", spelt)
		}
	}
}

func (a *api) named(t *types.Named) {
	o := t.Obj()
	if a.seen[o] || o.Pkg() == nil || !strings.HasPrefix(o.Pkg().Path(), module) {
		return
	}
	a.seen[o] = true
	switch under := t.Underlying().(type) {
	case *types.Struct:
		a.add(o, " struct")
		a.fields(o, under)
	case *types.Interface:
		var methods []string // all in one line, since a new one breaks whatever implements it
		for m := range under.Methods() {
			if !m.Exported() {
				methods = []string{"closed"}
				break
			}
			methods = append(methods, m.Name())
		}
		a.add(o, " interface{%s}", strings.Join(methods, ", "))
	default:
		a.add(o, " %s", a.spell(under))
	}
	for receiver, set := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for m := range types.NewMethodSet(set).Methods() {
			if onValue := types.NewMethodSet(t).Lookup(m.Obj().Pkg(), m.Obj().Name()) != nil; m.Obj().Exported() && onValue == (receiver == "value") {
				a.add(o, ".%s %s, on a %s", m.Obj().Name(), a.spell(m.Type()), receiver)
			}
		}
	}
}

func (a *api) fields(owner types.Object, s *types.Struct) {
	for f := range s.Fields() {
		if f.Exported() {
			a.add(owner, ".%s %s", f.Name(), a.spell(f.Type()))
		}
		if inner, is := f.Type().Underlying().(*types.Struct); is && f.Embedded() {
			a.fields(owner, inner)
		}
	}
}

// spell writes a type without the names of parameters, and lists the types in it.
func (a *api) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), a.spell(t.Elem()))
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Signature:
		params := a.spellAll(t.Params())
		if t.Variadic() {
			params += "..."
		}
		return strings.TrimSuffix("func("+params+") ("+a.spellAll(t.Results())+")", " ()")
	case *types.Named:
		a.named(t.Origin())
		for argument := range t.TypeArgs().Types() {
			a.spell(argument)
		}
	}
	return types.TypeString(types.Unalias(t), where)
}

func (a *api) spellAll(tuple *types.Tuple) string {
	var spelt []string
	for v := range tuple.Variables() {
		spelt = append(spelt, a.spell(v.Type()))
	}
	return strings.Join(spelt, ", ")
}
