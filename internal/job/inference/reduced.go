package inference

import (
	"image"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job/window"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/track"
)

// searchedPixels bounds the pictures that the tracker searches. Smaller pictures cost less, and let the search reach
// across more of the view, which low frame rates need.
const searchedPixels = 480 * 270

// reducedSearch finds the motion between reduced copies of frames. It builds its kernels when they are first needed.
type reducedSearch struct {
	device    *interop.Device
	converter *convert.Converter
	estimator *motion.Estimator
}

func reducedSize(size image.Point) image.Point {
	scale := min(math.Sqrt(searchedPixels/float64(size.X*size.Y)), 1)
	reduce := func(side int) int { return max(int(math.Round(scale*float64(side))), 1) }
	return image.Pt(reduce(size.X), reduce(size.Y))
}

// fill sets the flow of each step that has a frame to search against.
func (r *reducedSearch) fill(steps []trackStep) error {
	bySize := map[image.Point][]*trackStep{}
	for i, step := range steps {
		if step.previous != nil {
			size := reducedSize(step.Frame.Size())
			bySize[size] = append(bySize[size], &steps[i])
		}
	}
	for size, group := range bySize {
		flows, err := r.search(group, size)
		if err != nil {
			return err
		}
		for i, flow := range flows {
			group[i].flow = flow
		}
	}
	return nil
}

func (r *reducedSearch) search(steps []*trackStep, size image.Point) (_ []*track.Flow, err error) {
	if r.estimator == nil {
		if r.converter, err = convert.New(r.device); err != nil {
			return nil, err
		}
		if r.estimator, err = motion.New(r.device); err != nil {
			return nil, err
		}
	}
	// rows has each frame's place among the whole pictures, which leave out any region of interest.
	rows := map[*interop.Frame]int{}
	var whole pipeline.Items[*interop.Frame]
	for _, step := range steps {
		for _, frame := range []*interop.Frame{step.previous, step.Frame} {
			if _, isListed := rows[frame]; !isListed {
				rows[frame] = len(whole)
				whole = append(whole, frame.View(image.Rectangle{}))
			}
		}
	}
	defer whole.Release()
	reduced, err := r.reduce(whole, size)
	defer reduced.Release()
	if err != nil {
		return nil, err
	}

	// The pairs only borrow the reduced frames, which are released above.
	pairs := make(window.Pairs, len(steps))
	for i, step := range steps {
		pairs[i] = motion.Pair{Previous: reduced[rows[step.previous]], Current: reduced[rows[step.Frame]]}
	}
	result, err := pairs.Estimate(r.estimator, motion.Config{})
	if err != nil {
		return nil, err
	}
	defer result.Release()
	return track.Flows(result, motion.Block16, size)
}

// reduce returns grey copies of the frames. After an error it returns those that it has made.
func (r *reducedSearch) reduce(frames []*interop.Frame, size image.Point,
) (reduced pipeline.Items[*interop.Frame], _ error) {
	spec := convert.Spec{
		Width: size.X, Height: size.Y, DType: interop.U8, Layout: convert.NHWC, Channels: convert.Gray,
		Filter: convert.Area, NoToneMap: true,
	}
	tensor, err := r.converter.Convert(spec, frames...)
	if err != nil {
		return nil, err
	}
	defer tensor.Release()
	for row, frame := range frames {
		copied, err := tensor.Frame(row, frame.Stamp)
		if err != nil {
			return reduced, err
		}
		reduced = append(reduced, copied)
	}
	return reduced, nil
}
