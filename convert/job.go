package convert

import (
	"image"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// job tells a kernel how to convert one frame. It and pass match the structs in kernels/job.cl, byte for byte.
//
// Kernels work on a grid (u, v) that lies as the surface does. Orientation is only a matter of strides.
type job struct {
	// The picture covers countU × countV cells from (firstU, firstV); the rest of the grid is padding.
	firstU, firstV, countU, countV int32
	gridU, gridV, strideU, strideV int32
	// origin is the element of cell (0, 0).
	origin                  int64
	channelStride, channels int32
	dtype, transfer         int32
	passes, sampleBytes     int32 // the latter only for compute.Plain
	decode, gamut           affine
	gain, bias, pad         [4]float32
	pass                    [3]pass
}

// pass resamples one component, or two that alternate in one plane.
type pass struct {
	from compute.Source
	// span is how many pixels the GPU kernel stages at a time.
	step, span int32
	// lead and second are the components' places in a pixel. second is negative if there is only one.
	lead, second int32
	// The tables' places are in words from the start of the launch's parameters.
	xTable, xTaps, yTable, yTaps int32
	// pairTable is the columns' table in integers, with pairs taps. That is 0 unless a CPU may resample in integers.
	pairTable, pairs int32
	// copiesColumns is 1 where each cell takes one sample, and the next cell the next.
	copiesColumns, _ int32
}

// The codes in a job, as in kernels/job.cl.
const (
	transferNone, transferPQ, transferHLG, transferBT1886, transferSRGB = 0, 1, 2, 3, 4
	codeU8, codeF16, codeBF16, codeF32                                  = 0, 1, 2, 3

	// channelsBGR has three channels, swapped.
	channelsBGR = -3
	// stagedSamples is how much of a row the GPU kernel stages at a time.
	stagedSamples = 512
)

var dtypeCodes = map[interop.DType]int32{interop.U8: codeU8, interop.F16: codeF16, interop.BF16: codeBF16, interop.F32: codeF32}

// task is a job, with what each of its passes reads.
type task struct {
	job
	regions []compute.Region
	x, y    []*table
}

// plan makes the task for a frame that goes to the given row of the tensor. The spec is resolved.
func (c *Converter) plan(spec Spec, frame *interop.Frame, row int) task {
	layout, color, turn := planes.Layout(frame.Format), frame.GuessColor(), frame.Orientation
	size := image.Pt(spec.Width, spec.Height)
	geometry := spec.Geometry(frame)
	source := unturn(geometry.Picture, frame.Size(), turn).Add(frame.Shown().Min)
	scaled, grid := unturn(geometry.Tensor, size, turn), unturn(image.Rectangle{Max: size}, size, turn)
	covered := scaled.Intersect(grid)

	t := task{job: job{
		firstU: int32(covered.Min.X), firstV: int32(covered.Min.Y), countU: int32(covered.Dx()), countV: int32(covered.Dy()),
		gridU: int32(grid.Dx()), gridV: int32(grid.Dy()),
		sampleBytes: int32(layout.Packing()), decode: decodeMatrix(layout, color), gamut: toBT709[color.Primaries],
	}}
	if !spec.NoToneMap {
		t.transfer = transferOf(color)
	}
	t.setOutput(spec, turn, row)

	flipU, flipV := turn.FlipX, turn.FlipY
	if turn.Transpose {
		flipU, flipV = flipV, flipU
	}
	across := stretch{spec, source.Min.X, source.Max.X, scaled.Dx(), covered.Min.X - scaled.Min.X, covered.Dx(), flipU}
	down := stretch{spec, source.Min.Y, source.Max.Y, scaled.Dy(), covered.Min.Y - scaled.Min.Y, covered.Dy(), flipV}
	if layout.Mosaic {
		t.decode = mosaicMatrix(layout, frame.Mosaic)
		c.planMosaic(&t, frame, across, down)
		return t
	}
	for i, component := range layout.Components {
		if i == 2 && component.Plane == layout.Components[1].Plane {
			t.pass[1].second = int32(component.Offset)
			break
		}
		region := planes.Region(&frame.Surface, component.Plane)
		x, y := across.axis(component.ShiftX, sitings[color.Siting][0]), down.axis(component.ShiftY, sitings[color.Siting][1])
		if frame.FirstFieldOnly && frame.FirstField != interop.Progressive {
			region, y = oneField(region, y, frame.FirstField)
		}
		t.addPass(region, component.Step, component.Offset, c.tables.get(x), c.tables.get(y))
	}
	return t
}

func (t *task) addPass(region compute.Region, step, lead int, x, y *table) {
	t.regions, t.x, t.y = append(t.regions, region), append(t.x, x), append(t.y, y)
	t.pass[t.passes] = pass{
		step: int32(step), span: int32(stagedSamples / step &^ 7), lead: int32(lead), second: -1, xTaps: int32(x.taps), yTaps: int32(y.taps),
	}
	if step == 1 && x.isCopy {
		t.pass[t.passes].copiesColumns = 1
	}
	t.passes++
}

// planMosaic resamples red and blue from where they are sited, as it does chroma, and green from its whole plane.
func (c *Converter) planMosaic(t *task, frame *interop.Frame, across, down stretch) {
	for _, color := range "rgb" {
		if color == 'g' {
			t.addPass(planes.Green(&frame.Surface), 1, 0, c.tables.get(across.axis(0, 0)), c.tables.get(down.axis(0, 0)))
			continue
		}
		siteX, siteY := planes.Site(&frame.Surface, color)
		x, y := across.axis(1, float64(siteX)), down.axis(1, float64(siteY))
		// An odd side's last cell is not whole.
		x.high, y.high = min(x.high, (frame.Width+1-siteX)/2), min(y.high, (frame.Height+1-siteY)/2)
		x.low, y.low = min(x.low, x.high-1), min(y.low, y.high-1)
		t.addPass(planes.Region(&frame.Surface, 0).EveryOther(siteY), 2, siteX, c.tables.get(x), c.tables.get(y))
	}
}

func (j *job) setOutput(spec Spec, turn interop.Orientation, row int) {
	channels := spec.Channels.count()
	strideX, strideY, strideChannel := 1, spec.Width, spec.Width*spec.Height
	if spec.Layout == NHWC {
		strideX, strideY, strideChannel = channels, channels*spec.Width, 1
	}
	origin := row * channels * spec.Width * spec.Height
	if spec.Layout == NCTHW {
		origin, strideChannel = (row/spec.ClipLength*channels*spec.ClipLength+row%spec.ClipLength)*strideChannel, spec.ClipLength*strideChannel
	}
	if turn.FlipX {
		origin, strideX = origin+(spec.Width-1)*strideX, -strideX
	}
	if turn.FlipY {
		origin, strideY = origin+(spec.Height-1)*strideY, -strideY
	}
	if turn.Transpose {
		strideX, strideY = strideY, strideX
	}
	j.origin, j.strideU, j.strideV = int64(origin), int32(strideX), int32(strideY)
	j.channelStride, j.channels, j.dtype = int32(strideChannel), int32(channels), dtypeCodes[spec.DType]
	if spec.Channels == BGR {
		j.channels = channelsBGR
	}
	for i := range channels {
		gain, bias := spec.Levels(i)
		j.gain[i], j.bias[i], j.pad[i] = float32(gain), float32(bias), float32(gain*float64(spec.Pad)/255+bias)
	}
}
