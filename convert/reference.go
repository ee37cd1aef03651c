package convert

import (
	"encoding/binary"
	"errors"
	"math"
	"runtime"

	"github.com/x448/float16"
	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// convertInGo is the reference implementation of the kernels. Tests compare the kernels with it, and the Go device
// runs it in their place.
func convertInGo(tasks []task, out []byte) error {
	const bandRows = 64
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range tasks {
		t := &tasks[i]
		for v := 0; v < int(t.gridV); v += bandRows {
			group.Go(func() error { return t.convertRows(out, v, min(v+bandRows, int(t.gridV))) })
		}
	}
	return group.Wait()
}

// convertRows writes the grid's rows from..to−1 to the tensor.
func (t *task) convertRows(out []byte, from, to int) error {
	if t.regions[0].Memory.Host() == nil {
		return errors.New("cannot read a surface that is on another device")
	}
	var widest int
	for _, region := range t.regions {
		widest = max(widest, region.Samples)
	}
	blended := make([]float32, widest)
	samples := make([][3]float32, t.countU)
	channels := max(t.channels, -t.channels) // channelsBGR is negative.
	for v := from; v < to; v++ {
		row := v - int(t.firstV)
		inside := row >= 0 && row < int(t.countV)
		if inside {
			t.resampleRow(samples, blended, row)
		}
		start := int(t.origin) + t.alongV.offset(v, t.patchSide, t.blockSide)
		for u := range int(t.gridU) {
			values := [3]float32(t.pad[:3])
			if column := u - int(t.firstU); inside && column >= 0 && column < len(samples) {
				values = t.finish(samples[column])
			}
			at := start + t.alongU.offset(u, t.patchSide, t.blockSide)
			for c, value := range values[:channels] {
				store(out, at+c*int(t.channelStride), value, t.dtype)
			}
		}
	}
	return nil
}

// resampleRow fills samples with one row of the scaled picture. For each plane it filters vertically into blended,
// and then filters blended horizontally.
func (t *task) resampleRow(samples [][3]float32, blended []float32, row int) {
	for i, p := range t.pass[:t.passes] {
		region, x, y := &t.regions[i], t.x[i], t.y[i]
		blended := blended[:region.Samples]
		clear(blended)
		for tap := range y.taps {
			weight := y.weights[tap*len(y.first)+row]
			line := int(y.first[row]) + tap
			bytes := region.Row(line)
			switch {
			case region.Green != 0:
				for s := range blended {
					blended[s] += weight * float32(region.Sample(s, line))
				}
			case region.Packing == pixel.Bytes:
				for s, sample := range bytes[:len(blended)] {
					blended[s] += weight * float32(sample)
				}
			default:
				for s := range blended {
					blended[s] += weight * float32(region.Packing.Sample(bytes, s))
				}
			}
		}
		x.blendColumns(samples, i, blended[p.lead:], int(p.step))
		if p.second >= 0 {
			x.blendColumns(samples, i+1, blended[p.second:], int(p.step))
		}
	}
}

// blendColumns filters a row horizontally into one component of samples. The row's samples are step apart.
func (t *table) blendColumns(samples [][3]float32, component int, row []float32, step int) {
	for column, first := range t.first {
		var sum float32
		for tap := range t.taps {
			sum += t.weights[tap*len(t.first)+column] * row[(int(first)+tap)*step]
		}
		samples[column][component] = sum
	}
}

// finish takes a pixel's resampled components to its output channels: colour matrix, tone mapping, channel order and
// normalisation.
func (j *job) finish(samples [3]float32) [3]float32 {
	rgb := j.decode.apply(samples)
	for c, v := range rgb {
		if v < 0 {
			rgb[c] = 0
		} else if v > 1 {
			rgb[c] = 1
		}
	}
	if j.transfer != transferNone {
		rgb = toneMap(rgb, j.transfer, &j.gamut)
	}
	switch j.channels {
	case 1:
		rgb[0] = 0.299*rgb[0] + 0.587*rgb[1] + 0.114*rgb[2]
	case channelsBGR:
		rgb[0], rgb[2] = rgb[2], rgb[0]
	}
	for c := range rgb {
		rgb[c] = rgb[c]*j.gain[c] + j.bias[c]
	}
	return rgb
}

// store writes one element of the tensor, rounded to the nearest value of its type.
func store(out []byte, element int, value float32, dtype int32) {
	switch dtype {
	case codeU8:
		out[element] = uint8(value + 0.5)
	case codeF16:
		binary.LittleEndian.PutUint16(out[2*element:], float16.Fromfloat32(value).Bits())
	case codeBF16:
		bits := math.Float32bits(value)
		binary.LittleEndian.PutUint16(out[2*element:], uint16((bits+0x7FFF+bits>>16&1)>>16))
	case codeF32:
		binary.LittleEndian.PutUint32(out[4*element:], math.Float32bits(value))
	}
}
