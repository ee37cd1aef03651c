package index

import (
	"fmt"
	"runtime"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// NewParser returns a parser for a demuxer's stream. For a stream that can be indexed only by decoding it, NewParser
// returns nil and the reason. It may peek at the demuxer's first packet.
func NewParser(d *demux.Demuxer) (bitstream.Parser, string) {
	s := d.Stream
	if s.Codec == "mpeg4" {
		first, err := d.Peek()
		isFirstPacked := err == nil && bitstream.IsPacked(ffmpeg.PacketBytes(first))
		if isFirstPacked || bitstream.IsPacked(s.Parameters.ExtraData()) {
			return nil, "its B-frames are packed, so its packets do not match its frames"
		}
	}
	if parser := parserFor(s); parser != nil {
		return parser, ""
	}
	return nil, fmt.Sprintf("the packets of %s cannot be matched to its frames", s.Codec)
}

func parserFor(s *demux.Stream) bitstream.Parser {
	defer runtime.KeepAlive(s)
	return bitstream.NewParser(s.Codec, s.IntraOnly || s.Container == "sequence", s.Parameters.ExtraData())
}
