package demux

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
)

// maxPictureBytes exceeds the uncompressed size of the largest picture that is allowed.
const maxPictureBytes = math.MaxInt32 - 1<<20

// readSequence makes a packet of the next file of an image sequence.
func (d *Demuxer) readSequence() (*astiav.Packet, error) {
	if d.ctx.Err() != nil {
		return nil, context.Cause(d.ctx)
	}
	if d.packets >= len(d.input.sequence) {
		return nil, io.EOF
	}
	path := d.input.sequence[d.packets]
	info, err := os.Stat(path) // ReadFile reports any failure
	if err == nil && (!info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxPictureBytes) {
		return nil, fmt.Errorf("%s is empty, too large or not a file", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	packet := astiav.AllocPacket()
	if err := packet.FromData(data); err != nil {
		packet.Free()
		return nil, err
	}
	packet.SetPts(int64(d.packets))
	packet.SetDts(int64(d.packets))
	return packet, nil
}

// checkImage takes over a packet that holds a whole picture file, and returns it if it is a frame. For an embedded
// picture, such as a thumbnail, it frees the packet and returns nil.
func (d *Demuxer) checkImage(packet *astiav.Packet) (*astiav.Packet, error) {
	packet.SetFlags(packet.Flags().Add(astiav.PacketFlagKey))
	data := ffmpeg.PacketBytes(packet)
	if err := bitstream.CheckStill(d.Stream.Codec, data); err != nil {
		packet.Free()
		return nil, err
	}
	if d.Stream.Codec != "mjpeg" {
		return packet, nil
	}
	// FFmpeg's parser splits a file's embedded pictures into packets of their own. image2 and readSequence keep the file
	// whole.
	isParsed := d.formatName() != "image2" && d.input.sequence == nil
	if isParsed && d.embedded > 0 {
		d.embedded--
		packet.Free()
		return nil, nil
	}
	jpeg := bitstream.ReadJPEG(data)
	d.embedded = jpeg.Embedded
	if jpeg.IsCut {
		d.noteDamage("a JPEG picture ends early")
	}
	return packet, nil
}
