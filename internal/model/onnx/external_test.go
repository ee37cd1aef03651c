package onnx

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// externalTensor returns the fields of a tensor of four bytes. pairs are the keys and values of its external_data.
func externalTensor(pairs ...string) []field {
	tensor := []field{integer(1, 4), integer(2, tm.U8), integer(14, 1)}
	for i := 0; i < len(pairs); i += 2 {
		tensor = append(tensor, nested(13, blob(1, pairs[i]), blob(2, pairs[i+1])))
	}
	return tensor
}

// modelWith saves a model that has a tensor at the end of a path of field numbers, and a file of data beside it.
func modelWith(t *testing.T, path []protowire.Number, tensor []field) string {
	for i := len(path) - 1; i > 0; i-- {
		tensor = []field{nested(path[i], tensor...)}
	}
	plain := tm.Identity(tm.F32, 1, 3, 8, 8)
	model, err := parse(plain.Bytes())
	require.NoError(t, err)
	if path[0] == modelGraph {
		model = model.edit(modelGraph, func(graph message) message { return append(graph, tensor...) })
	} else {
		model = append(model, nested(path[0], tensor...))
	}
	file := plain.Save(t, "data", "..abcd..")
	require.NoError(t, os.WriteFile(file, model.encode(), 0o644))
	return file
}

func TestExternalDataIsFoundAnywhereAndGoesIntoRewrites(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for name, path := range map[string][]protowire.Number{
		"initializer":            {7, 5},
		"sparse values":          {7, 15, 1},
		"sparse indices":         {7, 15, 2},
		"attribute":              {7, 1, 5, 5},
		"list attribute":         {7, 1, 5, 10},
		"sparse attribute":       {7, 1, 5, 22, 1},
		"sparse list attribute":  {7, 1, 5, 23, 1},
		"subgraph's initializer": {7, 1, 5, 6, 5},
		"nested subgraphs":       {7, 1, 5, 11, 1, 5, 6, 1, 5, 5},
		"function's node":        {25, 7, 5, 5},
		"function's default":     {25, 11, 5},
	} {
		file := modelWith(t, path, externalTensor("location", "data", "offset", "2"))
		info, err := Read(file)
		require.NoError(t, err, name)
		assert.Equal(t, []string{"data"}, info.External, name)

		// The second content shows that the cached copy follows the data's file too.
		for _, content := range []string{"abcd", "efgh and more"} {
			require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(file), "data"), []byte(".."+content), 0o644))
			cached, err := Cached(file, "f16", Half)
			require.NoError(t, err, name)
			require.NoError(t, read(cached, func(model, _ message) error {
				assert.Empty(t, externalFiles(model), name)
				var data []string
				visit(model, modelProto, tensorProto, func(tensor message) { data = append(data, tensor.text(9)) })
				assert.Equal(t, []string{content[:4]}, data, name)
				return nil
			}))
		}
	}
}

func TestARewriteRefusesBadExternalData(t *testing.T) {
	for _, c := range []struct {
		want  string
		pairs []string
	}{
		{"cut short", []string{"location", "data", "offset", "6"}},
		{"cut short", []string{"location", "data", "length", "9"}},
		{"no valid offset", []string{"location", "data", "offset", "-1"}},
		{"too large", []string{"location", "data", "length", fmt.Sprint(1 << 40)}},
		{"outside its folder", []string{"location", "../data"}},
		{"no such file", []string{"location", "other"}},
	} {
		_, err := Half(modelWith(t, []protowire.Number{7, 5}, externalTensor(c.pairs...)))
		assert.ErrorContains(t, err, c.want)
	}
}
