package e2e

import (
	"context"
	"errors"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

type fenceFunc func() error

func (f fenceFunc) Wait() error { return f() }

// producer gives grey frames whose level is their number, and is written only once their fence is waited for.
type producer struct {
	given, released atomic.Int32
	count           int
	fenceErr        error
}

func (p *producer) inputs() []source.Input {
	return []source.Input{{Name: "camera", OwnFrames: func(context.Context) iter.Seq2[*interop.Frame, error] {
		return func(yield func(*interop.Frame, error) bool) {
			for n := range p.count {
				pixels, written := make([]byte, 16*16), new(atomic.Bool)
				planes := [4]interop.Plane{{Memory: interop.HostMemory(pixels), Pitch: 16}}
				frame := &interop.Frame{
					Surface:   interop.Surface{Format: interop.Gray8, Width: 16, Height: 16, Planes: planes},
					Stamp:     interop.Stamp{Time: time.Duration(n) * 100 * time.Millisecond},
					OnRelease: func() { p.released.Add(1) },
					Fence: fenceFunc(func() error {
						if !written.Swap(true) {
							copy(pixels, slices.Repeat([]byte{byte(n)}, len(pixels)))
						}
						return p.fenceErr
					}),
				}
				if p.given.Add(1); !yield(frame, nil) {
					return
				}
			}
		}
	}}}
}

var oneLevel = convert.Spec{Width: 1, Height: 1, Channels: convert.Gray, DType: interop.U8}

func TestOwnFramesAreAwaitedSelectedAndGivenBack(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		camera, config := &producer{count: 30}, vidinfer.Config{OwnDevice: device, Batch: 4}
		config.Source.FPS = 2
		var levels []float32
		for batch, err := range vidinfer.Tensors(t.Context(), camera.inputs(), oneLevel, config) {
			require.NoError(t, err)
			values, err := batch.Tensor.Float32s()
			require.NoError(t, err)
			assert.Equal(t, []any{"camera", int(values[0])}, []any{batch.Rows[0].Source, batch.Rows[0].Number})
			levels = append(levels, values...)
		}
		assert.Equal(t, []float32{0, 5, 10, 15, 20, 25}, levels)
		assert.EqualValues(t, 30, camera.released.Load())

		endless := &producer{count: 1 << 30}
		for range vidinfer.Tensors(t.Context(), endless.inputs(), oneLevel, config) {
			break
		}
		assert.Equal(t, endless.given.Load(), endless.released.Load())
	})
}

func TestAFailedFenceIsAnError(t *testing.T) {
	camera := &producer{count: 3, fenceErr: errors.New("the camera hung")}
	var last error
	for _, err := range vidinfer.Tensors(t.Context(), camera.inputs(), oneLevel, vidinfer.Config{}) {
		last = err
	}
	require.ErrorIs(t, last, camera.fenceErr)
	assert.Equal(t, camera.given.Load(), camera.released.Load())
}

func TestAFrameThatItsMakerHasReleasedFailsItsInput(t *testing.T) {
	released := func(context.Context) iter.Seq2[*interop.Frame, error] {
		return func(yield func(*interop.Frame, error) bool) {
			frame := new(interop.Frame)
			frame.Release()
			yield(frame, nil)
		}
	}
	var last error
	for _, err := range vidinfer.Frames(t.Context(), []source.Input{{OwnFrames: released}}, vidinfer.Config{}) {
		last = err
	}
	assert.ErrorIs(t, last, interop.ErrReleased)
}
