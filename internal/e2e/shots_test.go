package e2e

import (
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

func TestShotsOfRealClips(t *testing.T) {
	want := map[string][]int{
		"webcam_person_fullrange.mkv":  {0},
		"vp9_odd_161x121.webm":         {0},
		"hevc_8bit.ts":                 {0}, // it fades in
		"anamorphic_starts_at_10s.mp4": {0, 6},
	}
	paths := slices.DeleteFunc(testclip.Corpus(t), func(path string) bool { return want[filepath.Base(path)] == nil })
	if len(paths) != len(want) {
		t.Skip("it needs the corpus")
	}
	got := map[string][]int{}
	config := vidinfer.Config{Source: source.Config{Selection: source.Selection{Limit: 30}}}
	for shot, err := range vidinfer.Shots(t.Context(), vidinfer.Inputs(paths...), vidinfer.ShotOptions{}, config) {
		require.NoError(t, err)
		name := filepath.Base(shot.First.Source)
		got[name] = append(got[name], shot.First.Number)
	}
	assert.Equal(t, want, got)
}

func TestLeavingShotsEarlyReleasesTheirFrames(t *testing.T) {
	const recipe = "-filter_complex testsrc=s=96x64:r=10:d=1[a];smptebars=s=96x64:r=10:d=30[b];[a][b]concat "
	inputs := vidinfer.Inputs(testclip.Make(t, "two_shots.mp4", recipe+testclip.X264))
	var made, released atomic.Int64
	config := vidinfer.Config{OnFrame: func(frame *interop.Frame) (*interop.Frame, error) {
		view := frame.View(frame.ROI)
		release := view.OnRelease
		view.OnRelease = func() {
			release()
			released.Add(1)
		}
		made.Add(1)
		return view, nil
	}}
	for shot, err := range vidinfer.Shots(t.Context(), inputs, vidinfer.ShotOptions{Pictures: true}, config) {
		require.NoError(t, err)
		assert.Equal(t, 10, shot.EndFrame)
		assert.Equal(t, 96, shot.Picture.Rect.Dx())
		break
	}
	assert.Positive(t, made.Load())
	assert.Equal(t, made.Load(), released.Load())
}
