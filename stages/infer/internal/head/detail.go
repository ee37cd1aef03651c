package head

import (
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/stages/infer/internal/mask"
	"github.com/vidinfer/vidinfer/stages/infer/internal/scan"
)

// detail is a part of a detection that is too large to read for every candidate: key points, or a mask.
type detail interface {
	// source says where the outputs hold the detail, as a grid of numbers for each anchor.
	source() scan.Source
	// window returns the cells of that grid that a detection needs. They are at least one.
	window(d *Detection, p picture) image.Rectangle
	// attach gives a detection its detail, from the numbers in its window.
	attach(d *Detection, p picture, values []float32)
}

// picture is a picture, with the width and height of its tensor.
type picture struct {
	Picture
	tensorSize image.Point
}

// addDetail reads the detail of all a batch's detections at once. It empties a result whose detail has NaN or infinity.
func addDetail(kind detail, results []Result, anchors [][]int32, batch Batch, outputs *scan.Outputs) error {
	pictureAt := func(row int) picture { return picture{batch.Pictures[row], batch.Size} }
	var windows []scan.Window
	for row, result := range results {
		for i := range result.Detections {
			cells := kind.window(&result.Detections[i], pictureAt(row))
			windows = append(windows, scan.Window{
				Row: int32(row), Anchor: anchors[row][i],
				Left: int32(cells.Min.X), Top: int32(cells.Min.Y), Width: int32(cells.Dx()), Height: int32(cells.Dy()),
			})
		}
	}
	gathered, err := outputs.Gather(kind.source(), windows)
	if err != nil {
		return err
	}
	for row, result := range results {
		for i, values := range gathered[:len(result.Detections)] {
			if slices.ContainsFunc(values, isNaNOrInf) {
				results[row] = Result{}
				break
			}
			kind.attach(&result.Detections[i], pictureAt(row), values)
		}
		gathered = gathered[len(result.Detections):]
	}
	return nil
}

// keypoints reads a pose model's points.
type keypoints struct {
	values scan.View
	// count is the number of points. Each has x and y, and then a score if dimensions is 3.
	count, dimensions int
	// areFractions is set if x and y are fractions of the tensor's sides, and not pixels.
	areFractions bool
}

func (k keypoints) source() scan.Source {
	return scan.Source{Values: k.values, Prototypes: k.values, Width: int32(k.count * k.dimensions)}
}

func (k keypoints) window(*Detection, picture) image.Rectangle {
	return image.Rect(0, 0, k.count*k.dimensions, 1)
}

func (k keypoints) attach(d *Detection, p picture, values []float32) {
	region := BoxOf(p.Geometry.Picture)
	d.Keypoints = make([][3]float64, 0, k.count)
	for point := range slices.Chunk(values, k.dimensions) {
		x, y, score := float64(point[0]), float64(point[1]), 1.0
		if k.dimensions == 3 {
			score = float64(point[2])
		}
		if k.areFractions {
			x, y = x*float64(p.tensorSize.X), y*float64(p.tensorSize.Y)
		}
		x, y = p.ToPicture(x, y)
		x, y = min(max(x, region[0]), region[2]), min(max(y, region[1]), region[3])
		d.Keypoints = append(d.Keypoints, [3]float64{x, y, score})
	}
}

// masks reads instance masks, whose logits lie on a grid that covers the input tensor.
type masks struct {
	logits scan.Source
	grid   image.Point
	// endAtBox is set where the logits mean nothing outside the detection's box.
	endAtBox bool
}

// prototypeMasks returns the masks of a YOLO model, whose prototypes are [picture, prototype, height, width].
func prototypeMasks(coefficients scan.View, outputs []modelio.Port, prototypes int) masks {
	shape := outputs[prototypes].Shape
	logits := scan.Source{
		Values: coefficients, Prototypes: scan.Table(outputs, prototypes),
		Coefficients: int32(shape[1]), Width: int32(shape[3]),
	}
	return masks{logits: logits, grid: image.Pt(shape[3], shape[2]), endAtBox: true}
}

// queryMasks returns the masks of an output that is [picture, query, height, width].
func queryMasks(outputs []modelio.Port, index int) masks {
	shape, view := outputs[index].Shape, scan.Table(outputs, index)
	logits := scan.Source{Values: view, Prototypes: view, Width: int32(shape[3])}
	return masks{logits: logits, grid: image.Pt(shape[3], shape[2])}
}

func (m masks) source() scan.Source { return m.logits }

// extent returns the part of the picture that the grid covers.
func (p picture) extent() (box Box) {
	box[0], box[1] = p.ToPicture(0, 0)
	box[2], box[3] = p.ToPicture(float64(p.tensorSize.X), float64(p.tensorSize.Y))
	return box
}

// clip returns the part of the picture in which a detection's mask may lie.
func (m masks) clip(d *Detection, p picture) Box {
	clip := BoxOf(p.Geometry.Picture).Intersect(p.extent())
	if !m.endAtBox {
		return clip
	}
	// A clip tests a pixel's centre, and Ultralytics tests its top left corner.
	return clip.Intersect(Box{d.Box[0] + 0.5, d.Box[1] + 0.5, d.Box[2] + 0.5, d.Box[3] + 0.5})
}

// cellSize returns a cell's width and height, in the picture's pixels.
func (m masks) cellSize(extent Box) [2]float64 {
	return [2]float64{(extent[2] - extent[0]) / float64(m.grid.X), (extent[3] - extent[1]) / float64(m.grid.Y)}
}

// window returns the cells that bilinear interpolation reads for the points in the clip.
func (m masks) window(d *Detection, p picture) image.Rectangle {
	extent, clip := p.extent(), m.clip(d, p)
	size := m.cellSize(extent)
	span := func(axis, cells int) (first, end int) {
		cellBefore := func(at float64) int { return int(math.Floor((at-extent[axis])/size[axis] - 0.5)) }
		first = min(max(cellBefore(clip[axis]), 0), cells-1)
		return first, min(max(cellBefore(clip[2+axis])+2, first+1), cells)
	}
	left, right := span(0, m.grid.X)
	top, bottom := span(1, m.grid.Y)
	return image.Rect(left, top, right, bottom)
}

func (m masks) attach(d *Detection, p picture, logits []float32) {
	extent, cells := p.extent(), m.window(d, p)
	size := m.cellSize(extent)
	d.Mask = new(mask.New(p.Size, mask.Patch{
		Logits: logits, Cells: cells.Size(), CellSize: size, Clip: m.clip(d, p),
		Origin: [2]float64{extent[0] + float64(cells.Min.X)*size[0], extent[1] + float64(cells.Min.Y)*size[1]},
	}))
}
