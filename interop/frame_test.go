package interop_test

import (
	"errors"
	"image"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/cuda"
	"github.com/vidinfer/vidinfer/interop/opencl"
	"github.com/vidinfer/vidinfer/source"
)

type fenceFunc func() error

func (f fenceFunc) Wait() error { return f() }

func noise(format interop.Format, width, height, slack int) *interop.Frame {
	random := rand.New(rand.NewPCG(1, 2))
	levels := 1 << planes.Layout(format).Depth
	return planes.Paint(format, width, height, slack, func(_, _, _ int) int { return random.IntN(levels) })
}

// samplesOf returns all the samples of a frame in host memory.
func samplesOf(frame *interop.Frame) (samples []int) {
	for index := range planes.Layout(frame.Format).Planes() {
		region := planes.Region(&frame.Surface, index)
		for i := range region.Samples * region.Rows {
			samples = append(samples, region.Sample(i%region.Samples, i/region.Samples))
		}
	}
	return samples
}

// onDevice copies a host frame's planes to memory on the device, which lasts until the test ends.
func onDevice(t *testing.T, device *interop.Device, onHost *interop.Frame) *interop.Frame {
	frame := &interop.Frame{Surface: onHost.Surface}
	if device.Kind() != interop.CUDA && device.Kind() != interop.OpenCL {
		return frame
	}
	for i := range planes.Layout(frame.Format).Planes() {
		bytes := onHost.Planes[i].Memory.Bytes()
		tensor := tensorOf(t, device, bytes, len(bytes))
		t.Cleanup(tensor.Release)
		handle, err := tensor.Handle()
		require.NoError(t, err)
		if device.Kind() == interop.CUDA {
			frame.Planes[i].Memory, err = cuda.Pointer(device, handle, len(bytes))
		} else {
			frame.Planes[i].Memory, err = opencl.Buffer(device, handle)
		}
		require.NoError(t, err)
	}
	return frame
}

func TestRetainingAReleasedFramePanics(t *testing.T) {
	releases := 0
	frame := &interop.Frame{Stamp: interop.Stamp{Number: 7}, OnRelease: func() { releases++ }}
	view := frame.View(image.Rectangle{})
	frame.Release()
	view.Retain().Release()
	assert.Zero(t, releases)
	view.Release()

	const message = "vidinfer: Retain or View of frame 7, which is already released"
	assert.PanicsWithError(t, message, func() { frame.Retain() })
	assert.PanicsWithError(t, message, func() { view.View(image.Rectangle{}) })
	frame.Release()
	assert.Equal(t, 1, releases)
	_, err := frame.Clone()
	assert.ErrorIs(t, err, interop.ErrReleased)
}

func TestCloneCopiesEveryFormatFromEveryDevice(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for i, format := range slices.Sorted(maps.Keys(pixel.Layouts)) {
			want := noise(interop.Format(format), 13+i%4, 5, []int{0, 3, 8}[i%3])
			clone, err := onDevice(t, device, want).Clone()
			require.NoError(t, err, format)
			require.NoError(t, clone.Validate(), format)
			require.Equal(t, samplesOf(want), samplesOf(clone), format)
		}
	})
}

func TestCloneCopiesOpenCLImages(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		context := share.OpenCL(device)
		imageFormat := cl.Format{Order: cl.OrderR, Type: cl.TypeUNorm8}
		if context == nil || !slices.Contains(context.ImageFormats(0), imageFormat) {
			t.Skip("the device has no such images")
		}
		want := noise(interop.YUV420P, 32, 6, 0)
		frame := &interop.Frame{Surface: want.Surface}
		for i := range 3 {
			region := planes.Region(&want.Surface, i)
			handle, err := context.NewImage(imageFormat, region.Samples, region.Rows, region.Pitch, region.Memory.Host())
			require.NoError(t, err)
			defer context.Release(handle)
			frame.Planes[i].Memory, err = opencl.Image(device, handle)
			require.NoError(t, err)
		}
		clone, err := frame.Clone()
		require.NoError(t, err)
		assert.Equal(t, samplesOf(want), samplesOf(clone))
	})
}

func TestCloneKeepsThePictureAndWaitsForTheFence(t *testing.T) {
	describe := func() *interop.Frame {
		frame := noise(interop.Gray8, 8, 8, 0)
		frame.Stamp = interop.Stamp{Source: "camera", Number: 3}
		frame.Color.Range = interop.Limited
		frame.Crop, frame.ROI = image.Rect(1, 1, 7, 7), image.Rect(0, 0, 2, 2)
		frame.Orientation.FlipX = true
		frame.PixelAspect = 2
		frame.FirstField, frame.FirstFieldOnly = interop.TopField, true
		return frame
	}
	frame := describe()
	frame.OnRelease = func() { t.Error("the clone released the original") }
	frame.Fence = fenceFunc(func() error {
		frame.Planes[0].Memory.Bytes()[0] = 42
		return nil
	})
	clone, err := frame.Clone()
	require.NoError(t, err)
	assert.EqualValues(t, 42, clone.Planes[0].Memory.Bytes()[0])
	want := describe()
	want.Planes = clone.Planes
	assert.Equal(t, want, clone)
	clone.Release()

	hung := errors.New("the producer hung")
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		frame := onDevice(t, device, describe())
		frame.Fence = fenceFunc(func() error { return hung })
		_, err := frame.Clone()
		assert.ErrorIs(t, err, hung)
	})
}

// decode calls visit with a clone of each frame of a clip. The last original is returned, for the caller to release.
func decode(t *testing.T, device *interop.Device, clip string, visit func(clone *interop.Frame)) (last *interop.Frame) {
	opener, err := source.NewOpener(device, source.Config{})
	require.NoError(t, err)
	defer opener.Close()
	reader, err := opener.Open(t.Context(), source.Input{Path: clip})
	require.NoError(t, err)
	defer reader.Close()
	for frame, err := range reader.Frames() {
		require.NoError(t, err)
		clone, err := frame.Clone()
		require.NoError(t, err)
		visit(clone)
		clone.Release()
		if last != nil {
			last.Release()
		}
		last = frame
	}
	return last
}

func h264Clip(t *testing.T) string {
	return testclip.Make(t, "predicted.mp4", testclip.Moving+" -frames:v 30 "+testclip.X264)
}

func TestPaintingOverClonesLeavesLaterFramesUnchanged(t *testing.T) {
	clip := h264Clip(t)
	// Luma is compared, because decoders differ in how they arrange chroma.
	want := testclip.FFmpeg(t, "-i", clip, "-vf", "extractplanes=y", "-f", "rawvideo", "-")
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		var got []byte
		decode(t, device, clip, func(clone *interop.Frame) {
			luma, shown := planes.Region(&clone.Surface, 0), clone.Shown()
			for y := shown.Min.Y; y < shown.Max.Y; y++ {
				got = append(got, luma.Row(y)[shown.Min.X:shown.Max.X]...)
			}
			for _, plane := range clone.Planes {
				clear(plane.Memory.Bytes())
			}
		}).Release()
		assert.True(t, slices.Equal(want, got), "the frames differ from FFmpeg's")
	})
}
