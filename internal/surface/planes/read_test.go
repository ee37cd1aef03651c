package planes_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
)

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, slices.Collect(maps.Values(compute.UnpackPrograms))...)
}
