package planes_test

import (
	"testing"

	"github.com/vidinfer/vidinfer/internal/devicetest"
	"github.com/vidinfer/vidinfer/internal/planes"
)

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, planes.Programs...)
}
