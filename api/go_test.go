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
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(all[path].Export) })
	var lines []string
	for path, listed := range all {
		if !listed.isPublic() {
			continue
		}
		p, err := compiled.Import(path)
		require.NoError(t, err)
		describe := describer{func(other *types.Package) string {
			assert.NotContains(t, other.Path(), "/internal/", "%s shows an internal type", path)
			return map[bool]string{true: other.Name()}[other != p]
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

// kind leaves out the names of parameters, which callers cannot depend on.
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
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("%s.%s %s %s", name, field.Name(), map[bool]string{false: "field", true: "embedded"}[field.Embedded()], d.kind(field.Type())))
			}
		}
	case *types.Interface:
		// It has one line, since a method more would break those who implement it.
		var methods []string
		for method := range under.Methods() {
			methods = append(methods, d.object(method)...)
		}
		return []string{name + " interface { " + strings.Join(methods, "; ") + " }"}
	default:
		lines = []string{name + " type " + d.kind(under)}
	}
	for method := range t.Methods() {
		if _, byPointer := method.Signature().Recv().Type().(*types.Pointer); method.Exported() {
			lines = append(lines, fmt.Sprintf("%s.%s %s%s", name, method.Name(), map[bool]string{true: "pointer "}[byPointer], d.kind(method.Type())))
		}
	}
	return lines
}
