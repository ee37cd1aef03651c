package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

func TestBatchesGatherAcrossInputsAndSurviveAFailure(t *testing.T) {
	clip := testclip.Awkward(t)["closed.mp4"]
	config := vidinfer.Config{Batch: 8, Source: source.Config{Selection: source.Selection{Limit: 10}}}
	var sizes []int
	var failures []error
	for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(clip, "missing.mp4", clip), small, config) {
		if err != nil {
			failures = append(failures, err)
			continue
		}
		sizes = append(sizes, batch.Tensor.Shape()[0])
	}
	assert.Equal(t, []int{8, 8, 4}, sizes)
	require.Len(t, failures, 1)
	require.ErrorIs(t, failures[0], os.ErrNotExist)
	assert.ErrorContains(t, failures[0], "missing.mp4")
}

func TestEachInputKeepsTheSizeOfItsFirstPicture(t *testing.T) {
	clips := testclip.Awkward(t)
	got := collectSpec(t, convert.Spec{DType: interop.U8}, vidinfer.Config{}, clips["size_change.ts"], clips["closed.mp4"])
	for input, bytes := range []int{160 * 96 * 3, 192 * 144 * 3} {
		assert.False(t, slices.ContainsFunc(got.rows[input], func(row []byte) bool { return len(row) != bytes }))
	}
	assert.Len(t, got.rows[0], 400)
}

func TestLeavingOrCancellingLeaksNothing(t *testing.T) {
	inputs := vidinfer.Inputs(slices.Repeat([]string{testclip.Awkward(t)["open.mp4"]}, 5)...)
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for stopAt := range 4 {
			ctx, cancel := context.WithCancel(t.Context())
			var last error
			batches := 0
			for _, last = range vidinfer.Tensors(ctx, inputs, small, vidinfer.Config{OwnDevice: device}) {
				if batches++; batches > stopAt && stopAt%2 == 0 {
					break
				} else if batches > stopAt {
					cancel()
				}
			}
			cancel()
			assert.Equal(t, stopAt%2 == 1, errors.Is(last, context.Canceled))
		}
	})
}

func TestARetainedTensorOutlivesTheLoop(t *testing.T) {
	clip := testclip.Awkward(t)["closed.mp4"]
	var kept, dropped *interop.Tensor
	for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(clip), small, vidinfer.Config{Batch: 1}) {
		require.NoError(t, err)
		if dropped = batch.Tensor; kept == nil {
			kept = batch.Tensor.Retain()
		}
	}
	defer kept.Release()
	require.ErrorIs(t, dropped.Wait(), interop.ErrReleased)
	data, err := kept.Map(interop.Read)
	require.NoError(t, err)
	assert.Equal(t, collect(t, vidinfer.Config{}, clip).rows[0][0], data)
}

func TestCancellingDoesNotWaitForASilentReader(t *testing.T) {
	reader, writer := io.Pipe()
	defer func() { require.NoError(t, writer.Close()) }()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = writer.Write([]byte{0}) // returns once the job is reading
		cancel()
	}()
	for _, err := range vidinfer.Tensors(ctx, []source.Input{{Reader: reader}}, small, vidinfer.Config{}) {
		require.ErrorIs(t, err, context.Canceled)
	}
}
