package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
)

// peekClip shows the red block come out from behind a wall in frames 11 to 18, and go back in frames 41 to 48. It shows
// only 48 of its 64 pixels.
func peekClip(t *testing.T) string {
	const graph = "[0]split[a][b];[b]crop=96:240:64:0[wall];" +
		"[a][1]overlay=x=96+6*clip(min(round(25*t)-10\\,48-round(25*t))\\,0\\,8):y=80[c];[c][wall]overlay=64:0"
	return testclip.Make(t, "peek.mp4", fmt.Sprint(backdrop, " ", redBlock, " -filter_complex ", graph, " -frames:v 60 ",
		testclip.X264, " -crf 12"))
}

func TestTheGateSeesAPeekAndLeavesNoGhost(t *testing.T) {
	clip, task := peekClip(t), vidinfer.Task{Model: open(t, tm.Spotter(-1, 160).Save(t))}
	full := inferAll(t, task, vidinfer.Config{}, clip)[0]
	task.Gate = true
	gated := inferAll(t, task, vidinfer.Config{Batch: 1}, clip)[0]
	var shown, missed, ghosts int
	for i, r := range gated {
		shown += len(full[i].Detections)
		missed += max(len(full[i].Detections)-len(r.Detections), 0)
		ghosts += max(len(r.Detections)-len(full[i].Detections), 0)
		require.Equal(t, !r.Inferred, r.Carried)
	}
	assert.Greater(t, shown, 30)
	assert.LessOrEqual(t, missed, 4)
	assert.LessOrEqual(t, ghosts, 5, "0.2 s")
	assert.Less(t, len(runs(gated)), 16)

	for _, results := range inferAll(t, task, vidinfer.Config{Batch: 7}, clip, clip, clip) {
		for i, r := range results {
			require.Equal(t, gated[i].Result, r.Result, "batches change nothing: frame %d", i)
		}
	}
}

func TestAModelWithoutBoxesIsGatedByMotionAlone(t *testing.T) {
	task := vidinfer.Task{Model: open(t, tm.Means("logits", -1, 3, 8, 8).Save(t)), Gate: true}
	for _, results := range inferAll(t, task, vidinfer.Config{Batch: 7}, walking(t), walking(t)) {
		assert.InDelta(t, 4, len(runs(results)), 2)
		for _, r := range results {
			require.NotEmpty(t, r.Classes)
		}
	}
}
