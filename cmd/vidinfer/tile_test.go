package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTileFlags(t *testing.T) {
	modelWorkspace(t)
	const line = "infer spot.mp4 --model spotter.onnx --limit 1 "
	plain := run(t, 0, line).stdout.String()
	assert.Equal(t, plain, run(t, 0, line+"--tile").stdout.String(), "the picture is no larger than a tile")
	assert.Equal(t, plain, run(t, 0, line+"--tile=48x32 --tile-overlap 0.25").stdout.String(), "the box is larger")

	for flags, want := range map[string]string{
		"--tile 640":              "as in --tile=640",
		"--tile=big":              "such as 640",
		"--tile=8":                "32 pixels or more",
		"--tile-overlap 0.2":      "needs --tile",
		"--tile --tile-overlap 1": "from 0 to 0.75",
	} {
		assert.Contains(t, run(t, 2, line+flags).stderr.String(), want)
	}
}
