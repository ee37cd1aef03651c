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
	"testing/synctest"
	"time"

	"github.com/asticode/go-astiav"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// pretender is hardware that leaves FFmpeg to decode in software, so that scheduling and the decoder cache run without
// a GPU.
type pretender struct {
	opened, alive, checked atomic.Int32
	// wrongFrom, if not 0, counts to the first picture that it would get wrong.
	wrongFrom int32
	// onOpening, if not nil, is called while a decoder opens.
	onOpening func()
}

// pretended is one of its decoders. Like NVDEC's, it opens for its first picture.
type pretended struct {
	decode.Backend
	*pretender
	cold bool
}

func (p *pretended) Attach(context *astiav.CodecContext) error {
	p.cold = true
	if onOpening := p.onOpening; onOpening != nil {
		context.SetPixelFormatCallback(func(formats []astiav.PixelFormat) astiav.PixelFormat {
			onOpening()
			return formats[len(formats)-1]
		})
	}
	return nil
}

func (p *pretended) Check(*astiav.Frame, *astiav.CodecContext) string {
	if p.cold {
		p.opened.Add(1)
	}
	p.cold = false
	if checked := p.checked.Add(1); p.wrongFrom > 0 && checked >= p.wrongFrom {
		return "the height is odd"
	}
	return ""
}

func (p *pretended) Close() { p.alive.Add(-1) }

func pretend(t *testing.T, engines, readAhead int) (*Opener, *pretender) {
	opener, err := NewOpener(devicetest.Open(t, "go"), Config{})
	require.NoError(t, err)
	p, cache := new(pretender), decode.NewCache(time.Hour)
	opener.useHardware(NVDEC, cache, func() (decode.Backend, error) {
		p.alive.Add(1)
		return &pretended{pretender: p}, nil
	})
	opener.pool.Engines, opener.pool.ReadAhead, opener.pool.MinToSplit = engines, readAhead, 1
	t.Cleanup(func() {
		opener.Close()
		cache.Close()
		assert.Zero(t, p.alive.Load())
	})
	return opener, p
}

// occupy makes the engines seem taken by so many other inputs, until their sessions are closed.
func occupy(t *testing.T, o *Opener, inputs int) (sessions []*schedule.Session) {
	video, err := openVideo(t, Input{Path: testclip.Awkward(t)["closed.mp4"]})
	require.NoError(t, err)
	for range inputs {
		sessions = append(sessions, o.pool.Open(schedule.Request{Stream: video.stream, OnHardware: true}))
	}
	return sessions
}

func (o *Opener) read(t *testing.T, in Input, config Config) outcome {
	o.config = config
	return drain(o.Open(t.Context(), in))
}

func TestSeveralDecodersGiveWhatOneGives(t *testing.T) {
	split := []string{
		"closed.mp4", "open.mp4", "hevc.mp4", "hevc_layers.mp4", "open.mkv", "wrapping.ts",
		"open_edit_list.mp4", "cut_hevc.ts", "variable.mp4", "vp9.webm",
	}
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			// With little memory a decoder waits for each picture to be taken.
			opener, hardware := pretend(t, 3, []int{1, 1 << 30}[len(name)%2])
			want := read(t, Input{Path: path}, Config{})
			assert.Equal(t, want, opener.read(t, Input{Path: path}, Config{}))
			if slices.Contains(split, name) {
				assert.Greater(t, hardware.opened.Load(), int32(2))
			}
			checkSelections(t, path, 2, opener.read)
		})
	}
}

// VA-API tells of no engines, and most GeForce cards have one.
func TestAnOpenVideoReadsManyGOPsWithAnyNumberOfEngines(t *testing.T) {
	in := Input{Path: testclip.Awkward(t)["closed.mp4"]}
	all := readAll(t, in.Path, Selection{})
	var (
		wanted []int
		want   []seen
	)
	for number := 3; number < len(all); number += 7 {
		wanted, want = append(wanted, number), append(want, all[number])
	}
	for _, engines := range []int{0, 1, 2, 3} {
		opener, hardware := pretend(t, engines, engines<<28)
		video, err := opener.OpenVideo(t.Context(), in)
		require.NoError(t, err)
		t.Cleanup(video.Close)
		var clip seenSink
		_, err = video.ReadEach(t.Context(), wanted, 8, &clip)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, clip, engines)
		assert.LessOrEqual(t, int(hardware.opened.Load()), max(engines, 1), "a whole clip's decoders")
		assert.Equal(t, want, readVideo(t, video, 8, wanted...), engines)
	}
}

func TestPicturesThatTheHardwareWouldGetWrongAreNeverGiven(t *testing.T) {
	readWith := func(name string, wrongFrom int32) (got, want outcome) {
		in := Input{Path: testclip.Awkward(t)[name]}
		opener, hardware := pretend(t, 1, 1<<30)
		hardware.wrongFrom, opener.pool.MinToSplit = wrongFrom, 1000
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

// busy gives the opener spare cores, and makes its engines seem taken and its consumers seem to have waited so long.
func busy(t *testing.T, o *Opener, waited time.Duration) *Opener {
	o.pool.SpareCores = semaphore.NewWeighted(4)
	occupy(t, o, 4*o.pool.Engines)[0].NoteDemand(waited, 0)
	return o
}

const forAges = 1e6 * time.Hour

func TestSpareCoresGiveWhatOneDecoderGives(t *testing.T) {
	helped := 0
	for name, path := range testclip.Awkward(t) {
		t.Run(name, func(t *testing.T) {
			opener, _ := pretend(t, 2, 1<<30)
			opener.pool.MinToSplit = []int{1, 1000}[len(name)%2]
			reader, err := busy(t, opener, forAges).Open(t.Context(), Input{Path: path})
			assert.Equal(t, read(t, Input{Path: path}, Config{}), drain(reader, err))
			if reader.Route().SpareCores {
				helped++
			}
			checkSelections(t, path, 2, opener.read)
			assert.True(t, opener.pool.SpareCores.TryAcquire(4), "the cores were not given back")
		})
	}
	assert.Greater(t, helped, 10)
}

func TestSpareCoresAreLeftAloneWhereTheLoopIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opener, _ := pretend(t, 2, 1<<30)
		busy(t, opener, 0)
		reader, err := opener.Open(t.Context(), Input{Path: testclip.Awkward(t)["closed.mp4"]})
		require.NoError(t, err)
		defer reader.Close()
		for frame := range reader.Frames() {
			frame.Release()
			time.Sleep(10 * time.Millisecond)
		}
		assert.False(t, reader.Route().SpareCores)
	})
}

func TestALongFileGetsNoSpareCoresWhileDecodersOpen(t *testing.T) {
	opener, hardware := pretend(t, 2, 1<<30)
	clips := testclip.Awkward(t)
	reader, err := busy(t, opener, forAges).Open(t.Context(), Input{Path: clips["closed.mp4"]})
	require.NoError(t, err)
	defer reader.Close()
	isOpening, mayOpen, other := make(chan bool, 10), make(chan bool), make(chan outcome)
	for frame := range reader.Frames() {
		switch frame.Release(); frame.Number {
		case 0:
			hardware.onOpening = func() {
				isOpening <- true
				<-mayOpen
			}
			cores := opener.pool.SpareCores
			require.True(t, cores.TryAcquire(4), "the other input is not to have them")
			go func() { other <- drain(opener.Open(t.Context(), Input{Path: clips["mpeg2.mpg"]})) }()
			<-isOpening
			cores.Release(4)
		case 150:
			assert.False(t, reader.Route().SpareCores)
			close(mayOpen)
			require.NoError(t, (<-other).err)
		}
	}
	assert.True(t, reader.Route().SpareCores)
}

func TestSeveralDecodersOnRealClips(t *testing.T) {
	opener, _ := pretend(t, 2, 1<<28)
	for _, path := range testclip.Corpus(t) {
		if strings.Contains(path, "av1") { // FFmpeg's own decoder for it needs real hardware
			continue
		}
		config := Config{Selection: Selection{Limit: 400}}
		assert.Equal(t, read(t, Input{Path: path}, config), opener.read(t, Input{Path: path}, config), path)
	}
}

func TestSeveralDecodersGiveWhatCameBeforeAReadFailed(t *testing.T) {
	opener, _ := pretend(t, 3, 1<<28)
	whole := bytesOf(t, testclip.Awkward(t)["open.mkv"])
	for tenths := 3; tenths < 10; tenths += 2 {
		failing := func() Input {
			start := bytes.NewReader(whole[:len(whole)*tenths/10])
			return Input{Reader: io.MultiReader(start, iotest.ErrReader(io.ErrClosedPipe))}
		}
		want, got := read(t, failing(), Config{}), opener.read(t, failing(), Config{})
		require.ErrorIs(t, got.err, io.ErrClosedPipe)
		require.Equal(t, want.frames, got.frames)
	}
}

func TestOnlyDecodersThatRepayTheirCostAreOpened(t *testing.T) {
	opener, hardware := pretend(t, 3, 1<<28)
	in := Input{Path: testclip.Awkward(t)["closed.mp4"]}
	opener.pool.MinToSplit = 200
	others := occupy(t, opener, 10)
	reader, err := opener.Open(t.Context(), in)
	require.NoError(t, err)
	for frame := range reader.Frames() {
		if frame.Number == 150 { // the other readers end
			for _, session := range others {
				session.Close()
			}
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

func TestAFileIsSplitFromItsFirstGOPUnlessOthersAreComing(t *testing.T) {
	for _, othersAreComing := range []bool{false, true} {
		opener, hardware := pretend(t, 3, 1<<28)
		if othersAreComing {
			opener.pool.Expect()
		}
		reader, err := opener.Open(t.Context(), Input{Path: testclip.Awkward(t)["closed.mp4"]})
		require.NoError(t, err)
		for frame := range reader.Frames() {
			if frame.Number == 0 || frame.Number == 299 {
				assert.Equal(t, !othersAreComing || frame.Number > 0, hardware.alive.Load() > 1, "frame %d", frame.Number)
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

func TestAFilesFirstDecoderBecomesOneOfTheSeveral(t *testing.T) {
	opener, hardware := pretend(t, 2, 1<<28)
	require.NoError(t, opener.read(t, Input{Path: testclip.Awkward(t)["closed.mp4"]}, Config{}).err)
	assert.LessOrEqual(t, hardware.opened.Load(), int32(3))
	assert.Equal(t, hardware.opened.Load(), hardware.alive.Load())
}

func TestIdleDecodersOutlastTheirOpenerAndThenExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := Input{Path: testclip.Awkward(t)["closed.mp4"]}
		first, hardware := pretend(t, 1, 0)
		second, unused := pretend(t, 1, 0)
		cache := decode.NewCache(time.Second)
		defer cache.Close()
		first.pool.Hardware.Cache, second.pool.Hardware.Cache = cache, cache
		want := first.read(t, in, Config{})
		first.Close()
		assert.Equal(t, want, second.read(t, in, Config{}))
		assert.Equal(t, []int32{1, 0}, []int32{hardware.opened.Load(), unused.opened.Load()})
		time.Sleep(2 * time.Second)
		assert.Zero(t, hardware.alive.Load())
	})
}

func TestSeveralDecodersStopWhenTheLoopDoes(t *testing.T) {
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
	bt709 := testclip.Make(t, "bt709.ts", "-i {} -c copy", clips["bt709.mp4"])
	clips["retagged.ts"] = testclip.Edit(t, "retagged.ts", nil, clips["plain.ts"], bt709)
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
		in := Input{Path: clips[names[random.IntN(len(names))]]}
		// A reading stops early, or ends after several GOPs, or less often runs to the end of its file.
		config := Config{Selection: []Selection{{Limit: 7}, {Limit: 7}, {End: 1500 * time.Millisecond}}[random.IntN(3)]}
		if random.IntN(8) == 0 {
			config.Selection = Selection{}
		}
		opener.config = config
		require.Equal(t, describe(open(t, in, config)), describe(opener.Open(t.Context(), in)), in.Path)
	}
	assert.Less(t, hardware.opened.Load(), int32(100))
}

func TestPicturesThatNoneRefersToAreNotDecoded(t *testing.T) {
	for _, name := range []string{"closed.mp4", "hevc.mp4", "open.mkv"} {
		opener, hardware := pretend(t, 0, 0)
		config := Config{Selection: Selection{Frames: []int{10}}}
		require.NoError(t, opener.read(t, Input{Path: testclip.Awkward(t)[name]}, config).err)
		assert.Less(t, hardware.checked.Load(), int32(9), name)
	}
}

func TestAReadDecodesOnlyItsOwnGOP(t *testing.T) {
	const shortGOPs = "-f lavfi -i testsrc2=s=96x64:r=25:d=20 -c:v libx264 -preset veryfast -g 2"
	clips := []string{
		testclip.Make(t, "gop2.mp4", shortGOPs),
		testclip.Make(t, "gop2.webm", "-f lavfi -i testsrc2=s=96x64:r=25:d=20 -c:v libvpx -g 2"),
	}
	for _, name := range []string{"gop2.mkv", "gop2.ts", "gop2.avi", "gop2.flv", "gop2.h264"} {
		clips = append(clips, testclip.Make(t, name, "-i {} -c copy", clips[0]))
	}
	for _, path := range clips {
		opener, hardware := pretend(t, 0, 0)
		forgetIndexes()
		for _, state := range []string{"unseen", "seen", "indexed"} {
			hardware.checked.Store(0)
			got := opener.read(t, Input{Path: path}, Config{Selection: Selection{Frames: []int{451}}})
			assert.Equal(t, []int{451}, numbers(got.frames), "%s %s", state, path)
			assert.LessOrEqual(t, hardware.checked.Load(), int32(2), "%s %s", state, path)
		}
	}
}

func TestReadsInOrderGoOnFromWhereTheDecoderIs(t *testing.T) {
	opener, hardware := pretend(t, 0, 0)
	video, err := opener.OpenVideo(t.Context(), Input{Path: testclip.Awkward(t)["open.mkv"]})
	require.NoError(t, err)
	defer video.Close()
	for number := range video.Len() {
		readVideo(t, video, 0, number)
	}
	assert.LessOrEqual(t, int(hardware.checked.Load()), video.Len()+2)
}
