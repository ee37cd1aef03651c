package infer_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/stages/infer"
)

func TestHubModelsBringTheirConfigsAndThenWorkOffline(t *testing.T) {
	model := string(tm.Means("logits", -1, 3, -1, -1).Bytes())
	files := map[string]string{
		"onnx/model.onnx": model, "onnx/other one.onnx": model,
		"config.json":              `{"id2label":{"0":"r","1":"g","2":"b"}}`,
		"preprocessor_config.json": `{"size":{"height":20,"width":30}}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		text, found := files[strings.TrimPrefix(r.URL.Path, "/some/repo/resolve/main/")]
		switch {
		case r.URL.Path == "/api/models/some/repo":
			var siblings []any
			for name := range files {
				siblings = append(siblings, map[string]string{"rfilename": name})
			}
			_ = json.NewEncoder(w).Encode(map[string]any{"siblings": siblings})
		case found:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(text))
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_OFFLINE", "")

	done := map[string]int64{}
	_, err := infer.Open(t.Context(), "hf:some/repo", func(file string, bytes, _ int64) { done[file] = bytes })
	require.NoError(t, err)
	assert.Len(t, done, 3)
	assert.EqualValues(t, len(model), done["onnx/model.onnx"])
	_, err = infer.Open(t.Context(), "hf:some/repo/onnx/other one.onnx", nil)
	require.NoError(t, err)
	_, err = infer.Open(t.Context(), "hf:some/repo/missing.onnx", nil)
	assert.ErrorContains(t, err, "missing.onnx: on the hub, file does not exist")

	files["late.onnx"] = model[:len(model)/2]
	_, err = infer.Open(t.Context(), "hf:some/repo/late.onnx", nil)
	assert.ErrorContains(t, err, "cut short")
	files["late.onnx"] = model
	_, err = infer.Open(t.Context(), "hf:some/repo/late.onnx", nil)
	require.NoError(t, err, "a bad download is not kept")

	server.Close()
	for _, name := range []string{"hf:some/repo", "hf:some/repo/onnx/model.onnx", "hf:some/repo/onnx/other one.onnx"} {
		runner := onCPU(t).load(t, name, infer.Config{})
		assert.Equal(t, 30, runner.Plan().Spec.Width)
		assert.Contains(t, []string{"r", "g", "b"}, results(t, runner, noise(0, 8, 8))[0].Classes[0].Label)
	}
}
