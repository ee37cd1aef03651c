package decode

import (
	"bytes"
	"errors"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/source/internal/bitstream"
)

var errDriver = errors.New("the driver has failed")

// standIn has libnvcuvid's calls and limits. It decodes nothing, and shows pictures in decoding order.
type standIn struct {
	mu sync.Mutex
	// formats gives the sequence that a packet begins, by its last bytes.
	formats map[string]cu.VideoFormat
	// maxAlive, if not 0, is how many decoders its memory holds.
	maxAlive                                   int
	alive, created, reconfigured, decoded, out int
	failsReconfigure, failsCopy                bool
	// isDamaged is asked for each picture that is copied out, with how many its decoder has given before.
	isDamaged func(returned int) bool
}

func tailOf(packet []byte) string { return string(packet[max(len(packet)-16, 0):]) }

func (s *standIn) VideoCaps(kind cu.VideoKind) (cu.VideoCaps, error) {
	isSupported := kind.Chroma == cu.Chroma420 && (kind.Depth == 8 || kind.Codec != cu.H264)
	return cu.VideoCaps{
		IsSupported: isSupported, Engines: 1,
		MinWidth: 48, MinHeight: 16, MaxWidth: 4096, MaxHeight: 4096, MaxMacroblocks: 1 << 16,
	}, nil
}

func (s *standIn) Read(to []byte, _ uintptr) error {
	clear(to)
	return nil
}

func (s *standIn) NewParser(codec cu.VideoCodec, delay int, listener cu.VideoListener) (VideoParser, error) {
	name := map[cu.VideoCodec]string{cu.H264: "h264", cu.HEVC: "hevc", cu.VP9: "vp9"}[codec]
	return &standInParser{
		standIn: s, codec: codec, syntax: bitstream.NewParser(name, false, nil), delay: delay, listener: listener,
	}, nil
}

func (s *standIn) NewDecoder(_ cu.VideoKind, size, limit cu.VideoSize) (VideoDecoder, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !limit.Holds(size) || s.maxAlive > 0 && s.alive == s.maxAlive {
		return nil, errDriver
	}
	s.alive, s.created = s.alive+1, s.created+1
	return &standInDecoder{standIn: s, size: size, limit: limit}, nil
}

type standInParser struct {
	*standIn
	codec    cu.VideoCodec
	syntax   bitstream.Parser
	delay    int
	listener cu.VideoListener

	format         cu.VideoFormat
	surfaces, slot int
	waiting        []int32
}

func (p *standInParser) Parse(data []byte) error {
	if p.codec != cu.VP9 && !bytes.HasPrefix(bytes.TrimLeft(data, "\x00"), []byte{1}) {
		return errors.New("there is no start code")
	}
	au := p.syntax.Parse(data, false)
	if p.codec != cu.VP9 && !au.HasOrder {
		return errors.New("the parameter sets are missing")
	}
	if format, isKnown := p.formats[tailOf(data)]; isKnown && format != p.format {
		p.display(0)
		format.Codec = p.codec
		if p.surfaces = p.listener.OnSequence(&format); p.surfaces == 0 {
			return errDriver
		}
		p.format = p.formats[tailOf(data)]
	}
	if au.SecondField {
		p.listener.OnDecode(&cu.PictureParams{Slot: int32(p.slot), IsSecondField: 1})
		return nil
	}
	p.slot = (p.slot + 1) % p.surfaces
	p.listener.OnDecode(&cu.PictureParams{Slot: int32(p.slot)})
	p.waiting = append(p.waiting, int32(p.slot))
	p.display(p.delay)
	return nil
}

func (p *standInParser) display(keep int) {
	for ; len(p.waiting) > keep; p.waiting = p.waiting[1:] {
		p.listener.OnDisplay(&cu.DisplayInfo{Slot: p.waiting[0], IsProgressive: 1})
	}
}

func (p *standInParser) End() error {
	p.display(0)
	return nil
}

func (p *standInParser) Close() {}

type standInDecoder struct {
	*standIn
	size, limit cu.VideoSize
	returned    int
}

func (d *standInDecoder) Reconfigure(size cu.VideoSize) error {
	if d.failsReconfigure || !d.limit.Holds(size) {
		return errDriver
	}
	d.size = size
	d.reconfigured++
	return nil
}

func (d *standInDecoder) Decode(params *cu.PictureParams) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if int(params.Slot) >= d.limit.Surfaces {
		return errDriver
	}
	d.decoded++
	return nil
}

func (d *standInDecoder) CopyOut(_ int, _ uintptr, pitch, rowBytes, rows int) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failsCopy || pitch < rowBytes || rows != (d.size.Height+1)/2*3 {
		return false, errDriver
	}
	d.out, d.returned = d.out+1, d.returned+1
	return d.isDamaged != nil && d.isDamaged(d.returned-1), nil
}

func (d *standInDecoder) Close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.alive--
}
