package motion

import (
	"errors"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
)

// MarshalJSON returns the line that the command writes for the pair. It also works after the frames are released.
//
// The function json.Marshal escapes any <, > and & in the line, which the command does not. A struct that embeds a Pair
// inherits this method, and its other fields are then left out. To add fields to a line, give the pair a field name.
func (p Pair) MarshalJSON() ([]byte, error) {
	if p.Current == nil {
		return nil, errors.New("the pair has no current frame")
	}
	scene := p.Scene
	line := jsonline.Motion{
		FrameFields: jsonline.FieldsOf(p.Current.Stamp),
		Activity:    jsonline.Round(scene.Activity, 5),
		Cut:         scene.Cut,
		CutScore:    jsonline.Round(scene.CutScore, 4),
		Regions:     make([]jsonline.Region, len(scene.Regions)),
	}
	if !scene.Cut {
		line.Shift = &[2]float64{jsonline.Round(scene.Shift[0], 3), jsonline.Round(scene.Shift[1], 3)}
		line.Rotation = new(jsonline.Round(scene.Rotation, 4))
		line.Zoom = new(jsonline.Round(scene.Zoom, 6))
	}
	for i, region := range scene.Regions {
		line.Regions[i] = jsonline.Region{
			Box:      [4]int{region.Box.Min.X, region.Box.Min.Y, region.Box.Max.X, region.Box.Max.Y},
			Velocity: [2]float64{jsonline.Round(region.Velocity[0], 2), jsonline.Round(region.Velocity[1], 2)},
		}
	}
	return jsonline.Marshal(&line)
}
