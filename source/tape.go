package source

import (
	"context"
	"errors"
	"io"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// So much is read in about the time that FFmpeg takes to probe a file again, for which it decodes a picture.
const mostTapedBytes, mostTapedPackets = 16 << 20, 1000

// tape keeps a small file's packets from the pass that counts them, for the pass that decodes. A demuxer that has one
// never seeks.
type tape struct {
	packets []*astiav.Packet
	bytes   int
	// ended is set if the file's end follows the packets.
	ended, playing bool
}

// startTape does so if the file suits it. Nothing may have been read yet.
func (d *demuxer) startTape() {
	isFile := d.location.Remote == nil
	if isFile && ffmpeg.Size(d.format) <= mostTapedBytes && d.info.Frames <= mostTapedPackets {
		d.tape = new(tape)
	}
}

// rewind reports whether the demuxer is at its start again.
func (d *demuxer) rewind() bool {
	if d.tape == nil || d.failure != nil {
		return false
	}
	d.tape.playing, d.progress = true, progress{}
	return true
}

func (d *demuxer) tapedPacket() (*astiav.Packet, error) {
	t := d.tape
	switch {
	case d.ctx.Err() != nil:
		return nil, context.Cause(d.ctx)
	case t.playing && len(t.packets) > 0:
		packet := t.packets[0]
		t.packets = t.packets[1:]
		d.passed(packet)
		return packet, nil
	case t.ended:
		return nil, io.EOF
	}
	packet, err := d.nextPacket()
	if t.ended = errors.Is(err, io.EOF); err != nil || t.playing {
		return packet, err
	}
	t.packets, t.bytes = append(t.packets, packet.Clone()), t.bytes+packet.Size()
	if t.bytes > mostTapedBytes || len(t.packets) > mostTapedPackets { // headers need not say, and a playlist's size does not
		d.dropTape()
	}
	return packet, nil
}

func (d *demuxer) dropTape() {
	if d.tape != nil {
		freePackets(d.tape.packets)
		d.tape = nil
	}
}
