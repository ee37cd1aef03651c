package main

import (
	"image"
	"image/jpeg"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// buildEnv is the environment from before TestMain moves the user's cache folder, which holds Go's build cache too.
var buildEnv = os.Environ()

func TestMain(m *testing.M) { os.Exit(testmodel.Main(m.Run)) }

const blockSide = 64

// darkThenWalking makes a clip of two seconds. The first second is black. After that, a red block of blockSide
// pixels crosses a still backdrop. Both are textured, so that motion search has something to match.
func darkThenWalking(t *testing.T) string {
	const (
		backdrop = "-f lavfi -i color=gray:s=80x60:r=25:d=2,noise=alls=90,format=gray,scale=320:240,format=yuv420p "
		redNoise = "geq=r=210+45*mod(X*X*7+Y*Y*13+X*Y\\,11)/11:g=0:b=0"
		redBlock = "-f lavfi -i color=black:s=16x16:r=25:d=2,format=gbrp," + redNoise + ",scale=64:64 "
		walk     = "overlay=x=20+2*round(25*t):y=80"
		blackOut = "drawbox=color=black:thickness=fill:enable=lt(t\\,1)"
		filters  = "-filter_complex " + walk + "," + blackOut + " "
	)
	return testclip.Make(t, "spot.mp4", backdrop+redBlock+filters+testclip.X264+" -crf 12")
}

// redShare returns the fraction of a picture's pixels that are bright red.
func redShare(picture image.Image) float64 {
	bounds := picture.Bounds()
	red := 0
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			r, g, b, _ := picture.At(x, y).RGBA()
			if r > 0xb000 && max(g, b) < 0x4000 {
				red++
			}
		}
	}
	return float64(red) / float64(bounds.Dx()*bounds.Dy())
}

func TestSavesACropOfTheMovingObject(t *testing.T) {
	program := filepath.Join(t.TempDir(), "graph")
	// Leaving out the debugging information makes the link faster.
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-w", "-o", program, ".")
	build.Env = buildEnv
	output, err := build.CombinedOutput()
	require.NoError(t, err, "%s", output)

	model := testmodel.Spotter(1, 160).Save(t)
	graph := exec.CommandContext(t.Context(), program, model, darkThenWalking(t))
	graph.Dir = t.TempDir()
	output, err = graph.CombinedOutput()
	require.NoError(t, err, "%s", output)
	assert.Empty(t, string(output), "the sample only logs an input's failure, and still exits with 0")

	saved, err := filepath.Glob(filepath.Join(graph.Dir, "*"))
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(graph.Dir, "input0-track1.jpg")}, saved)
	file, err := os.Open(saved[0])
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	crop, err := jpeg.Decode(file)
	require.NoError(t, err)
	assert.InDelta(t, blockSide, crop.Bounds().Dx(), 4)
	assert.InDelta(t, blockSide, crop.Bounds().Dy(), 4)
	assert.Greater(t, redShare(crop), 0.8)
}
