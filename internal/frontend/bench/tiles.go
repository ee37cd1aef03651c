package bench

import (
	"context"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/stages/infer"
)

// measureTask is measureAround for a task. The engine alone was timed in pictures. With tiles, a frame makes many
// pictures, so the engine's speed is turned into frames of these inputs.
func measureTask(ctx context.Context, r rig, alone Speed, task vidinfer.Task) ([]Speed, error) {
	if !task.Tile {
		return measureAround(ctx, r, alone, "infer", taskSubject(task))
	}
	var (
		grid             *tile.Grid
		frames, pictures int
	)
	onLoad := task.OnLoad
	task.OnLoad = func(loaded vidinfer.Loaded) {
		grid = tile.NewGrid(task.TileSize, task.TileOverlap, loaded.Model.Spec)
		if onLoad != nil {
			onLoad(loaded)
		}
	}
	tiled := taskSubject(task)
	tiled.count = func(i *infer.Inference) int {
		frames++
		pictures += grid.Runs(i.Frame)
		return 1
	}
	speeds, err := measureAround(ctx, r, alone, "infer", tiled)
	if err == nil && frames > 0 {
		engine, framesPerPicture := &speeds[1], float64(frames)/float64(pictures)
		engine.Frames = int(float64(engine.Frames) * framesPerPicture)
		engine.FPS *= framesPerPicture
		engine.SteadyFPS *= framesPerPicture
	}
	return speeds, err
}
