package convert

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

// BenchmarkKernel times the kernel alone, on 32 different 1080p frames that are already on the device.
func BenchmarkKernel(b *testing.B) {
	const batch, launchesPerWait = 32, 8
	letterbox := Spec{Width: 640, Height: 640, Fit: Letterbox, Pad: 114, DType: interop.F16}
	letterboxF32 := letterbox
	letterboxF32.DType = interop.F32
	cases := []struct {
		name   string
		format interop.Format
		spec   Spec
	}{
		{"nv12-640-f16", interop.NV12, letterbox},
		{"p010-640-f16", interop.P010, letterbox},
		{"tp10-640-f16", interop.TP10, letterbox},
		{"yuyv-640-f16", interop.YUYV, letterbox},
		{"mipi10-640-f16", interop.MIPI10, letterbox},
		{"yuv420p-640-f32", interop.YUV420P, letterboxF32},
		{"nv12-224-bicubic-f16", interop.NV12, Spec{Width: 224, Height: 224, Fit: Crop, Filter: Bicubic, DType: interop.F16}},
		{"nv12-1080-nhwc-u8", interop.NV12, Spec{Width: 1920, Height: 1080, Layout: NHWC, DType: interop.U8}},
	}
	for _, name := range devicetest.Names() {
		for _, c := range cases {
			if name == "go" {
				continue
			}
			b.Run(name+"/"+c.name, func(b *testing.B) {
				device := devicetest.Open(b, name)
				converter, err := New(device)
				require.NoError(b, err)
				spec := c.spec.Resolve(nil)
				out, err := device.NewTensor(spec.DType, spec.Shape(batch)...)
				require.NoError(b, err)
				defer out.Release()

				// Placing and parameters belong to work that stays open, so only launches are left to time.
				noise := paint(c.format, 1920, 1080, 0, func(_, _, _ int) int { return rand.IntN(256) })
				tasks := make([]task, batch)
				for i := range tasks {
					frame := &interop.Frame{Surface: noise.Surface}
					for p, plane := range frame.Planes {
						frame.Planes[p].Memory = interop.HostMemory(append([]byte(nil), plane.Memory.Bytes()...))
					}
					tasks[i] = converter.plan(spec, frame, i)
				}
				setUp := converter.device.Begin()
				launches := converter.prepare(setUp, tasks)
				require.NoError(b, setUp.Submit())
				defer func() { require.NoError(b, setUp.Wait()) }()
				submit := func() *compute.Work {
					work := converter.device.Begin()
					for range launchesPerWait {
						converter.launch(work, launches, (*compute.Array)(out).Buffer())
					}
					require.NoError(b, work.Submit())
					return work
				}
				require.NoError(b, submit().Wait())

				b.ResetTimer()
				var previous *compute.Work
				for range b.N {
					next := submit()
					require.NoError(b, previous.Wait())
					previous = next
				}
				require.NoError(b, previous.Wait())
				b.StopTimer()
				b.ReportMetric(b.Elapsed().Seconds()*1e6/float64(b.N*launchesPerWait*batch), "µs/frame")
				b.ReportMetric(0, "ns/op")
			})
		}
	}
}
