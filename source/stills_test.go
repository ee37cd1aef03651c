package source

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
)

const onePicture = "-f lavfi -i testsrc2=s=128x96 -frames:v 1"

// tiffOf chains image file directories, each with one LONG tag.
func tiffOf(tag uint16, values ...uint32) []byte {
	order := binary.LittleEndian
	data := []byte("II*\x00")
	for _, value := range values {
		data = order.AppendUint32(data, uint32(len(data)+4))
		data = order.AppendUint16(order.AppendUint16(order.AppendUint16(data, 1), tag), 4)
		data = order.AppendUint32(order.AppendUint32(data, 1), value)
	}
	return order.AppendUint32(data, 0)
}

func TestAJPEGsEmbeddedPictureIsNoFrame(t *testing.T) {
	const numberOfImages = 0xB001
	photo := bytesOf(t, testclip.Make(t, "photo.jpg", onePicture))
	directory := append([]byte("MPF\x00"), tiffOf(numberOfImages, 2)...)
	data := slices.Concat(photo[:2], []byte{0xFF, 0xE2, 0, byte(len(directory) + 2)}, directory, photo[2:],
		bytesOf(t, testclip.Make(t, "gain.jpg", onePicture+" -s 32x24")))
	for _, name := range []string{"/a.jpg", "/a.jfif", "/a"} {
		assert.Len(t, readAll(t, write(t, t.TempDir()+name, string(data)), Selection{}), 1, name)
	}
	twoPhotos := Input{Reader: bytes.NewReader(slices.Concat(photo, photo))}
	assert.Len(t, read(t, twoPhotos, Config{}).frames, 2, "two photos are two frames")
}

func TestHalfAJPEGIsDamaged(t *testing.T) {
	whole := testclip.Make(t, "photo.jpg", onePicture)
	half := testclip.Edit(t, "half.jpg", func(b []byte) []byte { return b[:len(b)/2] }, whole)
	require.ErrorIs(t, read(t, Input{Path: half}, Config{}).damage, ErrDamaged)
}

func TestPicturesThatFFmpegWouldMisreadAreRefused(t *testing.T) {
	const width, compression = 256, 259
	for name, c := range map[string]struct {
		data      []byte
		complaint string
	}{
		"pages.tif": {tiffOf(width, 8, 8, 8), "3 pages"},
		"jpeg.tif":  {tiffOf(compression, 7), "JPEG compression"},
		"moving.webp": {
			bytesOf(t, testclip.Make(t, "moving.webp", "-f lavfi -i testsrc2=s=64x64:d=0.2 -c:v libwebp_anim")),
			"animated WebP",
		},
	} {
		path := write(t, t.TempDir()+"/"+name, string(c.data))
		require.ErrorContains(t, read(t, Input{Path: path}, Config{}).err, c.complaint)
	}
}

func TestAnAnimatedAVIFGivesItsColourFramesAndNotItsPosterOrAlpha(t *testing.T) {
	const recipe = "-f lavfi -i testsrc2=s=64x64:r=10:d=1 -f lavfi -i color=s=64x64:r=10:d=1,format=gray " +
		"-map 0 -map 1 -c:v libaom-av1 -cpu-used 8"
	reader, err := open(t, Input{Path: testclip.Make(t, "moving.avif", recipe)}, Config{})
	require.NoError(t, err)
	got := checksums(drain(reader, nil).frames)
	assert.Len(t, slices.Compact(got), 10)
}
