package ffmpeg

import (
	"cmp"
	"encoding/binary"
	"io"

	"github.com/asticode/go-astiav"
)

// MuxerConfig describes an output with one stream.
type MuxerConfig struct {
	// Format is the muxer's name. Options that the muxer does not know are ignored.
	Format, URL string
	Options     map[string]string
	// To, if not nil, gets the bytes in place of the URL.
	To io.Writer
	// Parameters are copied. TimeBase is that of the packets that Write is given.
	Parameters *astiav.CodecParameters
	TimeBase   astiav.Rational
	// Interrupter, if not nil, can end a call that waits for the network.
	Interrupter *astiav.IOInterrupter
}

// Muxer writes one stream's packets.
type Muxer struct {
	format *astiav.FormatContext
	// file is set if the muxer writes to a URL that it does not open itself, and custom if it writes to an io.Writer.
	file, custom *astiav.IOContext
	stream       *astiav.Stream
	timeBase     astiav.Rational
}

// CodecTag returns the tag that has four characters.
func CodecTag(characters string) astiav.CodecTag {
	return astiav.CodecTag(binary.LittleEndian.Uint32([]byte(characters)))
}

// OpenMuxer opens an output, and writes its header. The caller must close the muxer.
func OpenMuxer(config MuxerConfig) (*Muxer, error) {
	CaptureLog()
	format, err := astiav.AllocOutputFormatContext(nil, config.Format, config.URL)
	if err != nil {
		return nil, err
	}
	m := &Muxer{format: format, timeBase: config.TimeBase}
	if err := m.open(config); err != nil {
		_ = m.free() // err is the failure that matters
		return nil, err
	}
	return m, nil
}

func (m *Muxer) open(config MuxerConfig) (err error) {
	if config.Interrupter != nil {
		m.format.SetIOInterrupter(config.Interrupter)
	}
	if config.To != nil {
		const bufferSize = 32 << 10
		if m.custom, err = astiav.AllocIOContext(bufferSize, true, nil, nil, config.To.Write); err != nil {
			return err
		}
		m.format.SetPb(m.custom)
	} else if !m.format.OutputFormat().Flags().Has(astiav.IOFormatFlagNofile) {
		flags := astiav.NewIOContextFlags(astiav.IOContextFlagWrite)
		if m.file, err = astiav.OpenIOContext(config.URL, flags, nil, nil); err != nil {
			return err
		}
		m.format.SetPb(m.file)
	}
	m.stream = m.format.NewStream(nil)
	m.stream.SetTimeBase(config.TimeBase)
	m.stream.SetSampleAspectRatio(config.Parameters.SampleAspectRatio())
	if err := config.Parameters.Copy(m.stream.CodecParameters()); err != nil {
		return err
	}
	options := Options(config.Options)
	defer options.Free()
	return m.format.WriteHeader(options)
}

// Write writes a packet, whose timestamps it changes. The caller still owns the packet.
func (m *Muxer) Write(packet *astiav.Packet) error {
	packet.RescaleTs(m.timeBase, m.stream.TimeBase())
	return m.format.WriteFrame(packet)
}

// Close finishes the output.
func (m *Muxer) Close() error {
	trailerErr := m.format.WriteTrailer()
	return cmp.Or(trailerErr, m.free())
}

func (m *Muxer) free() (err error) {
	if m.file != nil {
		err = m.file.Close()
	}
	m.format.Free()
	if m.custom != nil {
		m.custom.Free()
	}
	return err
}
