package api

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testapi"
)

func TestGoAPI(t *testing.T) {
	all := packages(t)
	openExport := func(path string) (io.ReadCloser, error) { return os.Open(all[path].Export) }
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", openExport)
	var lines []string
	for path, listed := range all {
		if !listed.isPublic() {
			continue
		}
		p, err := compiled.Import(path)
		require.NoError(t, err)
		describe := describer{func(other *types.Package) string {
			assert.NotContains(t, other.Path(), "/internal/", "%s shows an internal type", path)
			if other == p {
				return ""
			}
			return other.Name()
		}}
		for _, name := range p.Scope().Names() {
			if token.IsExported(name) {
				for _, line := range describe.object(p.Scope().Lookup(name)) {
					lines = append(lines, strings.TrimPrefix(path, "github.com/vidinfer/")+": "+line)
				}
			}
		}
	}
	testapi.Check(t, "go.txt", lines)
}

type describer struct{ qualifier types.Qualifier }

// kind spells out a type. It leaves out the names of parameters, because callers cannot depend on them.
func (d describer) kind(t types.Type) string {
	s, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, d.qualifier)
	}
	list := func(tuple *types.Tuple, variadic bool) string {
		var kinds []string
		for v := range tuple.Variables() {
			kinds = append(kinds, d.kind(v.Type()))
		}
		if variadic {
			kinds[len(kinds)-1] = "..." + strings.TrimPrefix(kinds[len(kinds)-1], "[]")
		}
		return "(" + strings.Join(kinds, ", ") + ")"
	}
	return strings.TrimSuffix("func"+list(s.Params(), s.Variadic())+" "+list(s.Results(), false), " ()")
}

func (d describer) object(object types.Object) []string {
	switch o := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s const %s = %s", o.Name(), d.kind(o.Type()), o.Val())}
	case *types.Var:
		return []string{o.Name() + " var " + d.kind(o.Type())}
	case *types.TypeName:
		if o.IsAlias() {
			return []string{o.Name() + " = " + d.kind(types.Unalias(o.Type()))}
		}
		return d.named(o.Name(), o.Type().(*types.Named))
	}
	return []string{object.Name() + " " + d.kind(object.Type())}
}

func (d describer) named(name string, t *types.Named) (lines []string) {
	switch under := t.Underlying().(type) {
	case *types.Struct:
		lines = []string{name + " struct"}
		if types.Comparable(t) {
			lines = append(lines, name+" comparable")
		}
		for field := range under.Fields() {
			if !field.Exported() {
				continue
			}
			role := "field"
			if field.Embedded() {
				role = "embedded"
			}
			lines = append(lines, fmt.Sprintf("%s.%s %s %s", name, field.Name(), role, d.kind(field.Type())))
		}
	case *types.Interface:
		// An interface is a single line, because adding a method breaks every implementation.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, d.object(method)...)
		}
		return []string{name + " interface { " + strings.Join(methods, "; ") + " }"}
	default:
		lines = []string{name + " type " + d.kind(under)}
	}
	for method := range t.Methods() {
		if !method.Exported() {
			continue
		}
		kind := d.kind(method.Type())
		if _, byPointer := method.Signature().Recv().Type().(*types.Pointer); byPointer {
			kind = "pointer " + kind
		}
		lines = append(lines, fmt.Sprintf("%s.%s %s", name, method.Name(), kind))
	}
	return lines
}
