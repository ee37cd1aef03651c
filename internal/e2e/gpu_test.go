package e2e

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// eachNVIDIADevice runs a subtest through CUDA and through OpenCL, with the transfer that NVDEC's frames should take.
func eachNVIDIADevice(t *testing.T, test func(t *testing.T, device *interop.Device, transfer string)) {
	cuda := devicetest.Open(t, "cuda")
	t.Run("cuda", func(t *testing.T) { test(t, cuda, "zero-copy") })
	t.Run("opencl", func(t *testing.T) { test(t, devicetest.Open(t, "opencl"), "device-copy") })
}

func requireSameAsSoftware(
	t *testing.T, path string, device *interop.Device, selection source.Selection,
) vidinfer.Report {
	config := vidinfer.Config{Device: "go", Source: source.Config{Selection: selection, Decoder: source.Software}}
	want := collect(t, config, path)
	if want.reports[0].Status == vidinfer.Failed {
		t.Skip("software cannot decode it either: ", want.reports[0].Err)
	}
	config.OwnDevice, config.Source.Decoder = device, source.Auto
	got := collect(t, config, path)
	require.Equal(t, want.stamps[0], got.stamps[0], "%v", got.reports[0])
	// Only the newer codecs define their pictures to the bit.
	tolerance := 1
	if strings.Contains(path, "mpeg") {
		tolerance = 6
	}
	for i, row := range want.rows[0] {
		difference := largestDifference(row, got.rows[0][i])
		require.LessOrEqual(t, difference, tolerance, "frame %d by %v", want.stamps[0][i].Number, got.reports[0].Route)
	}
	return got.reports[0]
}

func TestNVDECGivesWhatSoftwareGives(t *testing.T) {
	eachNVIDIADevice(t, func(t *testing.T, device *interop.Device, transfer string) {
		for name, path := range testclip.Awkward(t) {
			t.Run(name, func(t *testing.T) {
				route := requireSameAsSoftware(t, path, device, source.Selection{}).Route
				if name != "format_change.ts" {
					assert.Equal(t, source.Route{Decoder: source.NVDEC, Transfer: transfer, Device: device.Name()}, route)
				}
				requireSameAsSoftware(t, path, device, source.Selection{Every: 41})
			})
		}
	})
}

func TestNVDECOnRealClips(t *testing.T) {
	eachNVIDIADevice(t, func(t *testing.T, device *interop.Device, _ string) {
		for _, path := range testclip.Corpus(t) {
			t.Run(filepath.Base(path), func(t *testing.T) {
				route := requireSameAsSoftware(t, path, device, source.Selection{}).Route
				t.Log(route, route.Reasons)
			})
		}
	})
}

func TestManyDecodersGiveWhatOneDoes(t *testing.T) {
	eachNVIDIADevice(t, func(t *testing.T, device *interop.Device, _ string) {
		clips := testclip.Awkward(t)
		checksum := func(rows [][]byte) uint32 { return crc32.ChecksumIEEE(slices.Concat(rows...)) }
		config := vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: source.NVDEC}}
		for _, name := range []string{"open.mp4", "hevc.mp4", "vp9.webm"} {
			alone := checksum(collect(t, config, clips[name]).rows[0])
			together := collect(t, config, slices.Repeat([]string{clips[name]}, 14)...)
			for input := range 14 {
				assert.Equal(t, alone, checksum(together.rows[input]), "%s, decoder %d", name, input)
			}
		}
		uploaded, _ := (*compute.Device)(device).Traffic()
		assert.Zero(t, uploaded)
	})
}

func TestStreamsThatNVDECRefuses(t *testing.T) {
	refused := testclip.Make(t, "h264_444_10.mp4", testclip.Moving+" "+testclip.X264+" -pix_fmt yuv444p10le")
	eachNVIDIADevice(t, func(t *testing.T, device *interop.Device, _ string) {
		route := requireSameAsSoftware(t, refused, device, source.Selection{}).Route
		assert.True(t, route.Fallback)
		assert.Equal(t, "software → upload → "+device.Name(), route.String())

		accepted := testclip.Awkward(t)["closed.mp4"]
		mixed := collect(t, vidinfer.Config{OwnDevice: device}, refused, accepted)
		assert.Equal(t, collect(t, vidinfer.Config{OwnDevice: device}, refused).rows[0], mixed.rows[0])
		assert.Equal(t, collect(t, vidinfer.Config{OwnDevice: device}, accepted).rows[0], mixed.rows[1])

		named := collect(t, vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: source.NVDEC}}, refused)
		assert.ErrorContains(t, named.reports[0].Err, "nvdec")
	})
}

func TestNVDECFeedsACPUDevice(t *testing.T) {
	devicetest.Open(t, "cuda")
	path := testclip.Awkward(t)["cropped.h264"]
	got := collect(t, vidinfer.Config{Device: "go", Source: source.Config{Decoder: source.NVDEC}}, path)
	assert.Equal(t, "nvdec → download → go", got.reports[0].Route.String())
	assert.Equal(t, collect(t, vidinfer.Config{Device: "go"}, path).rows, got.rows)
}

func TestMotionFromNVDECIsThatFromSoftware(t *testing.T) {
	fields := func(t *testing.T, path string, config vidinfer.Config) (costs []float32, scenes []motion.Scene) {
		config.Source.Limit = 12
		for batch, err := range vidinfer.Motion(t.Context(), vidinfer.Inputs(path), motion.Config{}, config) {
			require.NoError(t, err)
			values, err := batch.Result.Costs.Float32s()
			require.NoError(t, err)
			costs = append(costs, values...)
			for _, pair := range batch.Pairs {
				scenes = append(scenes, pair.Scene)
			}
		}
		return costs, scenes
	}
	eachNVIDIADevice(t, func(t *testing.T, device *interop.Device, _ string) {
		clips := testclip.Awkward(t)
		for _, name := range []string{"closed.mp4", "cropped.h264", "hevc10.mkv", "interlaced.mp4"} {
			wantCosts, wantScenes := fields(t, clips[name], vidinfer.Config{Device: "go"})
			nvdec := vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: source.NVDEC}}
			costs, scenes := fields(t, clips[name], nvdec)
			require.Equal(t, wantCosts, costs, name)
			require.Equal(t, wantScenes, scenes, name)
		}
	})
}

// A long file is split among decoders, and the short ones before and after it share theirs.
func TestSplitFilesAndReusedDecoders(t *testing.T) {
	clips := testclip.Awkward(t)
	var paths []string
	for _, name := range []string{"closed.mp4", "open.mp4", "hevc.mp4"} {
		long := testclip.Make(t, "long.mp4", "-stream_loop 5 -i {} -c copy", clips[name])
		paths = append(paths, clips[name], long, clips[name])
	}
	for _, name := range []string{"edit_list.mp4", "hevc10.mkv", "open.mkv", "size_change.ts", "closed.mp4"} {
		paths = append(paths, clips[name])
	}
	device := devicetest.Open(t, "cuda")
	for _, selection := range []source.Selection{{}, {Every: 7}} {
		software := source.Config{Selection: selection, Decoder: source.Software}
		nvdec := source.Config{Selection: selection, Decoder: source.NVDEC}
		want := collect(t, vidinfer.Config{OwnDevice: device, Source: software}, paths...)
		got := collect(t, vidinfer.Config{OwnDevice: device, Jobs: 1, Source: nvdec}, paths...)
		for input, path := range paths {
			require.Equal(t, want.stamps[input], got.stamps[input], path)
			require.Equal(t, want.reports[input].Status, got.reports[input].Status, path)
			for i, row := range want.rows[input] {
				require.LessOrEqual(t, largestDifference(row, got.rows[input][i]), 1, "%s, row %d", path, i)
			}
		}
	}
}

// Whether a frame goes to a spare core depends on timing, so it must make no difference.
func TestSpareCoresChangeNoBit(t *testing.T) {
	clips, spec := testclip.Awkward(t), convert.Spec{Width: 100, Height: 60, Filter: convert.Bicubic}
	var paths []string
	for _, name := range []string{"closed.mp4", "open.mp4", "hevc.mp4", "vp9.webm"} {
		paths = append(paths, clips[name], testclip.Make(t, "long.mp4", "-stream_loop 5 -i {} -c copy", clips[name]))
	}
	device := devicetest.Open(t, "cuda")
	nvdec := vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: source.NVDEC}}
	want := collectSpec(t, spec, nvdec, paths...)
	for _, decoder := range []source.Decoder{source.Software, source.Auto} {
		counts, helped := map[int]int{}, 0
		config := vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: decoder}}
		config.OnDone = func(r vidinfer.Report) {
			assert.Equal(t, want.reports[r.Input%len(paths)].Frames, counts[r.Input])
			if r.Route.SpareCores {
				helped++
			}
		}
		for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(slices.Repeat(paths, 3)...), spec, config) {
			require.NoError(t, err)
			data, err := batch.Tensor.Map(interop.Read)
			require.NoError(t, err)
			for i, row := range slices.Collect(slices.Chunk(data, len(data)/len(batch.Rows))) {
				input := batch.Rows[i].Input
				require.True(t, bytes.Equal(want.rows[input%len(paths)][counts[input]], row), "%s: %+v", decoder, batch.Rows[i])
				counts[input]++
			}
		}
		t.Log(decoder, "had spare cores for", helped, "inputs")
	}
}

// mixOfClips returns the clips whose pictures are defined to the bit. VIDINFER_TEST_MIX may name a folder with more.
func mixOfClips(t *testing.T) (paths []string) {
	for name, path := range testclip.Awkward(t) {
		if !strings.Contains(name, "mpeg") {
			paths = append(paths, path)
		}
	}
	if folder := os.Getenv("VIDINFER_TEST_MIX"); folder != "" {
		for _, in := range vidinfer.Inputs(folder) {
			paths = append(paths, in.Path)
		}
	}
	return slices.Sorted(slices.Values(paths))
}

// Decoders are reconfigured from each file to the next, and skip pictures. Nothing of one file may reach another.
func TestAShuffledMixGivesWhatSoftwareGives(t *testing.T) {
	device, paths, random := devicetest.Open(t, "cuda"), mixOfClips(t), rand.New(rand.NewPCG(18, 18))
	want := collect(t, vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: source.Software}}, paths...)
	for _, c := range []struct{ jobs, every, rounds int }{{1, 7, 1}, {0, 1, 2}, {0, 11, 6}} {
		var (
			order    []int
			shuffled []string
		)
		for range c.rounds {
			order = append(order, random.Perm(len(paths))...)
		}
		for _, input := range order {
			shuffled = append(shuffled, paths[input])
		}
		config := vidinfer.Config{OwnDevice: device, Jobs: c.jobs}
		config.Source.Every = c.every
		got := collect(t, config, shuffled...)
		for i, input := range order {
			story := fmt.Sprintf("%s, %+v, by %v", paths[input], c, got.reports[i].Route)
			assert.Len(t, got.rows[i], (len(want.rows[input])+c.every-1)/c.every, story)
			for row, stamp := range got.stamps[i] {
				difference := largestDifference(want.rows[input][stamp.Number], got.rows[i][row])
				if !assert.Zero(t, difference, "frame %d of %s", stamp.Number, story) {
					break
				}
			}
		}
	}
}

func TestNVDECReportsDamage(t *testing.T) {
	device := devicetest.Open(t, "cuda")
	for _, name := range []string{"closed.mp4", "hevc.mp4"} {
		path := testclip.Edit(t, "damaged.mp4", func(data []byte) []byte {
			for at := len(data) / 3; at < len(data)/2; at += 211 {
				data[at] ^= 0x5A
			}
			return data
		}, testclip.Awkward(t)[name])
		config := vidinfer.Config{OwnDevice: device, Source: source.Config{Decoder: source.NVDEC, Strict: true}}
		assert.ErrorIs(t, collect(t, config, path).reports[0].Err, source.ErrDamaged, name)
	}
}

func TestNVDECStartsAtAField(t *testing.T) {
	path := testclip.Make(t, "all_fields.ts", "-i {} -c copy", testclip.FieldCoded(t, 60, 12, 0))
	report := requireSameAsSoftware(t, path, devicetest.Open(t, "cuda"), source.Selection{Every: 17})
	assert.Equal(t, []any{source.NVDEC, vidinfer.OK}, []any{report.Route.Decoder, report.Status})
}
