// Package testapi compares what the product offers with the listings in api/, which have one name on each line.
package testapi

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Check compares the offered names with a listing. VIDINFER_UPDATE_API=1 rewrites the listing, so that the change shows
// in the commit. api/README.md says which lines may be removed.
func Check(t *testing.T, listing string, offered []string) {
	t.Helper()
	module, err := exec.CommandContext(t.Context(), "go", "env", "GOMOD").Output()
	require.NoError(t, err)
	path := filepath.Join(filepath.Dir(string(module)), "api", listing)
	if os.Getenv("VIDINFER_UPDATE_API") != "" {
		lines := slices.Compact(slices.Sorted(slices.Values(offered)))
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o666))
	}
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	assert.Empty(t, without(listed, offered), "api/%s lists these, and they are gone: see api/README.md", listing)
	assert.Empty(t, without(offered, listed), "api/%s lacks these: see api/README.md", listing)
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// JSONFields lists the fields of a value's JSON encoding. Each line has the label, the field's path and its kind.
func JSONFields(label string, value any) []string {
	return jsonFields(label+" ", reflect.TypeOf(value), "", nil)
}

// jsonFields describes the type at a path. The note ends each line, and within lists the enclosing structs, to stop at
// a recursive type.
func jsonFields(path string, t reflect.Type, note string, within []reflect.Type) (lines []string) {
	line := func(kind any) []string { return []string{fmt.Sprint(path, " ", kind, note)} }
	switch {
	case t.Implements(reflect.TypeFor[json.Marshaler]()):
		return line("list")
	case slices.Contains(within, t):
		return line("nested")
	}
	switch t.Kind() {
	case reflect.Pointer:
		return jsonFields(path, t.Elem(), note, within)
	case reflect.Array:
		return jsonFields(fmt.Sprintf("%s[%d]", path, t.Len()), t.Elem(), note, within)
	case reflect.Slice:
		return jsonFields(path+"[]", t.Elem(), note, within)
	case reflect.Map:
		return jsonFields(path+".*", t.Elem(), note, within)
	case reflect.Struct:
	default:
		return line(strings.TrimRight(t.Kind().String(), "0123456789"))
	}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name != "" {
			name = "." + name
		}
		fieldNote := ""
		if options != "" {
			fieldNote = " (optional)"
		}
		lines = append(lines, jsonFields(path+name, field.Type, fieldNote, append(within, t))...)
	}
	return lines
}
