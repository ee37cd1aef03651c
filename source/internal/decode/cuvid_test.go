package decode

import (
	"errors"
	"image"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/asticode/go-astiav"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// rig is hardware whose driver is a stand-in.
type rig struct {
	*Hardware
	*standIn
	t *testing.T
}

func newRig(t *testing.T) rig {
	device, cache := (*compute.Device)(devicetest.Open(t, "go")), NewCache(time.Hour)
	device.DecoderCache(cache)
	driver := &standIn{formats: map[string]cu.VideoFormat{}}
	t.Cleanup(func() {
		cache.Close()
		assert.Zero(t, driver.alive, "decoders")
		assert.Zero(t, device.BuffersInUse(), "buffers")
		assert.False(t, cache.IsOpening())
	})
	return rig{&Hardware{Name: "nvdec", Direct: NewCUVID(driver, device, device, cache, 1<<40), Cache: cache}, driver, t}
}

type clip struct {
	stream  *demux.Stream
	packets []*astiav.Packet
}

// load also tells the stand-in what the clip's keyframes begin.
func (r rig) load(path string) (c clip) {
	in, err := demux.Locate(r.t.Context(), path, demux.Options{})
	require.NoError(r.t, err)
	defer in.Close()
	d, err := in.Open(r.t.Context(), time.Minute)
	require.NoError(r.t, err)
	defer d.Close()
	p := d.Stream.Parameters
	format := cu.VideoFormat{
		CodedWidth: uint32(p.Width()), CodedHeight: uint32(p.Height()),
		Chroma: cu.Chroma420, MinSurfaces: 4, IsProgressive: true,
	}
	if d.Stream.Codec != "vp9" {
		format.CodedWidth, format.CodedHeight = (format.CodedWidth+15)&^15, (format.CodedHeight+15)&^15
	}
	format.LumaDepthMinus8 = uint8(ffmpeg.DescribeFormat(p.PixelFormat()).Components[0][4] - 8)
	format.ChromaDepthMinus8 = format.LumaDepthMinus8
	for packet, err := d.Read(); err == nil; packet, err = d.Read() {
		r.t.Cleanup(packet.Free)
		packet.SetPts(int64(len(c.packets)))
		if c.packets = append(c.packets, packet); packet.Flags().Has(astiav.PacketFlagKey) {
			r.formats[tailOf(ffmpeg.PacketBytes(packet))] = format
		}
	}
	c.stream = d.Stream
	return c
}

func (r rig) make(name, flags string) clip {
	return r.load(testclip.Make(r.t, name, "-f lavfi -i testsrc2=s=192x144:r=25:d=0.8 -g 10 -bf 0 "+flags))
}

// shown is what tests compare of a picture.
type shown struct {
	pts              int64
	crop             image.Rectangle
	matrix, transfer string
	colorRange       astiav.ColorRange
	isKey, isTurned  bool
}

type played struct {
	pictures []shown
	// fallbacks counts the pictures from software, and reason is why the last was.
	fallbacks, damaged int
	reason             string
	err                error
}

// play wants every nth picture, and closes the decoder.
func play(decoder Decoder, packets []*astiav.Packet, every int) (p played) {
	defer decoder.Close()
	for sent := 0; ; {
		picture, err := decoder.Receive()
		switch {
		case err == nil:
			p.take(picture)
		case errors.Is(err, ErrNeedsPacket) && sent < len(packets):
			err = decoder.Send(packets[sent], sent%every == 0)
			sent++
		case errors.Is(err, ErrNeedsPacket):
			err = decoder.Drain()
		case errors.Is(err, io.EOF):
			return p
		}
		if p.err = err; err != nil {
			return p
		}
	}
}

func (p *played) take(picture *Picture) {
	defer picture.Release()
	p.pictures = append(p.pictures, shown{
		picture.PTS, picture.Crop, picture.Matrix, picture.Transfer, picture.Range, picture.Key, picture.DisplayMatrix != nil,
	})
	if p.reason = picture.Fallback; !picture.OnDevice {
		p.fallbacks++
	}
	if picture.Damaged {
		p.damaged++
	}
}

func (r rig) play(c clip, every int) played {
	decoder, _, err := r.Open(c.stream, Options{})
	require.NoError(r.t, err)
	return play(decoder, c.packets, every)
}

func inSoftware(c clip) []shown { return play(Software(c.stream, 1, nil), c.packets, 1).pictures }

func TestOneDecoderServesEverySizeAndKeepsNothingOfTheLastFile(t *testing.T) {
	r := newRig(t)
	plain := testclip.Make(t, "plain.mp4", "-f lavfi -i testsrc2=s=200x90:d=0.8 -bf 0 "+testclip.X264)
	clips := []clip{
		r.make("tagged.mp4", testclip.X264+" -vf setparams=colorspace=bt2020nc:color_trc=smpte2084:range=pc"), r.load(plain),
		r.load(testclip.Make(t, "turned.mp4", "-display_rotation 90 -i {} -c copy", plain)),
		r.make("tall.ts", testclip.X264+" -s 90x160"),
		r.load(testclip.FieldCoded(t, 24, 12, 0)),
	}
	for _, c := range slices.Repeat(clips, 2) {
		assert.Equal(t, played{pictures: inSoftware(c)}, r.play(c, 1))
	}
	assert.Equal(t, []int{1, 7}, []int{r.created, r.reconfigured})
}

func TestEachCodecDepthAndSizeClassHasItsOwnDecoder(t *testing.T) {
	r := newRig(t)
	const hevc = testclip.X265 + " -x265-params log-level=error:bframes=0"
	clips := []clip{
		r.make("a.mp4", testclip.X264), r.make("wide.mp4", testclip.X264+" -s 2000x64"), r.make("b.mp4", hevc),
		r.make("deep.mp4", hevc+" -pix_fmt yuv420p10le"), r.make("odd.webm", testclip.VP9+" -s 191x143"),
	}
	for _, c := range slices.Repeat(clips, 2) {
		assert.Equal(t, played{pictures: inSoftware(c)}, r.play(c, 1))
	}
	assert.Equal(t, 5, r.created)
}

func TestOnlyWantedPicturesAreCopiedOut(t *testing.T) {
	r := newRig(t)
	assert.Len(t, r.play(r.make("a.mp4", testclip.X264), 7).pictures, 3)
	assert.Equal(t, []int{20, 3}, []int{r.decoded, r.out})
}

func TestALivePictureDoesNotWaitForTheNext(t *testing.T) {
	r := newRig(t)
	c := r.make("a.mp4", testclip.X264)
	decoder, _, err := r.Open(c.stream, Options{IsLive: true})
	require.NoError(t, err)
	defer decoder.Close()
	for _, packet := range c.packets {
		require.NoError(t, decoder.Send(packet, true))
		picture, err := decoder.Receive()
		require.NoError(t, err)
		assert.Equal(t, packet.Pts(), picture.PTS)
		picture.Release()
	}
}

func TestARefusedSequenceGoesOnInSoftware(t *testing.T) {
	r := newRig(t)
	usual, deep := r.make("a.ts", testclip.X264), r.make("deep.ts", testclip.X264+" -pix_fmt yuv420p10le")
	got := r.play(deep, 1)
	const reason = "it does not take this h264 stream (High 10, yuv420p10le)"
	assert.Equal(t, played{pictures: inSoftware(deep), fallbacks: 20, reason: reason}, got)
	assert.Contains(t, r.play(r.make("tiny.mp4", testclip.X264+" -s 32x32"), 1).reason, "from 48x16")

	joined := clip{usual.stream, slices.Concat(usual.packets, deep.packets)}
	got = r.play(joined, 1)
	assert.Equal(t, []any{inSoftware(joined), 20, nil}, []any{got.pictures, got.fallbacks, got.err})

	r.IsRequired = true
	assert.ErrorContains(t, r.play(deep, 1).err, "decoder nvdec: it does not take")
}

func TestIdleDecodersAreGivenUpWhenMemoryRunsShort(t *testing.T) {
	r := newRig(t)
	r.maxAlive = 1
	h264, vp9 := r.make("a.mp4", testclip.X264), r.make("a.webm", testclip.VP9)
	assert.Zero(t, r.play(h264, 1).fallbacks)
	assert.Zero(t, r.play(vp9, 1).fallbacks)

	holder, isWarm, err := r.Open(vp9.stream, Options{})
	require.NoError(t, err)
	require.True(t, isWarm)
	defer holder.Close()
	assert.Equal(t, played{pictures: inSoftware(h264), fallbacks: 20, reason: errDriver.Error()}, r.play(h264, 1))
}

func TestADecoderThatHasFailedIsNotKept(t *testing.T) {
	r := newRig(t)
	first, second := r.make("a.mp4", testclip.X264), r.make("tall.ts", testclip.X264+" -s 90x160")
	r.play(first, 1)
	r.failsReconfigure = true
	assert.Equal(t, played{pictures: inSoftware(second), fallbacks: 20, reason: errDriver.Error()}, r.play(second, 1))
	assert.Zero(t, r.alive)

	r.failsCopy = true
	require.ErrorIs(t, r.play(first, 1).err, errDriver)
	assert.Zero(t, r.alive)
}

func TestDamageIsReportedAndAFirstPictureIsNotPatchedFromTheLastFile(t *testing.T) {
	r := newRig(t)
	c := r.make("a.mp4", testclip.X264)
	r.isDamaged = func(returned int) bool { return returned == 5 || returned == 20 }
	assert.Equal(t, played{pictures: inSoftware(c), damaged: 1}, r.play(c, 1))
	assert.Equal(t, 1, r.created)
	assert.Equal(t, played{pictures: inSoftware(c), damaged: 1}, r.play(c, 1))
	assert.Equal(t, 2, r.created)
}

func TestADecoderThatSavesMemoryIsSmallUntilFilesDiffer(t *testing.T) {
	r := newRig(t)
	wide, tall := r.make("wide.mp4", testclip.X264), r.make("tall.mp4", "-s 144x192 "+testclip.X264)
	var limits []cu.VideoSize
	for _, c := range []clip{wide, wide, tall, wide} {
		decoder, _, err := r.Open(c.stream, Options{SavesMemory: true})
		require.NoError(t, err)
		require.Len(t, play(decoder, c.packets, 1).pictures, len(c.packets))
		limits = append(limits, r.Cache.idle[len(r.Cache.idle)-1].cacheable.(*instance).limit)
	}
	small := cu.VideoSize{Width: 192, Height: 144, Surfaces: 12}
	assert.Equal(t, []cu.VideoSize{small, small, commonSize, commonSize}, limits)
	assert.Equal(t, 2, r.created)
}
