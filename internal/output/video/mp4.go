package video

import (
	"encoding/binary"
	"image"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
)

// mp4 is a destination.
type mp4 struct{ *atomicfile.File }

func beginMP4(output *atomicfile.File) (*File, error) {
	return &File{output: mp4{output}, lastFrame: -1}, nil
}

// isFragmented reports whether the file must be playable at any moment, as streams and recordings must.
func (m mp4) isFragmented() bool { return m.IsStream || m.Origin() != atomicfile.FromFiles }

func (m mp4) openEncoder(size image.Point, rate float64, _ bool) (*ffmpeg.Encoder, error) {
	// FFmpeg opens the file again, by name.
	path := m.Path
	if !m.IsStream {
		path = atomicfile.PartialName(path)
	}
	return ffmpeg.NewEncoder(path, size, rate, m.isFragmented())
}

func (m mp4) end(ending atomicfile.Ending, encodeErr error) error {
	_, err := m.End(ending, func() (valid bool, err error) {
		if encodeErr == nil {
			return true, nil
		}
		return m.isFragmented() && m.truncateToWholeFragments(), encodeErr
	})
	return err
}

// truncateToWholeFragments cuts the file after its last complete mdat box, and reports whether any fragment is left.
func (m mp4) truncateToWholeFragments() bool {
	handle := m.Handle
	size := atomicfile.SizeOf(handle)
	var (
		// header is a box's length and type (ISO/IEC 14496-12, 4.2).
		header          [8]byte
		offset, mdatEnd int64
	)
	for {
		if _, err := handle.ReadAt(header[:], offset); err != nil {
			break
		}
		length := int64(binary.BigEndian.Uint32(header[:4]))
		offset += length
		if length < int64(len(header)) || offset > size {
			break
		}
		if string(header[4:]) == "mdat" {
			mdatEnd = offset
		}
	}
	return mdatEnd > 0 && handle.Truncate(mdatEnd) == nil
}
