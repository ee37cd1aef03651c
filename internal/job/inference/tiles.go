package inference

import (
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// tiling is a step's tiles on their way through the model.
type tiling struct {
	// tiles is empty for a picture that is no larger than a tile.
	tiles []image.Rectangle
	// due says which tiles the model has yet to see, and isWholeDue says so of the whole picture.
	due        []bool
	isWholeDue bool
	// seen has a view for each tile. Its detections are nil until the model has seen the tile.
	seen  []tile.View
	whole tile.View
}

// cutIntoTiles makes every tile of a step due. A picture that makes too many tiles fails its input.
func (s *step) cutIntoTiles(grid *tile.Grid) {
	tiles, err := grid.Cut(s.Frame)
	s.failure = err
	s.tiling = &tiling{
		tiles: tiles, due: slices.Repeat([]bool{true}, len(tiles)), isWholeDue: err == nil,
		whole: tile.View{Area: s.Frame.Region()},
	}
	for _, area := range tiles {
		s.tiling.seen = append(s.tiling.seen, tile.View{Area: area})
	}
}

// dueViews returns the views that the model has yet to see.
func (t *tiling) dueViews() (views []*tile.View) {
	for i, isDue := range t.due {
		if isDue {
			views = append(views, &t.seen[i])
		}
	}
	if t.isWholeDue {
		views = append(views, &t.whole)
	}
	return views
}

// inferTiles runs the first model on the views that are due, and merges each step's results.
func (m *Models) inferTiles(due []*step) error {
	var (
		frames pipeline.Items[*interop.Frame]
		views  []*tile.View
		owners []*step
	)
	for _, s := range due {
		for _, view := range s.tiling.dueViews() {
			frames = append(frames, s.Frame.View(view.Area))
			views = append(views, view)
			owners = append(owners, s)
		}
	}
	defer frames.Release()
	results, err := m.First.Infer(frames...)
	for i, result := range results {
		views[i].Detections = result.Detections
	}
	if err := blameSteps(err, owners); err != nil {
		return err
	}
	for _, s := range due {
		s.Detections, s.Weak = tile.Merge(s.tiling.whole, s.tiling.seen, m.Threshold)
		s.tiling = nil
	}
	return nil
}
