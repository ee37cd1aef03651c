package selftest

import (
	"regexp"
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
	// The CPU runtimes that tests are run on have these routes.
	isRequired := regexp.MustCompile(`^(host memory|cl_mem|dma-buf|images yuyv422 as RGBA$)`)
	for route, ok := range passed {
		if isRequired.MatchString(route) {
			assert.True(t, ok, route)
		}
	}
	assert.Greater(t, len(passed), 25)
}
