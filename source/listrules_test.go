package source

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListsSkipTheCommentsOfJSON(t *testing.T) {
	list := filepath.Join(t.TempDir(), "list")
	require.NoError(t, os.WriteFile(list, []byte("// cameras\n//\n//{\"input\":\"b.mp4\"}\n//mnt/a.mp4\n"), 0o644))
	assert.Equal(t, []Input{{Path: "//mnt/a.mp4"}}, Inputs("@"+list))
}

func TestListsGiveZonesInAnyNaturalForm(t *testing.T) {
	for _, zones := range []string{
		`{"a b":[0,0,9.5,0,9,9]}`, `{ "a b": [ [0, 0], [9.5, 0], [9, 9] ] }`, `{"a b":"0,0,9.5,0,9,9"}`,
		`["a b=0,0,9.5,0,9,9"]`, `"a b=0,0,9.5,0,9,9"`, `[{"name":"a b","points":[[0,0],[9.5,0],[9,9]]}]`,
	} {
		in, err := parseJSON(`{"input":"a.mp4","lines":{},"zones": ` + zones + `}`)
		require.NoError(t, err, zones)
		assert.Equal(t, Input{Path: "a.mp4", Lines: []string{}, Zones: []string{"a b=0,0,9.5,0,9,9"}}, in, zones)
	}
	for _, classes := range []string{`["person",2]`, `"person,2"`} {
		in, err := parseJSON(`{"input":"a.mp4","zones":null,"classes":` + classes + `}`)
		require.NoError(t, err)
		assert.Equal(t, Input{Path: "a.mp4", Classes: []string{"person", "2"}}, in)
	}
	for fields, want := range map[string]string{
		`"lines":{"a":[0,0,9,9],"a":[0,9,9,0]}`: `line "a": the name is given twice`,
		`"lines":{"a":[[0,0,9],[9]]}`:           `line "a": the point [0,0,9] is not [X,Y]`,
		`"lines":{"a":[0,null,9,9]}`:            `line "a": "null" is not a number`,
		`"lines":{"a":[]}`:                      `line "a": it needs 2 points`,
		`"zones":[[0,0,9,0,9,9]]`:               `"zones" needs a name and points for each zone`,
		`"zones":true`:                          `"zones" needs a name and points for each zone`,
		`"classes":[]`:                          `"classes" needs one or more`,
		`"classes":{"person":1}`:                `"classes" needs one or more`,
	} {
		_, err := parseJSON(`{"input":"a.mp4",` + fields + `}`)
		assert.ErrorContains(t, err, want)
	}
}
