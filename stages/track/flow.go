package track

import (
	"cmp"
	"errors"
	"image"
	"math"
	"math/cmplx"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/motion"
)

const (
	// A block moves by itself if it lands at least minOwnMotion pixels from where the camera's motion would put it.
	minOwnMotion = 0.75
	// Much of a box is background. The box therefore follows only the blocks that move by themselves, once those blocks
	// are at least minMovingFraction of the box.
	minMovingFraction = 0.3
)

// Flow is the motion from one picture to the next, on the host.
type Flow struct {
	Scene motion.Scene

	// vectors has a vector for each block, row by row. A vector points into the previous picture, in quarter pixels.
	vectors []motion.Vector
	// costs has the search's cost for each block. A block with replacedCost or more had no match.
	costs        []uint16
	replacedCost int
	// noise is the median block's cost for each pixel, in levels of luma.
	noise float64
	// columns is the number of blocks in a row, and side is a block's side in pixels.
	columns, side int
	// size is the picture's width and height.
	size image.Point
	// reach is how far from a box its blocks are looked for, in pixels.
	reach int
}

func newFlow(scene motion.Scene, vectors []motion.Vector, side int, size image.Point) *Flow {
	// maxReach is about the longest vector that a search gives.
	const maxReach = 128
	longest := 0
	for _, v := range vectors {
		longest = max(longest, int(v.X), -int(v.X), int(v.Y), -int(v.Y))
	}
	return &Flow{
		Scene: scene, vectors: vectors, columns: compute.CeilDiv(size.X, side), side: side, size: size,
		reach: min(compute.CeilDiv(longest, 4), maxReach),
	}
}

// Flows copies a motion search's result to the host, as one flow for each pair of pictures. block and size must be the
// block and the picture size that the search used.
func Flows(result *motion.Result, block motion.Block, size image.Point) ([]*Flow, error) {
	scenes, err := result.Scenes()
	if err != nil {
		return nil, err
	}
	side := block.Side()
	shape := result.Forward.Shape()
	rows, columns := shape[1], shape[2]
	if side == 0 || rows != compute.CeilDiv(size.Y, side) || columns != compute.CeilDiv(size.X, side) {
		return nil, errors.New("the fields were not made with those blocks and that size")
	}
	vectors, err := copyToHost[motion.Vector](result.Forward)
	if err != nil {
		return nil, err
	}
	costs, err := copyToHost[uint16](result.Costs)
	if err != nil {
		return nil, err
	}
	flows := make([]*Flow, len(scenes))
	blocks := rows * columns
	// A GPU searches faster than one core can go through its fields.
	var reading sync.WaitGroup
	for i, scene := range scenes {
		reading.Go(func() {
			flows[i] = newFlow(scene, vectors[i*blocks:][:blocks], side, size)
			flows[i].setCosts(costs[i*blocks:][:blocks])
		})
	}
	reading.Wait()
	return flows, nil
}

func copyToHost[T any](tensor *interop.Tensor) ([]T, error) {
	data, err := tensor.Map(interop.Read)
	if err != nil {
		return nil, err
	}
	values := slices.Clone(compute.Cast[T](data))
	return values, tensor.Unmap()
}

// Carry returns copies of the previous picture's detections, moved to where the vectors say that the objects now are.
// Detections that have left the region are dropped.
func (f *Flow) Carry(detections []infer.Detection, region image.Rectangle) []infer.Detection {
	carried := detections[:0:0]
	for _, d := range detections {
		shift, _ := f.shift(d.Box)
		d = d.Shifted(shift)
		if inside := d.Box.Intersect(infer.BoxOf(region)); inside != d.Box {
			d.Box = inside
			d.Mask = d.Mask.Crop(infer.BoxOf(region))
		}
		if d.Box.Area() >= 1 {
			carried = append(carried, d)
		}
	}
	return carried
}

// shift returns the median motion of the blocks that came from inside a box, and the number of those blocks. Points and
// motions are complex numbers here, with x as the real part.
func (f *Flow) shift(box infer.Box) (shift [2]float64, blocks int) {
	side := float64(f.side)
	// A box that is smaller than a block grows to a block's size, so that it holds the centre of some block.
	x, y := (box[0]+box[2])/2, (box[1]+box[3])/2
	box = infer.Box{min(box[0], x-side/2), min(box[1], y-side/2), max(box[2], x+side/2), max(box[3], y+side/2)}
	near := box.Rectangle().Inset(-f.reach).Intersect(image.Rectangle{Max: f.size})

	var all, moving vectorList
	camera := f.camera()
	for row := near.Min.Y / f.side; row*f.side < near.Max.Y; row++ {
		for column := near.Min.X / f.side; column*f.side < near.Max.X; column++ {
			v := f.vectors[row*f.columns+column]
			step := complex(float64(v.X)/-4, float64(v.Y)/-4)
			from := complex((float64(column)+0.5)*side, (float64(row)+0.5)*side) - step
			if real(from) < box[0] || real(from) >= box[2] || imag(from) < box[1] || imag(from) >= box[3] {
				continue
			}
			all.add(v)
			if own := step - camera.motionAt(from); real(own)*real(own)+imag(own)*imag(own) >= minOwnMotion*minOwnMotion {
				moving.add(v)
			}
		}
	}
	blocks = len(all.xs)
	switch {
	case blocks == 0:
		step := camera.motionAt(complex(x, y))
		return [2]float64{real(step), imag(step)}, 0
	case float64(len(moving.xs)) >= minMovingFraction*float64(blocks):
		return moving.medianStep(), blocks
	}
	return all.medianStep(), blocks
}

// vectorList holds the parts of some vectors apart, as integers, which sort far more quickly than points do.
type vectorList struct{ xs, ys []int16 }

func (l *vectorList) add(v motion.Vector) {
	l.xs = append(l.xs, v.X)
	l.ys = append(l.ys, v.Y)
}

// medianStep returns the median motion from the previous picture to this picture, in pixels.
func (l *vectorList) medianStep() [2]float64 {
	median := func(parts []int16) float64 {
		slices.Sort(parts)
		return (float64(parts[(len(parts)-1)/2]) + float64(parts[len(parts)/2])) / -8
	}
	return [2]float64{median(l.xs), median(l.ys)}
}

// camera is the camera's motion, in a form that is quick to apply to many points.
type camera struct{ centre, zoomAndRoll, shift complex128 }

func (f *Flow) camera() camera {
	return camera{
		centre:      complex(float64(f.size.X)/2, float64(f.size.Y)/2),
		zoomAndRoll: cmplx.Rect(f.Scene.Zoom, f.Scene.Rotation*math.Pi/180),
		shift:       complex(f.Scene.Shift[0], f.Scene.Shift[1]),
	}
}

func (c camera) motionAt(from complex128) complex128 {
	return (from-c.centre)*(c.zoomAndRoll-1) + c.shift
}

// cameraMotion returns how far the camera's motion takes a point.
func (f *Flow) cameraMotion(from complex128) complex128 { return f.camera().motionAt(from) }

// medianPoint returns the median of the points' x, and the median of their y. It reorders the points.
func medianPoint(points []complex128) [2]float64 {
	median := func(part func(complex128) float64) float64 {
		slices.SortFunc(points, func(a, b complex128) int { return cmp.Compare(part(a), part(b)) })
		return (part(points[(len(points)-1)/2]) + part(points[len(points)/2])) / 2
	}
	x := median(func(z complex128) float64 { return real(z) })
	y := median(func(z complex128) float64 { return imag(z) })
	return [2]float64{x, y}
}
