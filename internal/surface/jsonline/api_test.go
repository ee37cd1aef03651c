package jsonline

import (
	"slices"
	"testing"

	"github.com/vidinfer/vidinfer/internal/testutil/testapi"
)

func TestLinesAPI(t *testing.T) {
	testapi.Check(t, "lines.txt", slices.Concat(
		testapi.JSONFields("event", Event{}),
		testapi.JSONFields("index", Index{}),
		testapi.JSONFields("motion", Motion{}),
		testapi.JSONFields("shots", Shot{}),
		testapi.JSONFields("infer", Inference{}),
	))
}
