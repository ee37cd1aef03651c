package raw

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// ErrSize is returned for bytes that are not a whole number of frames.
var ErrSize = errors.New("not a whole number of frames")

// Reader yields frames in order. Only one goroutine may use a Reader, but its frames may go to any goroutine.
type Reader struct {
	config  Config
	surface interop.Surface
	size    int
	from    io.Reader
	// seeker is nil for a pipe, and count is then −1.
	seeker      io.Seeker
	count, next int
	buffers     sync.Pool
}

// NewReader reads from r's current position. If r can seek, a wrong size is reported at once. Otherwise it is reported
// at the end.
func NewReader(r io.Reader, config Config) (*Reader, error) {
	surface, size, err := config.layOut()
	if err != nil {
		return nil, err
	}
	reader := &Reader{config: config, surface: surface, size: size, from: r, count: -1}
	seeker, ok := r.(io.Seeker)
	if !ok {
		return reader, nil
	}
	start, err := seeker.Seek(0, io.SeekCurrent)
	if err != nil {
		return reader, nil //nolint:nilerr // a pipe is a file that cannot seek
	}
	end, err := seeker.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	total := int(end - start)
	if total%size != 0 {
		return nil, reader.sizeError(total)
	}
	reader.seeker = seeker
	reader.count = total / size
	_, err = seeker.Seek(start, io.SeekStart)
	return reader, err
}

func (r *Reader) sizeError(bytes int) error {
	return fmt.Errorf("%d bytes are %w: one of %s at %dx%d has %d bytes, which leaves %d over",
		bytes, ErrSize, r.config.Format, r.config.Width, r.config.Height, r.size, bytes%r.size)
}

// Len is the number of frames in all, or −1 for a pipe.
func (r *Reader) Len() int { return r.count }

// Read returns the next frame, which the caller must release, or io.EOF.
func (r *Reader) Read() (*interop.Frame, error) {
	buffer, _ := r.buffers.Get().(*[]byte)
	if buffer == nil {
		// The extra bytes let kernels read the last row in whole words.
		buffer = new(make([]byte, r.size+compute.Alignment))
	}
	frame := &interop.Frame{Surface: r.surface, OnRelease: func() { r.buffers.Put(buffer) }}
	frame.Stamp = interop.Stamp{Number: r.next, Time: r.config.Time(r.next), Keyframe: true}
	n, err := io.ReadFull(r.from, (*buffer)[:r.size])
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = r.sizeError(r.next*r.size + n)
	}
	if err != nil {
		return nil, err
	}
	for i := range planes.Layout(frame.Format).Planes() {
		frame.Planes[i].Memory = interop.HostMemory(*buffer)
	}
	r.next++
	return frame, nil
}

// Skip passes over the next frame. If the input can seek, the frame is not read.
func (r *Reader) Skip() error {
	if r.seeker == nil {
		frame, err := r.Read()
		if err == nil {
			frame.Release()
		}
		return err
	}
	if r.next >= r.count {
		return io.EOF
	}
	r.next++
	_, err := r.seeker.Seek(int64(r.size), io.SeekCurrent)
	return err
}
