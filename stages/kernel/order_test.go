package kernel_test

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

func TestTwoTensorsCanBeWrittenFromEachOther(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		k := build(t, device, kernel.Config{Source: text(scaleCode), Params: scaleParams()})
		ones := slices.Repeat([]float32{1}, 1<<16)
		a, b := tensorOf(t, device, interop.F32, ones), tensorOf(t, device, interop.F32, ones)
		for range 20 {
			run(t, k, kernel.Args{"in": a, "gain": 2, "out": b})
			a, b = b, a
		}
		last := run(t, k, kernel.Args{"in": a, "gain": 1}).Tensors["out"]
		a.Release()
		b.Release()
		tensorOf(t, device, interop.F32, ones) // takes their memory
		assert.Equal(t, slices.Repeat([]float32{1 << 20}, len(ones)), read[float32](t, last))
	})
}

func TestManyGoroutinesShareAKernelAndAHistogram(t *testing.T) {
	eachOpenCL(t, func(t *testing.T, device *interop.Device) {
		const goroutines, runs = 6, 40
		k := build(t, device, kernel.Config{Source: sample(t, "histogram/luma.cl"), Params: []kernel.Param{
			{Name: "frame", Kind: kernel.Image}, {Name: "levels", Kind: kernel.Histogram, Direction: kernel.InOut},
		}})
		counts := tensorOf(t, device, interop.I32, make([]int32, goroutines))
		var (
			group    sync.WaitGroup
			released atomic.Int32
			want     []int32
		)
		for level := range goroutines {
			want = append(want, int32(runs*(20+level)*30))
			group.Go(func() {
				for range runs {
					frame := gray(20+level, 30, level)
					frame.OnRelease = func() {
						clear(frame.Planes[0].Memory.Bytes())
						released.Add(1)
					}
					_, err := k.Run(kernel.Args{"frame": frame, "levels": counts})
					assert.NoError(t, err)
					frame.Release()
				}
			})
		}
		group.Wait()
		assert.GreaterOrEqual(t, int(released.Load()), goroutines*runs-8, "frames pile up while nobody waits")
		assert.Equal(t, want, read[int32](t, counts))
		assert.EqualValues(t, goroutines*runs, released.Load())
	})
}

func TestOutputsOutliveTheKernelAndTheDevice(t *testing.T) {
	device := devicetest.Open(t, "opencl")
	config := kernel.Config{Source: text(scaleCode), Params: scaleParams()}
	closed, open, args := build(t, device, config), build(t, device, config), kernel.Args{"in": []float32{2}, "gain": 4}
	out := run(t, closed, args).Tensors["out"]
	closed.Close()
	_, err := closed.Run(args)
	require.ErrorIs(t, err, kernel.ErrClosed)

	device.Close()
	_, err = open.Run(args)
	assert.ErrorIs(t, err, interop.ErrClosed)
	_, err = kernel.New(device, config)
	assert.ErrorIs(t, err, interop.ErrClosed)
	assert.Equal(t, []float32{8}, read[float32](t, out))
}
