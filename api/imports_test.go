package api

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// layers are those of docs/architecture.md, from the top. Each folder stands for all the packages under it.
var layers = [][]string{
	{"cmd", "python", "samples", "api", "bench", "internal/e2e"},
	{"internal/frontend", "internal/testutil", "internal/tools"},
	{"."},
	{"internal/job"},
	{"stages", "internal/output"},
	{"internal/model"},
	{"source", "convert"},
	{"interop", "pipeline", "internal/surface"},
	{"internal/compute", "internal/binding"},
	{"option", "internal/base"},
}

func layerOf(place string) int {
	return slices.IndexFunc(layers, func(places []string) bool {
		return slices.ContainsFunc(places, func(p string) bool { return strings.HasPrefix(place+"/", p+"/") })
	})
}

func TestImportsRunOneWay(t *testing.T) {
	for path, p := range packages(t) {
		for _, imported := range p.Imports {
			if from, to := place(path), place(imported); from != "" && to != "" {
				assert.NotEqual(t, -1, layerOf(from), "%s is in no layer", from)
				assert.LessOrEqual(t, layerOf(from), layerOf(to), "%s imports %s", from, to)
			}
		}
	}
}

func TestOnlyDecodingAndWritingNeedFFmpeg(t *testing.T) {
	var need []string
	for path, p := range packages(t) {
		if p.isPublic() && slices.Contains(p.Deps, "github.com/asticode/go-astiav") {
			need = append(need, place(path))
		}
	}
	assert.ElementsMatch(t, []string{".", "source", "stages/sink"}, need)
}
