package source

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

// choose states the selection rules over a whole list of frames, as plainly as it can.
func choose(all []seen, s Selection) (chosen []seen) {
	window := slices.DeleteFunc(slices.Clone(all), func(f seen) bool {
		return f.Time < s.Start || s.End > 0 && f.Time >= s.End
	})
	m := len(window)
	for k := 0; k < s.Count && m > 0; k++ {
		place := float64(m-1) / 2
		if s.Count > 1 {
			place = float64(k*(m-1)) / float64(s.Count-1)
		}
		chosen = append(chosen, window[int(math.Round(place))])
	}
	for i, f := range window {
		isListed := s.Frames == nil || slices.Contains(s.Frames, f.Number)
		keep := s.Count == 0 && isListed && (f.Keyframe || !s.Keyframes) && i%max(s.Every, 1) == 0
		if s.FPS > 0 && i > 0 {
			until := s.End
			if i+1 < m {
				until = window[i+1].Time
			}
			tick := math.Ceil((f.Time - s.Start - time.Microsecond).Seconds() * s.FPS)
			keep = tick/s.FPS < (until - s.Start - time.Microsecond).Seconds()
		}
		if keep {
			chosen = append(chosen, f)
		}
	}
	if s.Limit > 0 {
		chosen = chosen[:min(len(chosen), s.Limit)]
	}
	return chosen
}

func randomSelection(random *rand.Rand, all []seen) (s Selection) {
	frame := func() seen { return all[random.IntN(len(all))] }
	if random.IntN(2) == 0 {
		s.Start = frame().Time
	}
	if end := frame().Time; random.IntN(3) == 0 && end > s.Start {
		s.End = end
	}
	if random.IntN(5) == 0 {
		s.Limit = 1 + random.IntN(6)
	}
	switch random.IntN(6) {
	case 0:
		s.Every = 1 + random.IntN(len(all))
	case 1:
		// Whole milliseconds apart, so that no tick falls within a container's rounding of a frame's time.
		if step := all[min(1, len(all)-1)].Time; step%time.Millisecond == 0 && step > 0 && all[len(all)-1].Time > s.Start {
			s.FPS, s.End = 1/(step*time.Duration(1+random.IntN(90))).Seconds(), all[len(all)-1].Time
		}
	case 2:
		s.Frames = []int{frame().Number, frame().Number, len(all) - 1}[:1+random.IntN(3)]
	case 3:
		s.Count = 1 + random.IntN(9)
	case 4:
		s.Keyframes = true
	}
	return s
}

func checkSelections(t *testing.T, path string, rounds int, read func(*testing.T, Input, Config) outcome) {
	all := readAll(t, path, Selection{})
	for i, f := range all {
		require.Equal(t, i, f.Number)
		require.True(t, i == 0 && f.Time == 0 || i > 0 && f.Time > all[i-1].Time, "time %v at frame %d", f.Time, i)
	}
	random := rand.New(rand.NewPCG(uint64(len(all)), uint64(all[0].checksum)))
	for range rounds {
		s := randomSelection(random, all)
		if random.IntN(2) == 0 { // so that it is read as it is indexed
			forgetIndexes()
		}
		want, got := choose(all, s), read(t, Input{Path: path}, Config{Selection: s, Threads: 1 + random.IntN(3)})
		if len(want) == 0 {
			require.ErrorIs(t, got.err, ErrSelection, "%+v", s)
			continue
		}
		require.NoError(t, got.err, "%+v", s)
		require.Equal(t, numbers(want), numbers(got.frames), "%+v", s)
		require.Equal(t, want, got.frames, "%+v", s)
	}
}

func TestSelectionsGiveWhatReadingThroughGives(t *testing.T) {
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) { checkSelections(t, path, 7, read) })
	}
}

func TestSelectionsOnRealClips(t *testing.T) {
	for _, path := range testclip.Corpus(t) {
		t.Run(filepath.Base(path), func(t *testing.T) { checkSelections(t, path, 6, read) })
	}
}

func TestSkippingReportsNoDamageInSoundFiles(t *testing.T) {
	clips := testclip.Awkward(t)
	for _, name := range []string{
		"open.mp4", "open.mkv", "hevc.mp4", "edit_list.mp4", "open_edit_list.mp4", "mpeg4.mp4",
		"vp9.webm", "wrapping.ts", "fields.ts",
	} {
		for _, s := range []Selection{{}, {Every: 23}, {Keyframes: true}, {Count: 3}} {
			assert.NoError(t, read(t, Input{Path: clips[name]}, Config{Selection: s, Strict: true}).err, "%s %+v", name, s)
		}
	}
}

func TestKnownSelections(t *testing.T) {
	clips := testclip.Awkward(t)
	for _, c := range []struct {
		clip      string
		selection Selection
		want      []int
	}{
		{"closed.mp4", Selection{Start: time.Second, End: 1100 * time.Millisecond}, []int{25, 26, 27}},
		{"closed.mp4", Selection{Count: 1}, []int{150}},
		{"closed.mp4", Selection{Count: 5, End: 100 * time.Millisecond}, []int{0, 1, 1, 2, 2}},
		{"closed.mp4", Selection{Frames: []int{299, 7, 7}}, []int{7, 299}},
		{"closed.mp4", Selection{FPS: 2, Start: 500 * time.Millisecond, Limit: 3}, []int{13, 25, 37}},
		{"closed.mp4", Selection{FPS: 100, Start: 11900 * time.Millisecond}, []int{298, 299}},
		{"closed.mp4", Selection{FPS: 1 / 11.99}, []int{0, 299}},
		{"variable.mp4", Selection{FPS: 1, Limit: 4}, []int{0, 25, 43, 51}},
		{"ntsc.mkv", Selection{FPS: 30000.0 / 1001, Limit: 6}, []int{0, 1, 2, 3, 4, 5}},
		{"ntsc.mkv", Selection{FPS: 1}, []int{0, 29, 59, 89, 119}},
		{
			"closed.mp4",
			Selection{Times: []time.Duration{6020 * time.Millisecond, 500 * time.Millisecond, 519 * time.Millisecond}},
			[]int{12, 12, 150},
		},
		{"closed.mp4", Selection{Times: []time.Duration{79 * time.Millisecond}, Tolerance: time.Millisecond}, []int{2}},
		{"ntsc.mkv", Selection{Times: []time.Duration{2 * 1001 * time.Second / 30000}}, []int{2}},
		{"bare.h264", Selection{Start: 11920 * time.Millisecond}, []int{298, 299}},
	} {
		assert.Equal(t, c.want, numbers(readAll(t, clips[c.clip], c.selection)), "%s %+v", c.clip, c.selection)
	}
	for _, s := range []Selection{
		{Frames: []int{3, 300}},
		{Start: time.Hour},
		{Start: time.Hour, Count: 2},
		{Frames: []int{}},
		{Times: []time.Duration{12 * time.Second}},
		{Times: []time.Duration{20 * time.Millisecond}, Tolerance: time.Millisecond},
	} {
		assert.ErrorIs(t, read(t, Input{Path: clips["closed.mp4"]}, Config{Selection: s}).err, ErrSelection, "%+v", s)
	}
}

type countingReader struct {
	io.ReadSeeker
	bytes int
}

func (c *countingReader) Read(p []byte) (int, error) {
	n, err := c.ReadSeeker.Read(p)
	c.bytes += n
	return n, err
}

func TestAnMP4IsNotReadThroughToReachItsEnd(t *testing.T) {
	shortGOPs := testclip.Make(t, "gop2.mp4", "-f lavfi -i testsrc2=s=192x144:r=25:d=12 -c:v libx264 -g 2")
	for _, short := range []string{testclip.Awkward(t)["closed.mp4"], shortGOPs} {
		checkSeeksToItsEnd(t, bytesOf(t, testclip.Make(t, "long.mp4", "-stream_loop 39 -i {} -c copy", short)))
	}
}

func checkSeeksToItsEnd(t *testing.T, data []byte) {
	for _, s := range []Selection{{Frames: []int{11999}}, {Start: 479950 * time.Millisecond}, {Count: 2}} {
		reader := &countingReader{ReadSeeker: bytes.NewReader(data)}
		got := read(t, Input{Reader: reader}, Config{Selection: s})
		require.NoError(t, got.err)
		assert.Equal(t, 11999, got.frames[len(got.frames)-1].Number)
		assert.Less(t, reader.bytes, len(data)/4, "%+v", s)
	}
}

func TestCountGivesTheSameFromAFileAsFromAReader(t *testing.T) {
	clips := maps.Clone(testclip.Awkward(t))
	clips["its codec changes"] = testclip.Edit(t, "two_codecs.ts", nil,
		testclip.Make(t, "refresh.ts", "-i {} -c copy", clips["refresh.mp4"]),
		testclip.Make(t, "mpeg2.ts", testclip.Moving+" -c:v mpeg2video -tables_version 1 -output_ts_offset 12.2"))
	for name, path := range clips {
		for _, s := range []Selection{{Count: 12}, {Count: 2, Start: time.Second, End: 3 * time.Second}} {
			config := Config{Selection: s}
			fromReader := read(t, Input{Reader: bytes.NewReader(bytesOf(t, path))}, config)
			assert.Equal(t, fromReader, read(t, Input{Path: path}, config), "%s %+v", name, s)
		}
	}
}

func TestIndexingStopsWithTheContext(t *testing.T) {
	opener, err := NewOpener(devicetest.Open(t, "go"), Config{Selection: Selection{Count: 20}})
	require.NoError(t, err)
	defer opener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	reader, err := opener.Open(ctx, Input{Path: testclip.Awkward(t)["bare.h264"]})
	cancel()
	assert.Equal(t, outcome{err: context.Canceled}, drain(reader, err))
}

func TestPartsGiveTogetherWhatTheWholeGives(t *testing.T) {
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			all := readAll(t, path, Selection{})
			random := rand.New(rand.NewPCG(uint64(len(all)), 8))
			for _, s := range []Selection{{}, {Every: 7, Start: all[2].Time}, {FPS: 2.997}, {Keyframes: true}} {
				cuts := []time.Duration{
					all[1+random.IntN(len(all)-1)].Time,
					1 + time.Duration(random.Int64N(int64(all[len(all)-1].Time))),
					time.Hour,
				}
				slices.Sort(cuts)
				want, got := readAll(t, path, s), []seen(nil)
				for _, cut := range append(slices.Compact(cuts), 0) {
					s.Part = Part{s.Part.To, cut}
					got = append(got, readAll(t, path, s)...)
				}
				require.Equal(t, want, got, "%+v at %v", s, cuts)
			}
		})
	}
}
