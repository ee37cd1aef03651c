package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

const (
	damagedPerRun  = 10
	damageDeadline = 2 * time.Minute
	// damageMemoryCap leaves room for the race detector, and for compiling the kernels.
	damageMemoryCap = 1 << 30
)

// damageJobs take turns. PIPES stands for the inputs, each in a pipe, and the others read the folder.
var damageJobs = []string{
	"tensor in", "tensor in --count 5", "tensor PIPES", "tensor in --fps 3", "motion in --every 4",
	"tensor in --start 1.3 --end 2.5", "tensor in --keyframes", "tensor PIPES --every 17",
	"tensor in --frames 1,70 --strict",
}

// VIDINFER_TEST_DAMAGE sets how many inputs are damaged. Input N is the same whatever that is.
func TestDamagedInputsNeverCrashHangOrExhaustMemory(t *testing.T) {
	total, err := strconv.Atoi(cmp.Or(os.Getenv("VIDINFER_TEST_DAMAGE"), strconv.Itoa(damagedPerRun*len(damageJobs))))
	require.NoError(t, err)
	clips, statuses, peak := clipsToDamage(t), map[any]int{}, int64(0)
	for first := 0; first < total; first += damagedPerRun {
		t.Run(fmt.Sprint("from_", first), func(t *testing.T) {
			t.Chdir(t.TempDir())
			require.NoError(t, os.Mkdir("in", 0o755))
			var paths []string
			for seed := first; seed < min(first+damagedPerRun, total); seed++ {
				clip := clips[seed%len(clips)]
				data, how := damage(rand.New(rand.NewPCG(uint64(seed), 0)), contents(t, clip))
				_, name, _ := strings.Cut(filepath.Base(clip), "-")
				paths = append(paths, fmt.Sprintf("in/%d-%s-%s", seed, how, name))
				require.NoError(t, os.WriteFile(paths[seed-first], data, 0o644))
			}
			report, memory := runOnDamaged(t, damageJobs[first/damagedPerRun%len(damageJobs)], paths)
			assert.Less(t, memory, int64(damageMemoryCap), "peak resident bytes for %v", paths)
			peak = max(peak, memory)
			for _, line := range report {
				statuses[line["status"]]++
			}
		})
	}
	t.Logf("%d inputs: %v, in at most %d MiB", total, statuses, peak>>20)
}

// runOnDamaged returns a job's report, and its peak resident bytes.
func runOnDamaged(t *testing.T, job string, paths []string) ([]map[string]any, int64) {
	sources, piped := paths, strings.Contains(job, "PIPES")
	if piped {
		sources = []string{"-"}
		for i := range paths[1:] {
			sources = append(sources, fmt.Sprint("/dev/fd/", 3+i))
		}
		job = strings.Replace(job, "PIPES", strings.Join(sources, " "), 1)
	}
	if strings.HasPrefix(job, "tensor") {
		job += " --size 32x24 --dtype u8 -o out/"
	}
	p := command(t, job+" --jobs 2 --report report.jsonl")
	// Decoders take a thread and its pictures for each core.
	p.Env = append(p.Env, "GOMAXPROCS=2")
	if piped {
		p.Stdin = pipeOf(t, paths[0])
		for _, path := range paths[1:] {
			p.ExtraFiles = append(p.ExtraFiles, pipeOf(t, path))
		}
	}
	require.NoError(t, p.Start())
	// SIGQUIT makes Go print where it is stuck.
	deadline := time.AfterFunc(damageDeadline, func() { _ = p.Process.Signal(syscall.SIGQUIT) })
	_ = p.Wait()
	story := fmt.Sprintf("%s on %v: %s: %s", job, paths, p.ProcessState, &p.stderr)
	require.True(t, deadline.Stop(), "hung: %s", story)
	require.Contains(t, []int{0, 1}, p.ProcessState.ExitCode(), story)
	messages, summary, _ := strings.Cut(p.stderr.String(), " inputs failed:\n")
	for line := range strings.Lines(messages) {
		require.True(t, strings.HasPrefix(line, "vidinfer: "), "a message that is not the command's: %s", story)
	}

	report := jsonLines(t, contents(t, "report.jsonl"))
	require.ElementsMatch(t, sources, column(report, "source"), story)
	assert.Equal(t, slices.Contains(column(report, "status"), "failed"), p.ProcessState.ExitCode() == 1, story)
	var failures []string
	for _, line := range report {
		if line["status"] == "failed" {
			failures = append(failures, fmt.Sprintf("  %s: %s\n", line["source"], line["error"]))
		}
		assert.Contains(t, []string{"ok", "damaged", "failed"}, line["status"], story)
		assert.Equal(t, line["status"] == "ok", line["error"] == nil, line)
		if line["status"] != "failed" && strings.HasPrefix(job, "tensor") {
			assert.Positive(t, line["frames"], line)
		}
	}
	assert.ElementsMatch(t, failures, slices.Collect(strings.Lines(summary)), story)
	return report, p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
}

func pipeOf(t *testing.T, path string) *os.File {
	data := contents(t, path)
	out, in, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = out.Close() })
	go func() {
		_, _ = in.Write(data) // the command may stop reading
		_ = in.Close()
	}()
	return out
}

// clipsToDamage are a prime number, so that each meets every job.
func clipsToDamage(t *testing.T) (clips []string) {
	const (
		pattern = "-f lavfi -i testsrc2=s=96x64:r=25:d=4 "
		h264    = testclip.X264 + " -g 12 -bf 2"
		hevc    = testclip.X265 + " -x265-params keyint=14:log-level=error"
		sound   = "-f lavfi -i sine=d=4:r=8000 "
	)
	for _, clip := range [][2]string{
		{"h264.mp4", h264},
		{"h264.mkv", sound + h264 + " -c:a flac"},
		{"h264.ts", sound + h264 + " -c:a aac"},
		{"h264.flv", h264},
		{"bare.h264", h264},
		{"index_first.mp4", sound + h264 + " -x264-params open-gop=1 -movflags +faststart"},
		{"fragments.mp4", h264 + " -movflags frag_keyframe+empty_moov"},
		{"interlaced.mov", h264 + " -flags +ildct+ilme -timecode 01:00:00:00"},
		{"hevc.mp4", hevc},
		{"hevc10.mkv", hevc + " -pix_fmt yuv420p10le"},
		{"hevc.ts", hevc},
		{"vp9.webm", testclip.VP9 + " -g 20"},
		{"vp8.ivf", "-c:v libvpx -g 20"},
		{"av1.mp4", "-c:v libaom-av1 -usage realtime -cpu-used 8 -g 20"},
		{"mpeg2.mpg", "-c:v mpeg2video -bf 2"},
		{"mpeg4.avi", "-c:v mpeg4 -bf 2"},
		{"mjpeg.avi", "-c:v mjpeg"},
		{"prores.mov", "-c:v prores -profile:v 0"},
		{"wmv2.wmv", "-c:v wmv2"},
		{"moving.gif", ""},
		{"plain.y4m", ""},
		{"still.png", "-frames:v 1"},
		{"still.jpg", "-frames:v 1"},
	} {
		// Without bitexact, Matroska has random identifiers.
		clips = append(clips, testclip.Make(t, clip[0], pattern+clip[1]+" -threads 1 -fflags +bitexact"))
	}
	return clips
}

// damage harms a file in one way, at up to 16 places, and names the way.
func damage(random *rand.Rand, data []byte) ([]byte, string) {
	how := []string{"cut", "flip", "zero", "ones", "noise", "remove", "repeat"}[random.IntN(7)]
	where := []string{"head", "tail", "anywhere", "anywhere"}[random.IntN(4)]
	if how == "cut" {
		return data[:placeIn(random, len(data), where)], how + "-" + where
	}
	for range 1 << random.IntN(5) {
		from := placeIn(random, len(data), where)
		to := min(from+1+random.IntN(1<<random.IntN(12)), len(data))
		switch run := data[from:to]; how {
		case "flip":
			run[0] ^= 1 << random.IntN(8)
		case "zero":
			clear(run)
		case "ones":
			copy(run, bytes.Repeat([]byte{0xFF}, len(run)))
		case "noise":
			for i := range run {
				run[i] = byte(random.Uint32())
			}
		case "remove":
			data = slices.Delete(data, from, min(to, from+len(data)/2))
		case "repeat":
			data = slices.Insert(data, to, slices.Clone(run)...)
		}
	}
	return data, how + "-" + where
}

// placeIn can aim at a file's ends, where its headers and index lie. Chance alone would seldom hit them.
func placeIn(random *rand.Rand, size int, where string) int {
	switch near := random.IntN(min(size, 256<<random.IntN(5))); where {
	case "head":
		return near
	case "tail":
		return size - 1 - near
	}
	return random.IntN(size)
}
