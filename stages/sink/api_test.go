package sink

import (
	"slices"
	"testing"

	"github.com/vidinfer/vidinfer/internal/testutil/testapi"
)

func TestLinesAPI(t *testing.T) {
	testapi.Check(t, "lines.txt", slices.Concat(
		testapi.JSONFields("index", indexLine{}), testapi.JSONFields("motion", motionLine{}), testapi.JSONFields("infer", inferenceLine{}),
	))
}
