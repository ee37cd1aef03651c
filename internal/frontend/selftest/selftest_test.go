package selftest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryRouteOfThisMachine(t *testing.T) {
	passed := map[string]bool{}
	for result := range Run(t.Context()) {
		t.Logf("%+v", result)
		assert.NotEqual(t, Failed, result.Status, result)
		passed[result.Route] = passed[result.Route] || result.Status == OK
	}
	// The CPU runtimes that tests are run on have these.
	for route, ok := range passed {
		if strings.HasPrefix(route, "host memory") || strings.HasPrefix(route, "cl_mem") || strings.HasPrefix(route, "dma-buf") || route == "images yuyv422 as RGBA" {
			assert.True(t, ok, route)
		}
	}
	assert.Greater(t, len(passed), 25)
}
