package infer_test

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
)

type transform = func(*interop.Tensor, convert.Spec) (*interop.Tensor, error)

// fill sets every byte of a tensor.
func fill(tensor *interop.Tensor, level byte) error {
	data, err := tensor.Map(interop.Write)
	if err != nil {
		return err
	}
	for i := range data {
		data[i] = level
	}
	return tensor.Unmap()
}

func TestTheEngineGetsTheTransformedTensor(t *testing.T) {
	path := tm.Identity(tm.U8, -1, 3, 8, 12).Save(t)
	eachEngine(t, func(t *testing.T, b bench) {
		for name, inPlace := range map[string]bool{"in place": true, "new tensor": false} {
			var calls atomic.Int32
			config := infer.Config{Head: infer.Raw, Batch: 2}
			config.Transform = func(input *interop.Tensor, spec convert.Spec) (*interop.Tensor, error) {
				calls.Add(1)
				assert.Equal(t, convert.Spec{Width: 12, Height: 8, DType: interop.U8}.Resolve(nil), spec)
				if inPlace {
					return input.Retain(), fill(input, 7)
				}
				output, err := input.Device().NewTensor(input.DType(), input.Shape()...)
				if err != nil {
					return nil, err
				}
				return output, fill(output, 7)
			}
			runner := b.load(t, path, config)
			assert.Zero(t, calls.Load(), "the probe runs are not transformed")

			for _, result := range results(t, runner, noise(0, 24, 16), noise(1, 24, 16), noise(2, 24, 16)) {
				assert.Equal(t, slices.Repeat([]byte{7}, 3*8*12), result.Outputs[0].Data, name)
			}
			assert.EqualValues(t, compute.CeilDiv(3, runner.Plan().Batch), calls.Load(), name)
			assert.Zero(t, (*compute.Device)(b.device).BuffersInUse(), name)
		}
	})
}

func TestAFaultyTransformIsAnError(t *testing.T) {
	b, other := onCPU(t), devicetest.Open(t, "go")
	path := tm.Identity(tm.U8, -1, 3, 8, 12).Save(t)
	returning := func(device *interop.Device, dtype interop.DType, shape ...int) transform {
		return func(*interop.Tensor, convert.Spec) (*interop.Tensor, error) {
			return device.NewTensor(dtype, shape...)
		}
	}
	failing := func(err error) transform {
		return func(*interop.Tensor, convert.Spec) (*interop.Tensor, error) { return nil, err }
	}
	for message, faulty := range map[string]transform{
		"of u8 [1 3 8 6]: want u8 [1 3 8 12]":   returning(b.device, interop.U8, 1, 3, 8, 6),
		"of f32 [1 3 8 12]: want u8 [1 3 8 12]": returning(b.device, interop.F32, 1, 3, 8, 12),
		"on another device":                     returning(other, interop.U8, 1, 3, 8, 12),
		"returned no tensor":                    failing(nil),
		"the transform failed: no kernel":       failing(errors.New("no kernel")),
	} {
		_, err := b.load(t, path, infer.Config{Head: infer.Raw, Transform: faulty}).Infer(noise(0, 12, 8))
		require.ErrorContains(t, err, message)
		assert.NotErrorIs(t, err, infer.ErrEngine)
		assert.Zero(t, (*compute.Device)(b.device).BuffersInUse(), message)
		assert.Zero(t, (*compute.Device)(other).BuffersInUse(), message)
	}
}
