package convert

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// task is a job, together with the region and the two tables that each of its passes reads.
type task struct {
	job
	regions []compute.Region
	x, y    []*table
}

// plan makes the task for the frame that has the given index in its batch. The spec must be resolved.
func (c *Converter) plan(spec Spec, frame *interop.Frame, index int) task {
	layout := planes.Layout(frame.Format)
	color := frame.GuessColor()
	orientation := frame.Orientation
	geometry := spec.Geometry(frame)
	size := image.Pt(spec.Width, spec.Height)

	// source is in the surface's pixels, and the other rectangles are in cells.
	source := toSurfaceAxes(geometry.Picture, frame.Size(), orientation).Add(frame.Shown().Min)
	scaled := toSurfaceAxes(geometry.Tensor, size, orientation)
	grid := toSurfaceAxes(image.Rectangle{Max: size}, size, orientation)
	covered := scaled.Intersect(grid)

	t := task{job: job{
		firstU: int32(covered.Min.X), firstV: int32(covered.Min.Y),
		countU: int32(covered.Dx()), countV: int32(covered.Dy()),
		gridU: int32(grid.Dx()), gridV: int32(grid.Dy()),
		sampleBytes: int32(layout.Packing()),
		gamut:       toBT709[color.Primaries],
	}}
	if !spec.NoToneMap {
		t.transfer = transferOf(color)
	}
	t.setOutput(spec, orientation, index)

	flipU, flipV := orientation.FlipX, orientation.FlipY
	excessU, excessV := geometry.excess.x, geometry.excess.y
	if orientation.Transpose {
		flipU, flipV = flipV, flipU
		excessU, excessV = excessV, excessU
	}
	across := scaling{
		spec: spec, from: source.Min.X, to: source.Max.X, size: scaled.Dx(), excess: excessU,
		skip: covered.Min.X - scaled.Min.X, count: covered.Dx(), flipped: flipU,
	}
	down := scaling{
		spec: spec, from: source.Min.Y, to: source.Max.Y, size: scaled.Dy(), excess: excessV,
		skip: covered.Min.Y - scaled.Min.Y, count: covered.Dy(), flipped: flipV,
	}
	if layout.Mosaic {
		t.decode = mosaicMatrix(layout, frame.Mosaic)
		c.planMosaic(&t, frame, across, down)
	} else {
		t.decode = decodeMatrix(layout, color)
		c.planComponents(&t, frame, sitings[color.Siting], across, down)
	}
	return t
}

// planComponents adds a pass for each component. If the second and third components share a plane, they share a pass.
func (c *Converter) planComponents(t *task, frame *interop.Frame, siting [2]float64, across, down scaling) {
	components := planes.Layout(frame.Format).Components
	for i, component := range components {
		if i == 2 && component.Plane == components[1].Plane {
			t.pass[1].second = int32(component.Offset)
			break
		}
		region := planes.Region(&frame.Surface, component.Plane)
		x := across.axis(component.ShiftX, siting[0])
		y := down.axis(component.ShiftY, siting[1])
		if frame.FirstFieldOnly && frame.FirstField != interop.Progressive {
			region, y = oneField(region, y, frame.FirstField)
		}
		t.addPass(region, component.Step, component.Offset, c.tables.get(x), c.tables.get(y))
	}
}

// planMosaic adds the passes that demosaic a Bayer surface. Red and blue are resampled like 4:2:0 chroma, each from its
// own site in the 2×2 pattern. Green is resampled from a full-size plane in which the missing samples are interpolated.
func (c *Converter) planMosaic(t *task, frame *interop.Frame, across, down scaling) {
	for _, color := range "rgb" {
		if color == 'g' {
			t.addPass(planes.Green(&frame.Surface), 1, 0, c.tables.get(across.axis(0, 0)), c.tables.get(down.axis(0, 0)))
			continue
		}
		siteX, siteY := planes.Site(&frame.Surface, color)
		x, y := across.axis(1, float64(siteX)), down.axis(1, float64(siteY))
		// If a side is odd, the last pattern along it is cut in half, and may lack this colour.
		x.high, y.high = min(x.high, (frame.Width+1-siteX)/2), min(y.high, (frame.Height+1-siteY)/2)
		x.low, y.low = min(x.low, x.high-1), min(y.low, y.high-1)
		t.addPass(planes.Region(&frame.Surface, 0).EveryOther(siteY), 2, siteX, c.tables.get(x), c.tables.get(y))
	}
}

func (t *task) addPass(region compute.Region, step, lead int, x, y *table) {
	p := pass{
		step: int32(step), span: int32(stagedSamples / step &^ 7),
		lead: int32(lead), second: -1,
		xTaps: int32(x.taps), yTaps: int32(y.taps),
	}
	if step == 1 && x.isCopy {
		p.copiesColumns = 1
	}
	t.pass[t.passes] = p
	t.passes++
	t.regions = append(t.regions, region)
	t.x = append(t.x, x)
	t.y = append(t.y, y)
}
