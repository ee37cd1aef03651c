package modelfile

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/model/preprocess"
)

func TestAProcessorDownloadsOnlyItsConfigs(t *testing.T) {
	contents := version("main")
	contents["large/preprocessor_config.json"] = `{"size":{"height":32,"width":32}}`
	h := newMockHub(t, contents)
	for _, offline := range []string{"", "1"} {
		t.Setenv("HF_HUB_OFFLINE", offline)
		for name, width := range map[string]int{"hf:a/b": 8, "hf:a/b@main/": 8, "hf:a/b/large": 32} {
			declared, err := OpenProcessor(t.Context(), name)
			require.NoError(t, err)
			p, err := declared.Alone(preprocess.Options{})
			require.NoError(t, err)
			assert.Equal(t, width, p.Width, name)
		}
	}
	assert.Zero(t, h.requests[hubModel])
	requireNotRecorded(t)
	requireDownload(t, "a/b", version("main"))

	_, err := OpenProcessor(t.Context(), "hf:a/b/small")
	assert.ErrorContains(t, err, "no folder small")
}

func TestAProcessorMustBeAFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("config.json", []byte("{}"), 0o644))
	for name, want := range map[string]string{
		"Owner/Model-2.5B": "write hf:Owner/Model-2.5B", "config.json": "give the folder", "hf:a": "want hf:OWNER/REPO",
		filepath.Join("a", "b", "c"): "no such file",
	} {
		_, err := OpenProcessor(t.Context(), name)
		assert.ErrorContains(t, err, want)
	}
}
