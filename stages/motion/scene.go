package motion

import (
	"errors"
	"image"
	"math"
	"math/cmplx"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/interop"
)

const (
	defaultCutThreshold = 0.6
	// minRegionBlocks keeps a lone bad match from being a region.
	minRegionBlocks = 2
)

// Scene is what moved from a reference to the current picture. At a cut, only Cut and CutScore mean anything.
type Scene struct {
	// Shift is how far the whole scene moved at the picture's centre, in pixels, rightward and downward.
	Shift [2]float64
	// Rotation is clockwise, in degrees. Zoom is above 1 when things grow.
	Rotation, Zoom float64
	// Regions move otherwise than the scene does, the largest first. Activity is their share of the macroblocks searched.
	Regions  []Region
	Activity float64
	// CutScore runs from 0, where the reference predicts the picture perfectly, to 1, where it is of no help.
	CutScore float64
	Cut      bool
}

// Pair is a frame that was searched against the one before it.
type Pair struct {
	Previous, Current *interop.Frame
	// Scene is the zero value under Config.NoScenes.
	Scene Scene
}

// Position returns the input and the frame number of the current frame.
func (p Pair) Position() (input, number int) { return p.Current.Position() }

// Region is something that moves.
type Region struct {
	// Box is in the current picture.
	Box image.Rectangle
	// Velocity is in pixels from the reference to the current picture, without the camera's part.
	Velocity [2]float64
}

func (r *Result) readScenes(cutThreshold float64) ([]Scene, error) {
	if r.reduced == nil {
		return nil, errors.New("scenes need a forward reference, and a config without NoScenes")
	}
	reduced, err := r.reduced.Map(interop.Read)
	if err != nil {
		return nil, err
	}
	b := r.batch
	cameras, lines := b.splitReduced(reduced)
	scenes := make([]Scene, len(cameras))
	// In noisy footage, joining a pair's runs into regions takes longer than a GPU's search.
	var regions sync.WaitGroup
	for i, c := range cameras {
		own, blocks, s := lines[i*int(b.rows):][:b.rows], b.pairs[i].count(), &scenes[i]
		*s = Scene{Zoom: 1, CutScore: cutScore(own, blocks)}
		if s.Cut = s.CutScore >= cutThreshold; !s.Cut {
			s.setCamera(b.plan, c)
			regions.Go(func() { s.setRegions(b.plan, own, blocks) })
		}
	}
	regions.Wait()
	return scenes, r.reduced.Unmap()
}

func cutScore(lines []line, blocks int) float64 {
	// A little doubt for each block keeps one object in a flat picture from deciding.
	unlike, evidence := 0.0, 8*float64(blocks)
	for _, l := range lines {
		unlike, evidence = unlike+float64(l.unlike), evidence+float64(l.evidence)
	}
	return unlike / evidence
}

func (s *Scene) setCamera(p *plan, c camera) {
	const pixel, halfMacroblock = 4 << 16, 8
	// In complex numbers about the grid's centre, what is now at z was at back×z + offset.
	back := 1 + complex(float64(c.zoom), float64(c.turn))/pixel/halfMacroblock
	offset, centre := complex(float64(c.x), float64(c.y))/pixel, complex(float64(p.width-16*p.columns), float64(p.height-16*p.rows))/2
	if back == 0 {
		return
	}
	shift := (centre-offset)/back - centre
	s.Shift, s.Rotation, s.Zoom = [2]float64{real(shift), imag(shift)}, 0-cmplx.Phase(back)*180/math.Pi, 1/cmplx.Abs(back)
}

// blob is moving macroblocks that belong together.
type blob struct {
	box                  image.Rectangle
	blocks, weight, x, y int
}

func (b *blob) velocity() complex128 {
	return complex(float64(b.x), float64(b.y)) / complex(float64(4*b.weight), 0)
}

// isWithin reports whether fewer than so many macroblocks lie between two blobs.
func (b *blob) isWithin(gap int, other *blob) bool {
	return b.box.Min.X-gap < other.box.Max.X && other.box.Min.X < b.box.Max.X+gap &&
		b.box.Min.Y-gap < other.box.Max.Y && other.box.Min.Y < b.box.Max.Y+gap
}

func (b *blob) touches(other *blob) bool { return b.isWithin(1, other) }

// belongsWith joins pieces a block apart, since an object's flat parts show no motion, unless they go different ways.
func (b *blob) belongsWith(other *blob) bool {
	u, v := b.velocity(), other.velocity()
	return b.touches(other) || cmplx.Abs(u-v) <= 4+max(cmplx.Abs(u), cmplx.Abs(v))/2
}

// gather adds a blob to others, joining it with those that it goes with. Only those up to a block apart are asked.
func gather(blobs []blob, b blob, goesWith func(*blob, *blob) bool) []blob {
	for {
		near := 0
		for near < len(blobs) && (!b.isWithin(2, &blobs[near]) || !goesWith(&b, &blobs[near])) {
			near++
		}
		if near == len(blobs) {
			return append(blobs, b)
		}
		o := blobs[near]
		b = blob{b.box.Union(o.box), b.blocks + o.blocks, b.weight + o.weight, b.x + o.x, b.y + o.y}
		blobs = slices.Delete(blobs, near, near+1)
	}
}

func (s *Scene) setRegions(p *plan, lines []line, searched int) {
	var touching, blobs []blob
	for row, l := range lines {
		for _, r := range l.run[:l.runs] {
			box := image.Rect(int(r.from), row, int(r.to), row+1)
			touching = gather(touching, blob{box, box.Dx(), int(r.weight), int(r.x), int(r.y)}, (*blob).touches)
		}
	}
	for _, b := range touching {
		if b.blocks >= minRegionBlocks {
			blobs = gather(blobs, b, (*blob).belongsWith)
		}
	}
	slices.SortStableFunc(blobs, func(a, b blob) int { return b.blocks - a.blocks })
	for _, b := range blobs {
		box := image.Rectangle{Min: b.box.Min.Mul(16), Max: b.box.Max.Mul(16)}.Intersect(image.Rect(0, 0, int(p.width), int(p.height)))
		s.Regions = append(s.Regions, Region{box, [2]float64{real(b.velocity()), imag(b.velocity())}})
		s.Activity += float64(b.blocks) / float64(searched)
	}
}
