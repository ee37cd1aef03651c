package inference

import (
	"context"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/job/tile"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/infer"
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

// inferTiles runs the first model on the views that are due.
func (m *Models) inferTiles(batch steps) error {
	var (
		frames pipeline.Items[*interop.Frame]
		views  []*tile.View
		owners []*step
	)
	for _, s := range dueSteps(batch) {
		for _, view := range s.tiling.dueViews() {
			frames = append(frames, s.Frame.View(view.Area))
			views = append(views, view)
			owners = append(owners, s)
		}
		clear(s.tiling.due)
		s.tiling.isWholeDue = false
	}
	defer frames.Release()
	results, err := m.First.Infer(frames...)
	for i, result := range results {
		views[i].Detections = result.Detections
	}
	return blameSteps(err, owners)
}

// inferAndMergeTiles fills in the results of the steps that are due.
func (m *Models) inferAndMergeTiles(batch steps) error {
	if err := m.inferTiles(batch); err != nil {
		return err
	}
	due := dueSteps(batch)
	for _, s := range due {
		s.Detections, s.Weak = tile.Merge(s.tiling.whole, s.tiling.seen, m.Threshold)
		s.tiling = nil
	}
	return m.inferBoxes(due)
}

// addOccupiedTiles follows the runs of the tiles that the gate chose. It makes those other tiles due that held an
// object when the gate last chose them. The tiles that are left out then have no objects, so that nothing has to be
// kept of their earlier results.
//
// Only runs that the gate chose say whether a tile holds an object. The choice therefore never waits for a run that
// it has itself asked for, and does not depend on how steps are batched. Weak detections do not count, since a tracker
// must not change what is reported.
func addOccupiedTiles(in pipeline.Stream[steps], threshold float64) pipeline.Stream[steps] {
	isReported := func(d infer.Detection) bool { return d.Score >= threshold }
	occupied := map[int][]bool{}
	return pipeline.Process(in, pipeline.Processor[steps, steps]{
		Item: func(_ context.Context, batch steps, emit func(steps) error) error {
			for _, s := range dueSteps(batch) {
				input := s.Frame.Input
				if len(occupied[input]) != len(s.tiling.tiles) { // the gate chooses every tile of a new grid
					occupied[input] = make([]bool, len(s.tiling.tiles))
				}
				for i, view := range s.tiling.seen {
					if view.Detections != nil {
						occupied[input][i] = slices.ContainsFunc(view.Detections, isReported)
					} else {
						s.tiling.due[i] = occupied[input][i]
					}
				}
			}
			return emit(batch)
		},
		InputEnded: func(input int, _ func(steps) error) error {
			delete(occupied, input)
			return nil
		},
	})
}
