package source

import (
	"bytes"
	"context"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/asticode/go-astiav"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/internal/devicetest"
	"github.com/vidinfer/vidinfer/internal/testclip"
)

// pretender is hardware that leaves FFmpeg to decode in software, so that lanes and the shelf run without a GPU.
type pretender struct {
	opened, alive, checked atomic.Int32
	// wrongFrom, if not 0, counts to the first picture that it would get wrong.
	wrongFrom int32
}

// pretended is one of its decoders. Like NVDEC's, it opens for its first picture.
type pretended struct {
	backend
	*pretender
	cold bool
}

func (p *pretended) attach(*astiav.CodecContext) error {
	p.cold = true
	return nil
}

func (p *pretended) check(*astiav.Frame, *astiav.CodecContext) string {
	if p.cold {
		p.opened.Add(1)
	}
	p.cold = false
	if p.wrongFrom > 0 && p.checked.Add(1) >= p.wrongFrom {
		return "the height is odd"
	}
	return ""
}

func (p *pretended) close() { p.alive.Add(-1) }

func pretend(t *testing.T, engines, bytesAhead int) (*Opener, *pretender) {
	opener, err := NewOpener(devicetest.Open(t, "go"), Config{})
	require.NoError(t, err)
	p := new(pretender)
	opener.kind, opener.leastToSplit, opener.shelf = NVDEC, 1, &shelf{life: time.Hour}
	opener.engines.count, opener.engines.bytesAhead = engines, bytesAhead
	opener.newBackend = func() (backend, error) {
		p.alive.Add(1)
		return &pretended{pretender: p}, nil
	}
	t.Cleanup(func() {
		opener.Close()
		opener.shelf.Close()
		assert.Zero(t, p.alive.Load())
	})
	return opener, p
}

func (o *Opener) read(t *testing.T, in Input, config Config) outcome {
	o.config = config
	return drain(o.Open(t.Context(), in))
}

func TestLanesGiveWhatOneDecoderGives(t *testing.T) {
	split := []string{"closed.mp4", "open.mp4", "hevc.mp4", "hevc_layers.mp4", "open.mkv", "wrapping.ts", "open_edit_list.mp4", "cut_hevc.ts", "variable.mp4", "vp9.webm"}
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			// With little memory a lane waits for each picture to be taken.
			opener, hardware := pretend(t, 3, []int{1, 1 << 30}[len(name)%2])
			want := read(t, Input{Path: path}, Config{})
			assert.Equal(t, want, opener.read(t, Input{Path: path}, Config{}))
			if slices.Contains(split, name) {
				assert.Greater(t, hardware.opened.Load(), int32(2))
			}
			checkSelections(t, path, 10, opener.read)
		})
	}
}

func TestPicturesThatTheHardwareWouldGetWrongAreNeverGiven(t *testing.T) {
	readWith := func(name string, wrongFrom int32) (got, want outcome) {
		in := Input{Path: testclip.Awkward(t)[name]}
		opener, hardware := pretend(t, 1, 1<<30)
		hardware.wrongFrom, opener.leastToSplit = wrongFrom, 1000
		return opener.read(t, in, Config{}), read(t, in, Config{})
	}
	got, want := readWith("closed.mp4", 1)
	assert.Equal(t, want, got)
	got, want = readWith("vp9.webm", 5)
	assert.Equal(t, want, got)

	// The packets that software would need are gone by now.
	got, want = readWith("closed.mp4", 5)
	assert.Equal(t, want.frames[:4], got.frames)
	assert.ErrorContains(t, got.err, "as the height is odd: decode it in software")
}

// busy makes the engines seem taken by other readers, and the loops seem to be waiting.
func busy(o *Opener) *Opener {
	o.engines.cores = semaphore.NewWeighted(1)
	o.engines.readers.Store(int32(4 * o.engines.count))
	o.engines.demand.decoding = 1e6 * time.Hour
	return o
}

func TestSpareCoresGiveWhatOneDecoderGives(t *testing.T) {
	helped := 0
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			opener, _ := pretend(t, 2, 1<<30)
			opener.leastToSplit = []int{1, 1000}[len(name)%2]
			reader, err := busy(opener).Open(t.Context(), Input{Path: path})
			assert.Equal(t, read(t, Input{Path: path}, Config{}), drain(reader, err))
			if reader.Route().SpareCores {
				helped++
			}
			checkSelections(t, path, 4, func(t *testing.T, in Input, config Config) outcome { return busy(opener).read(t, in, config) })
			assert.True(t, opener.engines.cores.TryAcquire(1), "the helper was not dismissed")
		})
	}
	assert.Greater(t, helped, 10)
}

func TestSpareCoresAreLeftAloneWhereTheLoopIsSlow(t *testing.T) {
	opener, _ := pretend(t, 2, 1<<30)
	busy(opener).engines.demand = demand{}
	reader, err := opener.Open(t.Context(), Input{Path: testclip.Awkward(t)["closed.mp4"]})
	require.NoError(t, err)
	defer reader.Close()
	for frame := range reader.Frames() {
		frame.Release()
		time.Sleep(10 * time.Millisecond)
	}
	assert.False(t, reader.Route().SpareCores)
}

func TestALongFileGetsNoHelperWhileDecodersOpen(t *testing.T) {
	opener, _ := pretend(t, 2, 1<<30)
	reader, err := busy(opener).Open(t.Context(), Input{Path: testclip.Awkward(t)["closed.mp4"]})
	require.NoError(t, err)
	defer reader.Close()
	for frame := range reader.Frames() {
		switch frame.Release(); frame.Number {
		case 0:
			opener.shelf.opening.Lock()
		case 150:
			assert.False(t, reader.Route().SpareCores)
			opener.shelf.opening.Unlock()
		}
	}
	assert.True(t, reader.Route().SpareCores)
}

func TestAHelperLeavesIfItWouldHoldTheFileUp(t *testing.T) {
	for pace, stays := range map[time.Duration]bool{time.Nanosecond: false, time.Hour: true} {
		opener, _ := pretend(t, 2, 1<<30)
		reader, err := busy(opener).Open(t.Context(), Input{Path: testclip.Awkward(t)["closed.mp4"]})
		require.NoError(t, err)
		s := newSkipper(reader.newPass(reader.demuxer, Selection{}, nil))
		s.current, err = s.group()
		require.NoError(t, err)
		l := newLanes(s)
		r := l.newRun(s.current)
		r.add(s.current.packets)
		r.out = make(chan news)
		l.lanePace.Store(int64(pace))
		l.hire(r)
		require.True(t, l.helped.Load())
		l.todo <- r
		<-r.out
		l.close()
		assert.Equal(t, stays, l.rest.Load() == 0)
		freePackets(s.headers.packets)
		s.current.free()
		s.dropAhead()
		reader.Close()
	}
}

func TestLanesOnRealClips(t *testing.T) {
	opener, _ := pretend(t, 2, 1<<28)
	for _, path := range testclip.Corpus(t) {
		if strings.Contains(path, "av1") { // FFmpeg's own decoder for it needs real hardware
			continue
		}
		config := Config{Selection: Selection{Limit: 400}}
		assert.Equal(t, read(t, Input{Path: path}, config), opener.read(t, Input{Path: path}, config), path)
	}
}

func TestLanesGiveWhatCameBeforeAReadFailed(t *testing.T) {
	opener, _ := pretend(t, 3, 1<<28)
	whole := bytesOf(t, testclip.Awkward(t)["open.mkv"])
	for tenths := 3; tenths < 10; tenths += 2 {
		failing := func() Input {
			return Input{Reader: io.MultiReader(bytes.NewReader(whole[:len(whole)*tenths/10]), iotest.ErrReader(io.ErrClosedPipe))}
		}
		want, got := read(t, failing(), Config{}), opener.read(t, failing(), Config{})
		require.ErrorIs(t, got.err, io.ErrClosedPipe)
		require.Equal(t, want.frames, got.frames)
	}
}

func TestLanesOpenOnlyWhatIsWorthIt(t *testing.T) {
	opener, hardware := pretend(t, 3, 1<<28)
	in := Input{Path: testclip.Awkward(t)["closed.mp4"]}
	opener.leastToSplit = 200
	opener.engines.readers.Store(10)
	reader, err := opener.Open(t.Context(), in)
	require.NoError(t, err)
	for frame := range reader.Frames() {
		if frame.Number == 150 { // the other readers end
			opener.engines.readers.Add(-10)
		}
		frame.Release()
	}
	reader.Close()
	assert.EqualValues(t, 1, hardware.opened.Load())
	for range 4 {
		require.NoError(t, opener.read(t, in, Config{}).err)
	}
	assert.InDelta(t, 4, hardware.opened.Load(), 1)
}

func TestAFileIsSplitFromItsFirstGroupUnlessOthersAreComing(t *testing.T) {
	for coming, atOnce := range []bool{true, false} {
		opener, _ := pretend(t, 3, 1<<28)
		opener.engines.coming.Store(int32(coming))
		reader, err := opener.Open(t.Context(), Input{Path: testclip.Awkward(t)["closed.mp4"]})
		require.NoError(t, err)
		for frame := range reader.Frames() {
			if frame.Number == 0 || frame.Number == 299 {
				assert.Equal(t, atOnce || frame.Number > 0, reader.producer != nil, "frame %d", frame.Number)
			}
			frame.Release()
		}
		reader.Close()
	}
}

func TestTryingTheHardwareReportsNoDamageThatIsNotSelected(t *testing.T) {
	path := testclip.Awkward(t)["vp9.webm"]
	data := bytesOf(t, path)
	harms["zeros"](nil, data, placesOf(t, path, 0))
	config := Config{Strict: true, Selection: Selection{Start: time.Second, End: 3 * time.Second}}
	opener, _ := pretend(t, 3, 1<<28)
	got := opener.read(t, Input{Reader: bytes.NewReader(data)}, config)
	require.NoError(t, got.err)
	assert.Equal(t, read(t, Input{Reader: bytes.NewReader(data)}, config), got)
}

func TestAFilesOwnDecoderBecomesALane(t *testing.T) {
	opener, hardware := pretend(t, 2, 1<<28)
	require.NoError(t, opener.read(t, Input{Path: testclip.Awkward(t)["closed.mp4"]}, Config{}).err)
	assert.LessOrEqual(t, hardware.opened.Load(), int32(3))
	assert.Equal(t, hardware.opened.Load(), hardware.alive.Load())
}

func TestIdleDecodersOutlastTheirOpenerAndThenExpire(t *testing.T) {
	in := Input{Path: testclip.Awkward(t)["closed.mp4"]}
	first, hardware := pretend(t, 1, 0)
	second, unused := pretend(t, 1, 0)
	second.shelf = first.shelf
	want := first.read(t, in, Config{})
	first.Close()
	second.shelf.life = time.Millisecond
	assert.Equal(t, want, second.read(t, in, Config{}))
	assert.Equal(t, []int32{1, 0}, []int32{hardware.opened.Load(), unused.opened.Load()})
	assert.Eventually(t, func() bool { return hardware.alive.Load() == 0 }, 10*time.Second, time.Millisecond)
}

func TestLanesStopWhenTheLoopDoes(t *testing.T) {
	opener, _ := pretend(t, 3, 1<<20)
	for _, cancels := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		reader, err := opener.Open(ctx, Input{Path: testclip.Awkward(t)["open.mp4"]})
		require.NoError(t, err)
		var frame seen
		for f, failure := range reader.Frames() {
			if err = failure; err != nil {
				break
			}
			frame = see(f)
			if f.Release(); frame.Number == 100 {
				if cancel(); !cancels {
					break
				}
			}
		}
		cancel()
		reader.Close()
		assert.Equal(t, cancels, err != nil)
		assert.Less(t, frame.Number, 150)
	}
}

func TestReusedDecodersKeepNothingOfTheLastFile(t *testing.T) {
	clips := testclip.Awkward(t)
	for name, flags := range map[string]string{
		"bt709.mp4": "-bsf:v h264_metadata=matrix_coefficients=1", "full.mp4": "-bsf:v h264_metadata=video_full_range_flag=1",
		"tagged.mkv": "-colorspace bt2020nc -color_trc smpte2084", "plain.mkv": "", "wide.mp4": "-aspect 3", "plain.ts": "",
	} {
		clips[name] = testclip.Make(t, name, "-i {} -t 2 -c copy "+flags, clips["closed.mp4"])
	}
	clips["turned.mp4"] = testclip.Make(t, "turned.mp4", "-display_rotation 90 -i {} -t 2 -c copy", clips["closed.mp4"])
	clips["retagged.ts"] = testclip.Edit(t, "retagged.ts", nil, clips["plain.ts"], testclip.Make(t, "bt709.ts", "-i {} -c copy", clips["bt709.mp4"]))
	describe := func(reader *Reader, err error) (all []any) {
		require.NoError(t, err)
		defer reader.Close()
		for f, err := range reader.Frames() {
			require.NoError(t, err)
			all = append(all, see(f), f.Color, f.Orientation, f.PixelAspect, f.Crop, f.Format)
			f.Release()
		}
		return all
	}
	opener, hardware := pretend(t, 1, 0)
	names, random := slices.Sorted(maps.Keys(clips)), rand.New(rand.NewPCG(7, 7))
	for range 150 {
		in, config := Input{Path: clips[names[random.IntN(len(names))]]}, Config{Selection: Selection{Limit: random.IntN(2) * 7}}
		opener.config = config
		require.Equal(t, describe(open(t, in, config)), describe(opener.Open(t.Context(), in)), in.Path)
	}
	assert.Less(t, hardware.opened.Load(), int32(100))
}

func TestPicturesThatNoneRefersToAreNotDecoded(t *testing.T) {
	for _, name := range []string{"closed.mp4", "hevc.mp4"} {
		reader, err := open(t, Input{Path: testclip.Awkward(t)[name]}, Config{})
		require.NoError(t, err)
		decoded := 0
		p := reader.newPass(reader.demuxer, Selection{Frames: []int{10}}, nil)
		s := newSkipper(p)
		p.decoder.deliver = func(frame *astiav.Frame) error {
			decoded++
			frame.Free()
			return nil
		}
		s.current, err = s.group()
		require.NoError(t, err)
		require.NoError(t, s.decide())
		require.NoError(t, p.decoder.decode(nil, false))
		assert.Less(t, decoded, s.current.fed-2, name)
		s.current.free()
		p.decoder.close()
		reader.Close()
	}
}
