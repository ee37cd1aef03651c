package convert

import (
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// job tells a kernel how to convert one frame. job and pass match the structs in kernels/job.cl, byte for byte.
//
// Kernels work on a grid of cells, each of which is one pixel of the output. The grid's axes u and v run along the
// surface's rows and columns, and not along the tensor's. A frame's orientation therefore changes only the strides.
type job struct {
	// The picture covers countU × countV cells from (firstU, firstV). The rest of the grid is padding.
	firstU, firstV, countU, countV int32
	// The grid has gridU × gridV cells.
	gridU, gridV int32
	// patchSide and blockSide are in cells, and are 0 without patches.
	patchSide, blockSide int32
	// alongU and alongV say where the cells lie in the tensor.
	alongU, alongV strides
	_              [2]int32
	// origin is the index of the tensor's element for cell (0, 0).
	origin int64
	// channels is 1, 3 or channelsBGR.
	channelStride, channels int32
	dtype, transfer         int32
	// passes counts the elements of pass that are used. Only the variant compute.Plain reads sampleBytes.
	passes, sampleBytes int32
	// decode takes samples to R'G'B', and gamut takes linear light to BT.709's primaries.
	decode, gamut affine
	// An output channel is gain×x + bias inside the picture, and pad outside it.
	gain, bias, pad [4]float32
	pass            [3]pass
}

// pass resamples one component, or two components that are interleaved in one plane, such as NV12's chroma.
type pass struct {
	from compute.Source
	// step is the number of samples from one pixel to the next. span is how many pixels the GPU kernel stages at a time.
	step, span int32
	// lead and second are the offsets of the components within a pixel. second is negative if there is only one.
	lead, second int32
	// xTable and yTable are the offsets of the tables, in 32-bit words from the start of the launch's parameters.
	xTable, xTaps, yTable, yTaps int32
	// pairTable is the offset of the horizontal table in fixed point, and pairs is the number of its taps. pairs is 0
	// unless a CPU may resample the pass in integers.
	pairTable, pairs int32
	// copiesColumns is 1 if the pass is not scaled horizontally, so that each cell takes the next sample as it is.
	copiesColumns, _ int32
}

// The codes in a job, as in kernels/job.cl.
const (
	transferNone, transferPQ, transferHLG, transferBT1886, transferSRGB = 0, 1, 2, 3, 4
	codeU8, codeF16, codeBF16, codeF32                                  = 0, 1, 2, 3

	// channelsBGR stands for three channels, with red and blue swapped.
	channelsBGR = -3
	// stagedSamples is how many samples of a row the GPU kernel keeps in local memory at a time.
	stagedSamples = 512
)

var dtypeCodes = map[interop.DType]int32{
	interop.U8: codeU8, interop.F16: codeF16, interop.BF16: codeBF16, interop.F32: codeF32,
}

// setOutput says where in the tensor the job writes, and how it normalises. index is as for layoutOf.
func (j *job) setOutput(spec Spec, orientation interop.Orientation, index int) {
	l := spec.layoutOf(index)
	j.patchSide, j.blockSide = int32(spec.Patches.Side), int32(spec.Patches.BlockSide())
	if orientation.FlipX {
		l.origin += l.x.offset(spec.Width-1, j.patchSide, j.blockSide)
		l.x = l.x.reversed()
	}
	if orientation.FlipY {
		l.origin += l.y.offset(spec.Height-1, j.patchSide, j.blockSide)
		l.y = l.y.reversed()
	}
	j.alongU, j.alongV = l.x, l.y
	if orientation.Transpose {
		j.alongU, j.alongV = l.y, l.x
	}
	j.origin, j.channelStride = int64(l.origin), int32(l.channelStride)

	channels := spec.Channels.count()
	j.dtype = dtypeCodes[spec.DType]
	j.channels = int32(channels)
	if spec.Channels == BGR {
		j.channels = channelsBGR
	}
	for i := range channels {
		gain, bias := spec.Levels(i)
		j.gain[i] = float32(gain)
		j.bias[i] = float32(bias)
		j.pad[i] = float32(gain*ofChannel(spec.PadColor, i, float64(spec.Pad))/255 + bias)
	}
}
