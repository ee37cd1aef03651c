package testdriver_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testdriver"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/dmabuf"
	"github.com/vidinfer/vidinfer/stages/kernel"
)

func TestUsersKernelsReadImagesAndSeparateBuffers(t *testing.T) {
	testdriver.Run(t, testdriver.Qualcomm+" "+testdriver.Khronos, func(t *testing.T) {
		device := devicetest.Open(t, "opencl:0")
		samplesFormat := func(kernel.Formats) (kernel.Format, error) {
			return kernel.Format{Shape: []int{3, height, width}}, nil
		}
		k, err := kernel.New(device, kernel.Config{
			Source: kernel.Source{Text: `kernel void dump(const VI_IMAGE(in), VI_TENSOR(int, out)) {
				int x = get_global_id(0), y = get_global_id(1);
				for (int c = 0; c < 3; c++) vi_set_item(out, vi_index(out, 0, c, y, x), vi_sample(in, c, x, y));
			}`},
			Params: []kernel.Param{
				{Name: "in", Kind: kernel.Image},
				{Name: "out", Kind: kernel.Tensor, Direction: kernel.Out, Output: samplesFormat},
			},
		})
		require.NoError(t, err)
		defer k.Close()
		seen := func(frame *interop.Frame) []float32 {
			defer frame.Release()
			made, err := k.Run(kernel.Args{"in": frame})
			require.NoError(t, err)
			defer made.Release()
			samples, err := made.Tensors["out"].Float32s()
			require.NoError(t, err)
			return samples
		}
		importer := dmabuf.NewImporter(device)
		defer importer.Close()
		for _, format := range []interop.Format{interop.NV12, interop.P010} {
			tiled := picture(newBuffer(t), format, dmabuf.QualcommTiled)
			split := picture(newBuffer(t), format, dmabuf.Linear)
			split.Planes[1].FD = newBuffer(t)
			want := seen(fill(t, tiled.Planes[0].FD, format, 1, 0x5A))
			for _, plane := range split.Planes {
				fill(t, plane.FD, format, 1, 0)
			}
			for _, p := range []dmabuf.Picture{tiled, split} {
				frame, err := importer.Frame(p)
				require.NoError(t, err)
				require.True(t, importer.Route().ZeroCopy)
				require.Equal(t, want, seen(frame), "%s %#x", format, p.Modifier)
			}
		}
	})
}
