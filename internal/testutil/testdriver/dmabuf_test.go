package testdriver_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/surface/share"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testdriver"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/dmabuf"
	"github.com/vidinfer/vidinfer/interop/opencl"
)

const width, height, pitch, planeRows = 50, 31, 128, 32

func newBuffer(t *testing.T) int {
	fd, err := unix.MemfdCreate("buffer", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	require.NoError(t, unix.Ftruncate(fd, 2*pitch*planeRows))
	t.Cleanup(func() { _ = unix.Close(fd) })
	return fd
}

// fill writes a new picture into a buffer, with each byte's bits flipped by a mask, and returns it as a host frame.
func fill(t *testing.T, fd int, format interop.Format, seed int, mask byte) *interop.Frame {
	frame := planes.Paint(format, width, height, 0, func(c, x, y int) int {
		return (x*x*7 + y*29 + c*70 + seed*51) % (1 << planes.Layout(format).Depth)
	})
	for i := range 2 {
		region := planes.Region(&frame.Surface, i)
		for y := range region.Rows {
			row := slices.Clone(region.Row(y))
			for x := range row {
				row[x] ^= mask
			}
			_, err := unix.Pwrite(fd, row, int64((i*planeRows+y)*pitch))
			require.NoError(t, err)
		}
	}
	return frame
}

func picture(fd int, format interop.Format, modifier uint64) dmabuf.Picture {
	return dmabuf.Picture{
		Format: format, Width: width, Height: height, Modifier: modifier,
		Planes: []dmabuf.Plane{{FD: fd, Pitch: pitch}, {FD: fd, Offset: pitch * planeRows, Pitch: pitch}},
	}
}

type setting struct {
	importer             *dmabuf.Importer
	converter, reference *convert.Converter
}

func newSetting(t *testing.T, device *interop.Device) (s setting) {
	var err, referenceErr error
	s.converter, err = convert.New(device)
	s.reference, referenceErr = convert.New(devicetest.Open(t, "go"))
	require.NoError(t, errors.Join(err, referenceErr))
	s.importer = dmabuf.NewImporter(device)
	t.Cleanup(s.importer.Close)
	return s
}

func (s setting) requireShows(t *testing.T, p dmabuf.Picture, want *interop.Frame) {
	frame, err := s.importer.Frame(p)
	require.NoError(t, err)
	defer frame.Release()
	require.InDeltaSlice(t, values(t, s.reference, want), values(t, s.converter, frame), 0.1)
}

type fenceFunc func() error

func (f fenceFunc) Wait() error { return f() }

func TestAPoolIsImportedOnceAndReadAfterItsFence(t *testing.T) {
	for name, words := range map[string]string{
		"khronos": testdriver.Khronos, "arm": testdriver.Arm, "qualcomm": testdriver.Qualcomm, "none": "none",
	} {
		t.Run(name, func(t *testing.T) {
			testdriver.Run(t, words, func(t *testing.T) {
				s := newSetting(t, devicetest.Open(t, "opencl:0"))
				pool := []int{newBuffer(t), newBuffer(t)}
				released := 0
				for n := range 6 {
					p, want := picture(pool[n%2], interop.TP10, dmabuf.Linear), fill(t, newBuffer(t), interop.TP10, n, 0)
					p.Fence = fenceFunc(func() error {
						fill(t, pool[n%2], interop.TP10, n, 0)
						return nil
					})
					p.OnRelease = func() { released++ }
					s.requireShows(t, p, want)
				}
				assert.Equal(t, 6, released)
				assert.Equal(t, name != "none", s.importer.Route().ZeroCopy)
				imports := len(pool)
				if name == "none" {
					imports = 0
				}
				assert.Equal(t, imports, strings.Count(testdriver.Log(t), "imported"))
			})
		})
	}
}

func TestQualcommsTiledAndCompressedPictures(t *testing.T) {
	for name, words := range map[string]string{"new": testdriver.Qualcomm, "old": testdriver.OldQualcomm} {
		t.Run(name, func(t *testing.T) {
			testdriver.Run(t, words, func(t *testing.T) {
				device, err := opencl.Open(0, opencl.Config{Performance: opencl.Low, Priority: opencl.High})
				require.NoError(t, err)
				t.Cleanup(device.Close)
				assert.Equal(t, name == "new", strings.Contains(testdriver.Log(t), "hint 40c2 40c5\nhint 40c9 40ca\n"))

				s, fd := newSetting(t, device), newBuffer(t)
				for _, modifier := range []uint64{dmabuf.QualcommTiled, dmabuf.QualcommCompressed} {
					for n, format := range []interop.Format{interop.NV12, interop.P010, interop.TP10, interop.TP10} {
						s.requireShows(t, picture(fd, format, modifier), fill(t, fd, format, n, 0x5A))
					}
				}
				large := picture(fd, interop.NV12, dmabuf.QualcommCompressed)
				large.Width, large.Height = 1920, 1080
				_, err = s.importer.Frame(large)
				assert.ErrorContains(t, err, "does not fit in 8192 bytes")
			})
		})
	}
}

func TestWhatADeviceCannotReadIsRefusedByName(t *testing.T) {
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		s, fd := newSetting(t, device), newBuffer(t)
		short, closed := picture(fd, interop.NV12, dmabuf.Linear), picture(1<<20, interop.NV12, dmabuf.Linear)
		short.Planes[1].Offset += pitch * planeRows
		for want, p := range map[string]dmabuf.Picture{
			"Qualcomm compressed (UBWC)": picture(fd, interop.TP10, dmabuf.QualcommCompressed),
			"Intel Y-tiled":              picture(fd, interop.NV12, 1<<56|2),
			"Arm tiled or compressed":    picture(fd, interop.NV12, 8<<56|0x51),
			"has 1 planes, not 2":        picture(fd, interop.YUYV, dmabuf.Linear),
			"does not fit":               short,
			"descriptor 1048576":         closed,
		} {
			_, err := s.importer.Frame(p)
			assert.ErrorContains(t, err, want)
		}
	})
}

func TestTheDriverIsStrict(t *testing.T) {
	testdriver.Run(t, testdriver.Khronos, func(t *testing.T) {
		device, err := opencl.Open(0, opencl.Config{})
		require.NoError(t, err)
		object, err := share.OpenCL(device).ImportDMABuf(cl.DMABuf{FD: newBuffer(t), Size: 4096})
		require.NoError(t, err)
		object.Guard = nil
		frame := &interop.Frame{Surface: interop.Surface{Format: interop.Gray8, Width: 8, Height: 8}}
		memory := compute.ObjectMemory((*compute.Device)(device), object)
		frame.Planes[0] = interop.Plane{Memory: interop.Memory(memory), Pitch: 8}
		converter, err := convert.New(device)
		require.NoError(t, err)
		_, err = converter.Convert(small, frame)
		assert.ErrorContains(t, err, "-1101")
		testdriver.ExpectViolation(t, "not been acquired")

		device.Close()
		testdriver.ExpectViolation(t, "leaked")
	})
}
