package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// ErrClosed is returned by a [Video] that has been closed.
var ErrClosed = errors.New("the video is closed")

var errNoRandomAccess = errors.New(
	"an open video needs an encoded file that can be read again: not a pipe, a live input or raw frames")

// Video is an open file whose frames can be read in any order. It is safe for concurrent use, and serves one read at a
// time. To read a file from several goroutines at once, open it in each: the videos share one index.
//
// The caller must release the frames that it reads. Their pixels are read-only, because the decoder may still use them
// as reference pictures. [interop.Frame.Clone] makes a writable copy.
type Video struct {
	// index changes only if a container's table proves inexact.
	index atomic.Pointer[index.Index]

	mu sync.Mutex
	opened
	closed bool
	// software keeps software decoders between reads. Hardware decoders go to the GPU's own cache.
	software *decode.Cache
	// access is nil until the first read, and after a failure.
	access *videoAccess
	// next is the number after the last frame that was read.
	next int
}

// OpenVideo opens an input for random access. It indexes the input, unless the process has the index already. The
// config's selection is ignored. The context governs only the opening. The caller must close the video.
func (o *Opener) OpenVideo(ctx context.Context, in Input) (_ *Video, err error) {
	v := &Video{software: decode.NewCache(decode.DefaultIdleTimeout)}
	if v.opened, err = o.newOpened(in); err != nil {
		return nil, err
	}
	if in.OwnFrames != nil || v.config.Raw != nil {
		return nil, errNoRandomAccess
	}
	if v.input, err = v.config.locate(ctx, in); err != nil {
		return nil, err
	}
	x, err := v.wholeIndex(ctx)
	if err == nil && x.Len() == 0 {
		v.noteDamage(x.Damage)
		err = v.nothingDecodes()
	}
	if err != nil {
		v.close()
		return nil, err
	}
	v.stream = x.Stream
	v.index.Store(x)
	return v, nil
}

func (v *Video) wholeIndex(ctx context.Context) (*index.Index, error) {
	if v.input.IsPipe() || v.input.IsLive() {
		return nil, errNoRandomAccess
	}
	if x, _ := indexes.Get(ctx, v.input); x != nil {
		return x, nil
	}
	d, err := v.input.Open(ctx, v.input.Timeout())
	if err != nil {
		return nil, err
	}
	defer d.Close()
	if v.input.IsLive() {
		return nil, errNoRandomAccess
	}
	if x := v.tableIndex(ctx, d); x != nil {
		return x, nil
	}
	return v.scanIndex(d, 0)
}

// Len is the exact number of frames.
func (v *Video) Len() int { return v.index.Load().Len() }

// Info describes the video. Its Frames and Duration are exact.
func (v *Video) Info() Info { return exactInfo(v.index.Load()) }

// Size returns the size of the coded picture, as the headers give it.
func (v *Video) Size() image.Point {
	return image.Pt(v.stream.Parameters.Width(), v.stream.Parameters.Height())
}

// Stamps returns every frame's number, time and container timestamp, and whether it is a keyframe.
func (v *Video) Stamps() []interop.Stamp {
	x := v.index.Load()
	stamps := make([]interop.Stamp, x.Len())
	for number := range stamps {
		stamps[number] = v.stampOf(x.Frame(number))
	}
	return stamps
}

// At returns the number of the frame on show at a time. With a tolerance above 0 it returns the number of the nearest
// frame, and fails if that frame is further away than the tolerance. An error is an [ErrSelection].
func (v *Video) At(at, tolerance time.Duration) (int, error) {
	return plan.At(v.index.Load(), at, tolerance)
}

// Select returns the numbers of the frames that a selection gives, in ascending order and with any repeats.
func (v *Video) Select(selection Selection) (numbers []int, _ error) {
	if err := selection.validate(); err != nil {
		return nil, err
	}
	picker := plan.NewPicker(v.index.Load(), selection.forPlan())
	for pick, more := picker.Next(); more; pick, more = picker.Next() {
		for range pick.Repeats {
			numbers = append(numbers, pick.Number)
		}
	}
	return numbers, picker.Unmet()
}

// Decoded is what one read of a [Video] gave.
type Decoded struct {
	// Frames holds the frames that decoded, by number. The caller must release each. Their pixels are read-only, as
	// [Video] explains.
	Frames map[int]*interop.Frame
	Route  Route
	// Damage is the first damage that the read met, or nil.
	Damage   error
	Warnings []string
}

// Release releases every frame.
func (d Decoded) Release() {
	for _, frame := range d.Frames {
		frame.Release()
	}
}

// Read decodes the frames with the given numbers, which may be in any order. It decodes only the pictures that those
// frames depend on. If a read follows on from the previous read, the decoder continues from where it stopped.
//
// cores limits the cores that software decoding uses, and 0 means all. A number that is out of range is an
// [ErrSelection].
func (v *Video) Read(ctx context.Context, numbers []int, cores int) (Decoded, error) {
	kept := frameMap{}
	decoded, err := v.serve(ctx, videoRead{numbers: numbers, cores: cores, sink: kept})
	if err != nil {
		kept.Restart()
		return decoded, err
	}
	decoded.Frames = kept
	return decoded, nil
}

// frameMap is a [FrameSink] that keeps every frame, by number.
type frameMap map[int]*interop.Frame

func (m frameMap) Put(frame *interop.Frame) error {
	m[frame.Number] = frame
	return nil
}

func (m frameMap) Restart() {
	Decoded{Frames: m}.Release()
	clear(m)
}

// FrameSink takes the frames of [Video.ReadEach].
type FrameSink interface {
	// Put owns the frame. An error ends the read.
	Put(*interop.Frame) error
	// Restart says that the frames so far are void, because the container's table has proved wrong. The read begins
	// again, and the video's length may have changed.
	Restart()
}

// ReadEach is [Video.Read] for more frames than should be in memory at once. The sink gets each distinct frame that
// decodes: the earliest first, and the rest in any order. The result has no Frames. New hardware decoders are no larger
// than the video needs.
func (v *Video) ReadEach(ctx context.Context, numbers []int, cores int, sink FrameSink) (Decoded, error) {
	return v.serve(ctx, videoRead{numbers: numbers, cores: cores, sink: sink, isWholeClip: true})
}

// videoRead is one call of Read or ReadEach.
type videoRead struct {
	numbers     []int
	cores       int
	sink        FrameSink
	isWholeClip bool
}

func (v *Video) serve(ctx context.Context, r videoRead) (Decoded, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return Decoded{}, ErrClosed
	}
	v.damage, v.firstFailure = nil, nil
	r.numbers = slices.Compact(slices.Sorted(slices.Values(r.numbers)))
	err := v.read(ctx, r)
	if errors.Is(err, index.ErrInexact) {
		r.sink.Restart()
		err = v.rescanAndRead(ctx, r)
	}
	route := v.route
	route.Reasons = slices.Clone(route.Reasons)
	return Decoded{Route: route, Damage: v.damage, Warnings: slices.Clone(v.warnings)}, err
}

// rescanAndRead replaces an index that has proved inexact, and tries the read again.
func (v *Video) rescanAndRead(ctx context.Context, r videoRead) error {
	x, err := v.rescan(ctx)
	if err != nil {
		return err
	}
	v.index.Store(x)
	return v.read(ctx, r)
}

// First reads the first frame that decodes.
func (v *Video) First(ctx context.Context) (decoded Decoded, err error) {
	for number := 0; err == nil && len(decoded.Frames) == 0; number++ {
		if number == v.Len() {
			return Decoded{}, fmt.Errorf("no picture could be decoded: %w", decoded.Damage)
		}
		decoded, err = v.Read(ctx, []int{number}, 1)
	}
	return decoded, err
}

// read decodes the frames with the given numbers, which must be ascending and distinct.
func (v *Video) read(ctx context.Context, r videoRead) error {
	x, numbers := v.index.Load(), r.numbers
	if len(numbers) == 0 {
		return nil
	}
	for _, number := range []int{numbers[0], numbers[len(numbers)-1]} {
		if number < 0 || number >= x.Len() {
			return fmt.Errorf("%w: frame %d is out of range, since there are %d frames", ErrSelection, number, x.Len())
		}
	}
	// A scanned index has a checksum for each packet, so it stays usable while a recording grows.
	needsSameFile := x.Method != index.Scanned && x.Stream.IsOneFile && !x.Stream.IsWeb
	if needsSameFile && v.input.FileVersion() != x.Stream.Version {
		return avio.ErrChanged
	}
	if v.access == nil {
		v.access = v.newAccess(x)
	}
	access := v.access
	stopWatching := context.AfterFunc(ctx, func() { access.cancel(context.Cause(ctx)) })
	cancelled := context.Cause(ctx)
	err := access.read(r)
	err = cmp.Or(cancelled, err, v.strictDamage())
	isIntact := stopWatching()
	if !isIntact || err != nil {
		v.dropAccess()
	}
	if err != nil {
		return err
	}
	v.next = numbers[len(numbers)-1] + 1
	return nil
}

func (v *Video) dropAccess() {
	if v.access != nil {
		v.access.close()
		v.access = nil
	}
}

// Close waits for any running read, and frees the video. Its frames stay valid. Close may be repeated.
func (v *Video) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	v.dropAccess()
	v.software.Close()
	v.close()
}
