package mask

import (
	"image"
	"math"
)

// Patch is a grid of logits that lies somewhere in a picture. A pixel is inside the mask if its centre lies in Clip,
// and the bilinear interpolation of the logits is above 0 there. Beyond the grid, the outermost cells repeat.
type Patch struct {
	// Logits holds Cells.X by Cells.Y values, row by row.
	Logits []float32
	Cells  image.Point
	// Origin is the top left corner of the first cell, and CellSize is a cell's width and height, in pixels.
	Origin, CellSize [2]float64
	// Clip is x1, y1, x2, y2.
	Clip [4]float64
}

func (p *Patch) crop(box [4]float64) {
	p.Clip = [4]float64{max(p.Clip[0], box[0]), max(p.Clip[1], box[1]), min(p.Clip[2], box[2]), min(p.Clip[3], box[3])}
}

// centre returns the coordinate, along an axis, of a place in the grid at which the cells' centres are whole numbers.
func (p *Patch) centre(axis int, cell float64) float64 {
	return p.Origin[axis] + (cell+0.5)*p.CellSize[axis]
}

// trimmed narrows Clip to the cells that are above 0, and their neighbours.
func (p Patch) trimmed() Patch {
	first, last := p.Cells, image.Pt(-1, -1)
	for y := range p.Cells.Y {
		for x, logit := range p.Logits[y*p.Cells.X:][:p.Cells.X] {
			if logit > 0 {
				first = image.Pt(min(first.X, x), min(first.Y, y))
				last = image.Pt(max(last.X, x), y)
			}
		}
	}
	if last.X < 0 {
		return Patch{}
	}
	box := p.Clip
	for axis, span := range [2][3]int{{first.X, last.X, p.Cells.X}, {first.Y, last.Y, p.Cells.Y}} {
		first, last, cells := span[0], span[1], span[2]
		if first > 0 {
			box[axis] = p.centre(axis, float64(first-1))
		}
		if last < cells-1 {
			box[2+axis] = p.centre(axis, float64(last+1))
		}
	}
	p.crop(box)
	return p
}

// firstPixelFrom returns the first pixel whose centre is at or past a coordinate.
func firstPixelFrom(coordinate float64) int { return int(math.Ceil(coordinate - 0.5)) }

// bounds returns the pixels of a picture whose centres lie in Clip.
func (p *Patch) bounds(size image.Point) image.Rectangle {
	clip := image.Rectangle{
		Min: image.Pt(firstPixelFrom(p.Clip[0]), firstPixelFrom(p.Clip[1])),
		Max: image.Pt(firstPixelFrom(p.Clip[2]), firstPixelFrom(p.Clip[3])),
	}
	return clip.Intersect(image.Rectangle{Max: size})
}

// appendRuns adds the patch's runs, column by column. Down a column of pixels the interpolation is linear from one row
// of cells to the next, so each end of a run is found by one division, and no pixel is visited.
func (p *Patch) appendRuns(runs []run, size image.Point) []run {
	bounds := p.bounds(size)
	var edges []int
	edgesColumn := -1
	for x := bounds.Min.X; x < bounds.Max.X; x++ {
		place := (float64(x)+0.5-p.Origin[0])/p.CellSize[0] - 0.5
		place = min(max(place, 0), float64(p.Cells.X-1))
		left := int(place)
		right := min(left+1, p.Cells.X-1)
		if left != edgesColumn {
			edges = p.appendEdgeRows(edges[:0], left, right)
			edgesColumn = left
		}
		weight := place - float64(left)
		logitAt := func(row int) float64 {
			cells := p.Logits[row*p.Cells.X:]
			return float64(cells[left])*(1-weight) + float64(cells[right])*weight
		}

		top := bounds.Min.Y
		isInside := logitAt(0) > 0
		for _, row := range edges {
			above, below := logitAt(row), logitAt(row+1)
			if (below > 0) == isInside {
				continue
			}
			crossing := firstPixelFrom(p.centre(1, float64(row)+above/(above-below)))
			crossing = min(max(crossing, bounds.Min.Y), bounds.Max.Y)
			if isInside {
				runs = appendRun(runs, run{x, top, crossing})
			}
			top = crossing
			isInside = !isInside
		}
		if isInside {
			runs = appendRun(runs, run{x, top, bounds.Max.Y})
		}
	}
	return runs
}

// appendEdgeRows adds each row below which the mask's outline may pass, between two columns of cells.
func (p *Patch) appendEdgeRows(rows []int, left, right int) []int {
	for row := range p.Cells.Y - 1 {
		above, below := p.Logits[row*p.Cells.X:], p.Logits[(row+1)*p.Cells.X:]
		isInside := above[left] > 0
		if (above[right] > 0) != isInside || (below[left] > 0) != isInside || (below[right] > 0) != isInside {
			rows = append(rows, row)
		}
	}
	return rows
}
