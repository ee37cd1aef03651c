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

var errNoRandomAccess = errors.New("an open video needs an encoded file that can be read again: not a pipe, a live input or raw frames")

// Video is an open file whose frames can be read in any order. It is safe for concurrent use, and reads one request at a
// time. To read a file from several goroutines at once, open it in each: they share its index.
type Video struct {
	// index changes only if a container's table proves inexact.
	index atomic.Pointer[index.Index]

	mu sync.Mutex
	opened
	closed bool
	// software keeps decoders between reads, as the GPU's own cache does.
	software *decode.Cache
	// access is nil until the first read, and after a failure.
	access *videoAccess
	// next is the number after the last frame that was read.
	next int
}

// OpenVideo indexes an input, unless the process has its index already. The config's selection plays no part. The context
// governs only the opening. Close must follow.
func (o *Opener) OpenVideo(ctx context.Context, in Input) (_ *Video, err error) {
	v := &Video{software: decode.NewCache(decode.UsualLife)}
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

// Size is the coded picture's, as the headers give it.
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

// At returns the number of the frame on show at a time. With a tolerance above 0 it returns the nearest frame's, and fails
// if that is further away. An error is an [ErrSelection].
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
	// Frames holds those that decoded, by number. Each is the caller's to release.
	Frames map[int]*interop.Frame
	Route  Route
	// Damage is the first that the read met, or nil.
	Damage   error
	Warnings []string
}

// Release releases every frame.
func (d Decoded) Release() {
	for _, frame := range d.Frames {
		frame.Release()
	}
}

// Read decodes the frames with those numbers, given in any order, and only what they depend on. A read that follows on from
// the last goes on from where the decoder is. Software decoding uses up to so many cores, or all for 0. A number that is
// out of range is an [ErrSelection].
func (v *Video) Read(ctx context.Context, numbers []int, cores int) (Decoded, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return Decoded{}, ErrClosed
	}
	v.damage, v.firstFailure = nil, nil
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	frames, err := v.read(ctx, numbers, cores)
	if errors.Is(err, index.ErrInexact) {
		var x *index.Index
		if x, err = v.rescan(ctx); err == nil {
			v.index.Store(x)
			frames, err = v.read(ctx, numbers, cores)
		}
	}
	route := v.route
	route.Reasons = slices.Clone(route.Reasons)
	return Decoded{Frames: frames, Route: route, Damage: v.damage, Warnings: slices.Clone(v.warnings)}, err
}

// First is Read for the first frame that decodes.
func (v *Video) First(ctx context.Context) (decoded Decoded, err error) {
	for number := 0; err == nil && len(decoded.Frames) == 0; number++ {
		if number == v.Len() {
			return Decoded{}, fmt.Errorf("no picture could be decoded: %w", decoded.Damage)
		}
		decoded, err = v.Read(ctx, []int{number}, 1)
	}
	return decoded, err
}

// read takes numbers that ascend.
func (v *Video) read(ctx context.Context, numbers []int, cores int) (map[int]*interop.Frame, error) {
	x := v.index.Load()
	if len(numbers) == 0 {
		return nil, nil
	}
	for _, number := range []int{numbers[0], numbers[len(numbers)-1]} {
		if number < 0 || number >= x.Len() {
			return nil, fmt.Errorf("%w: frame %d is out of range, since there are %d frames", ErrSelection, number, x.Len())
		}
	}
	// A scanned index has a checksum for each packet, so it can outlast a recording's growth.
	if x.Method != index.Scanned && x.Stream.IsOneFile && !x.Stream.IsWeb && v.input.FileVersion() != x.Stream.Version {
		return nil, avio.ErrChanged
	}
	if v.access == nil {
		v.access = v.newAccess(x)
	}
	access := v.access
	keep := context.AfterFunc(ctx, func() { access.cancel(context.Cause(ctx)) })
	frames := map[int]*interop.Frame{}
	err := cmp.Or(context.Cause(ctx), access.read(numbers, cores, frames), v.strictDamage())
	if !keep() || err != nil {
		v.dropAccess()
	}
	if err != nil {
		Decoded{Frames: frames}.Release()
		return nil, err
	}
	v.next = numbers[len(numbers)-1] + 1
	return frames, nil
}

func (v *Video) dropAccess() {
	if v.access != nil {
		v.access.close()
		v.access = nil
	}
}

// Close frees the video, once a read that is running has ended. Its frames stay valid. Close may be repeated.
func (v *Video) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.closed = true
	v.dropAccess()
	v.software.Close()
	v.close()
}
