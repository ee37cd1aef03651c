package track

import (
	"cmp"
	"errors"
	"image"
	"math"
	"math/cmplx"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

const (
	// A block moves by itself if it is so many pixels from where the camera would put it.
	stillPixels = 0.75
	// Much of a box is background, so it follows the blocks that move once they are this share of it.
	movingShare = 0.3
)

// Flow is the motion from one picture to the next, on the host.
type Flow struct {
	Scene motion.Scene

	vectors       []motion.Vector
	columns, side int
	size          image.Point
}

// Flows reads a search's result, for pictures of that size, which was made with those blocks.
func Flows(result *motion.Result, block motion.Block, size image.Point) (flows []*Flow, err error) {
	scenes, err := result.Scenes()
	if err != nil {
		return nil, err
	}
	side, shape := block.Side(), result.Forward.Shape()
	if side == 0 || shape[1] != compute.CeilDiv(size.Y, side) || shape[2] != compute.CeilDiv(size.X, side) {
		return nil, errors.New("the fields were not made with those blocks and that size")
	}
	data, err := result.Forward.Map(interop.Read)
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, result.Forward.Unmap()) }()
	for field := range slices.Chunk(slices.Clone(compute.Cast[motion.Vector](data)), shape[1]*shape[2]) {
		flows = append(flows, &Flow{scenes[len(flows)], field, shape[2], side, size})
	}
	return flows, nil
}

// Carry returns the last picture's detections, moved to where the vectors say that they now are. Those that have left
// the region are gone.
func (f *Flow) Carry(detections []infer.Detection, region image.Rectangle) []infer.Detection {
	carried := detections[:0:0]
	for _, d := range detections {
		d = shifted(d, f.shift(d.Box))
		if d.Box = d.Box.Intersect(infer.BoxOf(region)); d.Box.Area() >= 1 {
			carried = append(carried, d)
		}
	}
	return carried
}

// shifted copies whatever it moves.
func shifted(d infer.Detection, by [2]float64) infer.Detection {
	for i := range d.Box {
		d.Box[i] += by[i%2]
	}
	d.Landmarks = slices.Clone(d.Landmarks)
	for i, point := range d.Landmarks {
		d.Landmarks[i] = [2]float64{point[0] + by[0], point[1] + by[1]}
	}
	if d.Then != nil {
		d.Then = new(*d.Then)
		d.Then.Detections = slices.Clone(d.Then.Detections)
		for i, inner := range d.Then.Detections {
			d.Then.Detections[i] = shifted(inner, by)
		}
	}
	return d
}

// shift is the median motion of the blocks that came from inside a box.
func (f *Flow) shift(box infer.Box) [2]float64 {
	// No search reaches much further.
	const reach = 128
	side := float64(f.side)
	// A box that is smaller than a block still holds the middle of one.
	x, y := (box[0]+box[2])/2, (box[1]+box[3])/2
	box = infer.Box{min(box[0], x-side/2), min(box[1], y-side/2), max(box[2], x+side/2), max(box[3], y+side/2)}
	near := box.Rectangle().Inset(-reach).Intersect(image.Rectangle{Max: f.size})

	var all, moving []complex128
	for row := near.Min.Y / f.side; row*f.side < near.Max.Y; row++ {
		for column := near.Min.X / f.side; column*f.side < near.Max.X; column++ {
			v := f.vectors[row*f.columns+column]
			step := complex(float64(v.X)/-4, float64(v.Y)/-4)
			from := complex((float64(column)+0.5)*side, (float64(row)+0.5)*side) - step
			if real(from) < box[0] || real(from) >= box[2] || imag(from) < box[1] || imag(from) >= box[3] {
				continue
			}
			if all = append(all, step); cmplx.Abs(step-f.camera(from)) >= stillPixels {
				moving = append(moving, step)
			}
		}
	}
	switch {
	case len(all) == 0:
		all = append(all, f.camera(complex(x, y)))
	case float64(len(moving)) >= movingShare*float64(len(all)):
		all = moving
	}
	return [2]float64{median(all, func(z complex128) float64 { return real(z) }), median(all, func(z complex128) float64 { return imag(z) })}
}

// camera is how far the camera's motion takes a point.
func (f *Flow) camera(from complex128) complex128 {
	s, centre := f.Scene, complex(float64(f.size.X)/2, float64(f.size.Y)/2)
	return (from-centre)*(cmplx.Rect(s.Zoom, s.Rotation*math.Pi/180)-1) + complex(s.Shift[0], s.Shift[1])
}

func median(points []complex128, part func(complex128) float64) float64 {
	slices.SortFunc(points, func(a, b complex128) int { return cmp.Compare(part(a), part(b)) })
	return (part(points[(len(points)-1)/2]) + part(points[len(points)/2])) / 2
}
