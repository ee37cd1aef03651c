package planes_test

import (
	"testing"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
)

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, planes.Programs...)
}
