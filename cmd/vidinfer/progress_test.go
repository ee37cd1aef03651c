package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

func TestTimeLeft(t *testing.T) {
	p := newProgress(4)
	p.results = 100
	assert.Equal(t, "10 frames/s", p.describe(10*time.Second))
	p.opened(0, source.Info{Selected: 500})
	assert.Equal(t, "10 frames/s, 3m10s left", p.describe(10*time.Second), "four inputs like the first")
	p.skipInput()
	assert.Equal(t, "10 frames/s, 2m20s left", p.describe(10*time.Second))
	p.opened(1, source.Info{})
	assert.Equal(t, "10 frames/s", p.describe(10*time.Second), "an input of unknown length")
	p.ended(vidinfer.Report{Input: 1, Frames: 300})
	assert.Equal(t, "10 frames/s, 1m50s left", p.describe(10*time.Second))
	p.unit, p.framesPerResult = "clips", 4
	assert.Equal(t, "10 clips/s, 20s left", p.describe(10*time.Second))
}
