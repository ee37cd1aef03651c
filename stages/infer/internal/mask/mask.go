// Package mask holds instance masks as a model gives them: as logits at a low resolution, with their place in the
// picture. A mask's pixels are only worked out on demand, and only along its outline.
package mask

import (
	"cmp"
	"image"
	"math"
	"slices"
)

// Mask is a set of a picture's pixels. It never changes, so masks may share memory.
type Mask struct {
	size image.Point
	// patches has several members only in a union.
	patches []Patch
}

// New returns the mask of one patch, in a picture of the given size. The mask keeps the patch's logits.
func New(size image.Point, patch Patch) Mask {
	return Mask{size: size, patches: []Patch{patch.trimmed()}}
}

// FromAlpha returns the mask of the pixels that are at least half opaque.
func FromAlpha(size image.Point, alpha *image.Alpha) Mask {
	r := alpha.Rect
	logits := make([]float32, 0, r.Dx()*r.Dy())
	for y := r.Min.Y; y < r.Max.Y; y++ {
		for x := r.Min.X; x < r.Max.X; x++ {
			logits = append(logits, float32(alpha.AlphaAt(x, y).A)-127.5)
		}
	}
	left, top := float64(r.Min.X), float64(r.Min.Y)
	return New(size, Patch{
		Logits: logits, Cells: r.Size(), Origin: [2]float64{left, top}, CellSize: [2]float64{1, 1},
		Clip: [4]float64{left, top, float64(r.Max.X), float64(r.Max.Y)},
	})
}

// Size returns the whole picture's width and height.
func (m Mask) Size() image.Point { return m.size }

// Bounds returns a rectangle of the picture that holds all the mask's pixels.
func (m Mask) Bounds() (bounds image.Rectangle) {
	for i := range m.patches {
		bounds = bounds.Union(m.patches[i].bounds(m.size))
	}
	return bounds
}

// Shifted returns the mask moved by an offset, which may have fractions.
func (m Mask) Shifted(by [2]float64) Mask {
	m.patches = slices.Clone(m.patches)
	for i := range m.patches {
		p := &m.patches[i]
		for axis, offset := range by {
			p.Origin[axis] += offset
			p.Clip[axis] += offset
			p.Clip[2+axis] += offset
		}
	}
	return m
}

// Cropped returns the pixels whose centres lie inside a box.
func (m Mask) Cropped(box [4]float64) Mask {
	m.patches = slices.Clone(m.patches)
	for i := range m.patches {
		m.patches[i].crop(box)
	}
	return m
}

// Union returns the pixels that are in either of two masks of one picture.
func (m Mask) Union(other Mask) Mask {
	m.patches = slices.Concat(m.patches, other.patches)
	return m
}

// run is a part of one column that lies inside a mask. Its end is exclusive.
type run struct{ x, top, end int }

// runs returns the mask's runs, column by column and from the top. They neither overlap nor touch within a column.
func (m Mask) runs() (runs []run) {
	for i := range m.patches {
		runs = m.patches[i].appendRuns(runs, m.size)
	}
	if len(m.patches) < 2 {
		return runs
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Or(a.x-b.x, a.top-b.top) })
	merged := runs[:0]
	for _, r := range runs {
		merged = appendRun(merged, r)
	}
	return merged
}

// appendRun skips an empty run, and joins a run to the previous run if it starts within or just below that run.
func appendRun(runs []run, r run) []run {
	if r.top >= r.end {
		return runs
	}
	if len(runs) > 0 {
		if last := &runs[len(runs)-1]; last.x == r.x && last.top <= r.top && r.top <= last.end {
			last.end = max(last.end, r.end)
			return runs
		}
	}
	return append(runs, r)
}

// Area counts the mask's pixels.
func (m Mask) Area() (pixels int) {
	for _, r := range m.runs() {
		pixels += r.end - r.top
	}
	return pixels
}

// Alpha returns an image of the mask's bounds, which is opaque inside the mask and transparent elsewhere.
func (m Mask) Alpha() *image.Alpha {
	alpha := image.NewAlpha(m.Bounds())
	for _, r := range m.runs() {
		at := alpha.PixOffset(r.x, r.top)
		for range r.end - r.top {
			alpha.Pix[at] = math.MaxUint8
			at += alpha.Stride
		}
	}
	return alpha
}

// RLE returns the counts of COCO's uncompressed run-length encoding of the whole picture.
func (m Mask) RLE() []int {
	runs := m.runs()
	counts := make([]int, 0, 2*len(runs)+1)
	position := 0
	for _, r := range runs {
		start := r.x*m.size.Y + r.top
		length := r.end - r.top
		if start == position && len(counts) > 0 {
			counts[len(counts)-1] += length // the previous run reached the bottom of the previous column
		} else {
			counts = append(counts, start-position, length)
		}
		position = start + length
	}
	if rest := m.size.X*m.size.Y - position; rest > 0 {
		counts = append(counts, rest)
	}
	return counts
}
