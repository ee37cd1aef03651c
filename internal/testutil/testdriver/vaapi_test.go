package testdriver_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/binding/va"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/internal/testutil/testdriver"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/vaapi"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

var small = convert.Spec{Width: 48, Height: 32, Scale: []float64{255}}

// showing makes a clip whose display order is its decoding order, and makes the mock driver "decode" to the clip's
// pictures.
func showing(t *testing.T, name, codec, format string) string {
	clip := testclip.Make(t, name, testclip.Moving+" -frames:v 20 -vf scale=200:136 "+codec)
	pictures := filepath.Join(t.TempDir(), "pictures")
	decoded := testclip.FFmpeg(t, "-i", clip, "-pix_fmt", format, "-f", "rawvideo", "-")
	require.NoError(t, os.WriteFile(pictures, decoded, 0o644))
	t.Setenv("TEST_DRIVER_PICTURES", pictures)
	t.Setenv("TEST_DRIVER_WIDTH", "200")
	t.Setenv("TEST_DRIVER_HEIGHT", "136")
	return clip
}

func tensors(t *testing.T, device *interop.Device, decoder source.Decoder, clip string) ([]float32, source.Route) {
	var (
		all   []float32
		route source.Route
	)
	config := vidinfer.Config{OwnDevice: device, Batch: 6, OnDone: func(r vidinfer.Report) { route = r.Route }}
	config.Source.Decoder = decoder
	for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(clip), small, config) {
		require.NoError(t, err)
		values, err := batch.Tensor.Float32s()
		require.NoError(t, err)
		all = append(all, values...)
	}
	return all, route
}

func costs(t *testing.T, device *interop.Device, decoder source.Decoder, clip string) (all []float32) {
	search := motion.Config{Search: motion.Window2x2, Subpel: motion.Integer, NoScenes: true}
	config := vidinfer.Config{OwnDevice: device, Batch: 4, Source: source.Config{Decoder: decoder}}
	for batch, err := range vidinfer.Motion(t.Context(), vidinfer.Inputs(clip), search, config) {
		require.NoError(t, err)
		values, err := batch.Result.Costs.Float32s()
		require.NoError(t, err)
		all = append(all, values...)
	}
	return all
}

func TestDecodingThroughFFmpeg(t *testing.T) {
	for name, c := range map[string]struct{ words, way, transfer, reason string }{
		"sharing": {testdriver.Intel, "cl_intel_va_api_media_sharing", "zero-copy", "^$"},
		"export":  {testdriver.Khronos, "cl_khr_external_memory", "zero-copy", "lacks cl_intel_va"},
		"garbled": {testdriver.Intel + " garbled-sharing tiled-surfaces", "vaGetImage", "download", "kernels read .*Y-tiled"},
	} {
		t.Run(name, func(t *testing.T) {
			testdriver.Run(t, c.words, func(t *testing.T) {
				device, reference := devicetest.Open(t, "opencl:0"), devicetest.Open(t, "go")
				for format, codec := range map[string]string{
					"nv12":   testclip.X264 + " -bf 0",
					"p010le": testclip.X265 + " -pix_fmt yuv420p10le -x265-params bframes=0",
				} {
					clip := showing(t, "ordered.mp4", codec, format)
					want, _ := tensors(t, reference, source.Software, clip)
					_, before := (*compute.Device)(device).Traffic()
					got, route := tensors(t, device, source.VAAPI, clip)
					require.InDeltaSlice(t, want, got, 0.1)
					assert.Equal(t, []any{source.VAAPI, c.way, c.transfer}, []any{route.Decoder, route.Way, route.Transfer})
					assert.Regexp(t, c.reason, strings.Join(route.Reasons, "; "))
					// Beyond the tensors, only the first picture's check passes through the host.
					_, after := (*compute.Device)(device).Traffic()
					assert.Equal(t, c.transfer == "zero-copy", int(after-before)-4*len(got) < 400_000)
					assert.Equal(t, costs(t, reference, source.Software, clip), costs(t, device, source.VAAPI, clip))

					got, route = tensors(t, reference, source.VAAPI+":"+os.DevNull, clip)
					require.InDeltaSlice(t, want, got, 0.1)
					assert.Equal(t, "vaapi → download → go", route.String())
				}
			})
		})
	}
}

func TestAutoDecodesOnTheGPUWhatItTakes(t *testing.T) {
	testdriver.Run(t, testdriver.Intel+" gpu", func(t *testing.T) {
		opener, err := source.NewOpener(devicetest.Open(t, "opencl:0"), source.Config{})
		require.NoError(t, err)
		defer opener.Close()
		for clip, want := range map[string]string{
			showing(t, "ordered.mp4", testclip.X264+" -bf 0", "nv12"):                   "vaapi → zero-copy → opencl:0",
			testclip.Make(t, "vp9.webm", testclip.Moving+" -frames:v 20 "+testclip.VP9): "software → upload → opencl:0",
		} {
			reader, err := opener.Open(t.Context(), source.Input{Path: clip})
			require.NoError(t, err)
			// Frames may outlive their reader.
			var frames []*interop.Frame
			for frame, err := range reader.Frames() {
				require.NoError(t, err)
				frames = append(frames, frame)
			}
			assert.Equal(t, want, reader.Route().String())
			assert.Equal(t, reader.Route().Decoder == source.Software, reader.Route().Fallback)
			reader.Close()
			assert.Len(t, frames, 20)
			for _, frame := range frames {
				frame.Release()
			}
		}
	})
}

func TestACallersOwnSurface(t *testing.T) {
	testdriver.Run(t, testdriver.Intel, func(t *testing.T) {
		display, err := va.Open(os.DevNull)
		require.NoError(t, err)
		defer display.Close()
		surface, err := display.NewSurface("nv12", 64, 48)
		require.NoError(t, err)
		defer surface.Destroy()
		device, err := vaapi.OpenDevice(display.Handle)
		require.NoError(t, err)
		defer device.Close()
		importer, err := vaapi.NewImporter(device, display.Handle)
		require.NoError(t, err)
		defer importer.Close()
		converter, err := convert.New(device)
		require.NoError(t, err)

		for _, grey := range []byte{16, 235} {
			require.NoError(t, surface.Write(func(bytes []byte, planes []va.Plane) {
				copy(bytes, slices.Concat(slices.Repeat([]byte{grey}, planes[1].Offset), slices.Repeat([]byte{128}, len(bytes))))
			}))
			released := 0
			frame, err := importer.Frame(vaapi.Picture{
				Surface: surface.ID, Format: interop.NV12, Width: 60, Height: 45, OnRelease: func() { released++ },
			})
			require.NoError(t, err)
			// Readers that overlap must not acquire it twice.
			var group sync.WaitGroup
			for range 6 {
				group.Go(func() { assert.InDelta(t, (float64(grey)-16)*255/219, values(t, converter, frame)[0], 0.01) })
			}
			group.Wait()
			frame.Release()
			assert.Equal(t, 1, released)
		}
		assert.Equal(t, interop.ImportRoute{Way: "cl_intel_va_api_media_sharing", ZeroCopy: true}, importer.Route())
		_, err = importer.Frame(vaapi.Picture{Surface: 99, Format: interop.NV12, Width: 60, Height: 45})
		assert.ErrorContains(t, err, "VA surface 99: vaSyncSurface")
		assert.Empty(t, importer.Route().Reasons, "a bad surface is not the fault of the way")
	})
}

func values(t *testing.T, converter *convert.Converter, frame *interop.Frame) []float32 {
	tensor, err := converter.Convert(small, frame)
	require.NoError(t, err)
	defer tensor.Release()
	all, err := tensor.Float32s()
	require.NoError(t, err)
	return all
}

// Kernels misread this driver's surfaces until a copy has decompressed them. The driver also refuses a rectangle that
// goes past an odd side.
func TestACopyDoesNotHideThatSharingFails(t *testing.T) {
	testdriver.Run(t, "cl_intel_va_api_media_sharing compressed-surfaces", func(t *testing.T) {
		display, err := va.Open(os.DevNull)
		require.NoError(t, err)
		defer display.Close()
		surface, err := display.NewSurface("nv12", 61, 45)
		require.NoError(t, err)
		defer surface.Destroy()
		require.NoError(t, surface.Write(func(bytes []byte, _ []va.Plane) {
			_, _ = rand.NewChaCha8([32]byte{}).Read(bytes)
		}))
		device, err := vaapi.OpenDevice(display.Handle)
		require.NoError(t, err)
		defer device.Close()
		importer, err := vaapi.NewImporter(device, display.Handle)
		require.NoError(t, err)
		defer importer.Close()

		frame, err := importer.Frame(vaapi.Picture{Surface: surface.ID, Format: interop.NV12, Width: 61, Height: 45})
		require.NoError(t, err)
		frame.Release()
		assert.Equal(t, "vaGetImage", importer.Route().Way)
		assert.Contains(t, importer.Route().Reasons[0], "kernels read other samples")
	})
}
