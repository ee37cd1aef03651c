package e2e

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

func reportDelays(b *testing.B, delays []time.Duration) {
	slices.Sort(delays)
	b.ReportMetric(1e3*delays[len(delays)/2].Seconds(), "median-ms")
	b.ReportMetric(1e3*delays[len(delays)*99/100].Seconds(), "p99-ms")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLiveLatency times 1,500 frames of one 720p RTSP stream, from a packet's arrival to its 640×640 f32 tensor.
func BenchmarkLiveLatency(b *testing.B) {
	const startUp, frames, side = 60, 1500, 640
	// The corner's level tells which of the clip's 100 frames it is.
	const picture = "-f lavfi -i testsrc2=s=1280x720:r=30 "
	const corner = "-f lavfi -i color=s=16x16:r=30,geq=16+2*N:128:128,scale=64:64 "
	clip := testclip.Make(b, "numbered.mkv", picture+corner+
		"-filter_complex overlay -frames:v 100 -c:v libx264 -preset veryfast -b:v 2M -g 50 -bf 0")
	media := startMedia(b)
	media.Publish("cam", clip)
	url, config := "rtsp://"+media.RTSP+"/cam", vidinfer.Config{OwnDevice: devicetest.Open(b, "auto")}
	config.Source.Limit = startUp + frames

	b.Run("vidinfer", func(b *testing.B) {
		var delays []time.Duration
		spec := convert.Spec{Width: side, Height: side}
		for batch, err := range vidinfer.Tensors(b.Context(), vidinfer.Inputs(url), spec, config) {
			require.NoError(b, err)
			for _, row := range batch.Rows {
				delays = append(delays, time.Since(row.Received))
			}
		}
		reportDelays(b, delays[startUp:])
	})

	// FFmpeg does not tell when a packet came, so a reader of ours beside it does.
	b.Run("ffmpeg", func(b *testing.B) {
		ctx, cancel := context.WithCancel(b.Context())
		defer cancel()
		input := "-nostdin -fflags nobuffer -flags low_delay -threads 1 -rtsp_transport tcp -i " + url
		const filters = " -vf scale=640:640:flags=bilinear,format=gbrpf32le"
		const output = " -fps_mode passthrough -threads 1 -flush_packets 1 -f rawvideo -"
		peer := exec.CommandContext(ctx, "ffmpeg", strings.Fields(input+filters+output)...)
		pipe, err := peer.StdoutPipe()
		require.NoError(b, cmp.Or(err, peer.Start()))
		made := make(chan [2]int64, 2*frames)
		go func() {
			defer close(made)
			for tensor := make([]byte, 3*side*side*4); ; {
				if _, err := io.ReadFull(pipe, tensor); err != nil {
					return
				}
				made <- [2]int64{int64(interop.F32.Float32s(tensor[4*(8*side+8):][:4])[0]*219/2 + 0.5), time.Now().UnixNano()}
			}
		}()
		arrivals := map[int64][]time.Time{}
		corner := convert.Spec{Width: 1, Height: 1, Channels: convert.Gray}
		config.Source.ROI.Max.X, config.Source.ROI.Max.Y = 32, 32
		for batch, err := range vidinfer.Tensors(ctx, vidinfer.Inputs(url), corner, config) {
			require.NoError(b, err)
			levels, err := batch.Tensor.Float32s()
			require.NoError(b, err)
			for i, row := range batch.Rows {
				number := int64(levels[i]*219/2 + 0.5)
				arrivals[number] = append(arrivals[number], row.Received)
			}
		}
		cancel()
		var delays []time.Duration
		for tensor := range made {
			for _, at := range arrivals[tensor[0]] {
				if delay := time.Unix(0, tensor[1]).Sub(at); delay.Abs() < time.Second {
					delays = append(delays, delay)
				}
			}
		}
		_ = peer.Wait() // it was killed
		reportDelays(b, delays[startUp:])
	})
}

// BenchmarkLiveSources plays the file that VIDINFER_BENCH_CAMERA names as 128 cameras, to 640×640 f16 on a GPU. It
// measures 20 s, from 3 s after the last has started.
func BenchmarkLiveSources(b *testing.B) {
	const cameras, settling, length = 128, 3 * time.Second, 20 * time.Second
	liveNVDEC := source.Config{Live: new(true), Decoder: source.NVDEC}
	config := vidinfer.Config{OwnDevice: devicetest.Open(b, "cuda"), Source: liveNVDEC}
	inputs := slices.Repeat(vidinfer.Inputs(os.Getenv("VIDINFER_BENCH_CAMERA")), cameras)
	spec := convert.Spec{Width: 640, Height: 640, Fit: convert.Letterbox, DType: interop.F16}
	type usage struct{ deviceMB, hostMB, seconds float64 }
	use := func() usage {
		query := []string{"--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"}
		text, err := exec.CommandContext(b.Context(), "nvidia-smi", query...).Output()
		mebibytes, parseErr := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
		var self syscall.Rusage
		require.NoError(b, cmp.Or(err, parseErr, syscall.Getrusage(syscall.RUSAGE_SELF, &self)))
		return usage{mebibytes * 1.048576, float64(self.Maxrss) / 1e3, float64(self.Utime.Nano()+self.Stime.Nano()) / 1e9}
	}
	var (
		delays  []time.Duration
		dropped int
		from    time.Time
		during  usage
	)
	before, start, started := use(), time.Now(), map[int]bool{}
	for batch, err := range vidinfer.Tensors(b.Context(), inputs, spec, config) {
		require.NoError(b, err)
		for _, row := range batch.Rows {
			if started[row.Input] = true; len(started) == cameras && from.IsZero() {
				from = time.Now().Add(settling)
			}
			if !from.IsZero() && row.Received.After(from) {
				delays, dropped = append(delays, time.Since(row.Received)), dropped+row.Dropped
			}
		}
		if !from.IsZero() && time.Since(from) > length {
			during = use()
			break
		}
	}
	require.NotZero(b, during, "the file must last a minute: it ended first, when %d cameras had started", len(started))
	reportDelays(b, delays)
	b.ReportMetric(float64(dropped), "dropped")
	b.ReportMetric(float64(len(delays))/length.Seconds(), "frames/s")
	b.ReportMetric((from.Sub(start) - settling).Seconds(), "start-s")
	b.ReportMetric((during.deviceMB-before.deviceMB)/cameras, "GPU-MB/stream")
	b.ReportMetric((during.hostMB-before.hostMB)/cameras, "host-MB/stream")
	b.ReportMetric((during.seconds-before.seconds)/(from.Sub(start)+length).Seconds(), "cores")
}
