package motion

import (
	"image"
	"math/cmplx"
	"slices"
)

// minRegionBlocks keeps a single bad match from becoming a region.
const minRegionBlocks = 2

// setRegions joins a pair's runs of moving macroblocks into regions. searched counts the pair's macroblocks.
func (s *Scene) setRegions(p *plan, lines []line, searched int) {
	var connected []blob
	for row, l := range lines {
		for _, r := range l.run[:l.runs] {
			box := image.Rect(int(r.from), row, int(r.to), row+1)
			b := blob{box: box, blocks: box.Dx(), weight: int(r.weight), x: int(r.x), y: int(r.y)}
			connected = merge(connected, b, (*blob).touches)
		}
	}
	var objects []blob
	for _, b := range connected {
		if b.blocks >= minRegionBlocks {
			objects = merge(objects, b, (*blob).isSameObject)
		}
	}
	slices.SortStableFunc(objects, func(a, b blob) int { return b.blocks - a.blocks })

	picture := image.Rect(0, 0, int(p.width), int(p.height))
	for _, b := range objects {
		box := image.Rectangle{Min: b.box.Min.Mul(16), Max: b.box.Max.Mul(16)}.Intersect(picture)
		velocity := b.velocity()
		s.Regions = append(s.Regions, Region{Box: box, Velocity: [2]float64{real(velocity), imag(velocity)}})
		s.Activity += float64(b.blocks) / float64(searched)
	}
}

// blob is a group of moving macroblocks.
type blob struct {
	// box bounds the group, in macroblocks.
	box    image.Rectangle
	blocks int
	// weight sums the blocks' weights, and x and y are the weighted sums of their motion in quarter pixels.
	weight, x, y int
}

// velocity returns the weighted mean of the blocks' motion, in pixels.
func (b *blob) velocity() complex128 {
	return complex(float64(b.x), float64(b.y)) / complex(float64(wholePixel*b.weight), 0)
}

// isWithin reports whether fewer than gap macroblocks lie between the boxes of two blobs.
func (b *blob) isWithin(gap int, other *blob) bool {
	return b.box.Min.X-gap < other.box.Max.X && other.box.Min.X < b.box.Max.X+gap &&
		b.box.Min.Y-gap < other.box.Max.Y && other.box.Min.Y < b.box.Max.Y+gap
}

func (b *blob) touches(other *blob) bool { return b.isWithin(1, other) }

// isSameObject reports whether two nearby blobs touch, or have similar velocities. The flat parts of an object show no
// motion, so one object can make several blobs with gaps between them.
func (b *blob) isSameObject(other *blob) bool {
	u, v := b.velocity(), other.velocity()
	return b.touches(other) || cmplx.Abs(u-v) <= 4+max(cmplx.Abs(u), cmplx.Abs(v))/2
}

// merge adds a blob to a list, after uniting it with every listed blob that is at most one macroblock away and that
// belongs accepts. Each union grows the blob, so the search starts again after it.
func merge(blobs []blob, b blob, belongs func(*blob, *blob) bool) []blob {
	for i := 0; i < len(blobs); {
		other := &blobs[i]
		if !b.isWithin(2, other) || !belongs(&b, other) {
			i++
			continue
		}
		b.box = b.box.Union(other.box)
		b.blocks += other.blocks
		b.weight += other.weight
		b.x += other.x
		b.y += other.y
		blobs = slices.Delete(blobs, i, i+1)
		i = 0
	}
	return append(blobs, b)
}
