package interop

import (
	"fmt"
	"image"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
)

// Frame is a surface, together with how a player would show it: first cropped, then turned. The result is called the
// picture. All sizes and coordinates outside this type are in the picture's pixels.
//
// A frame is reference-counted, and starts with one owner. Whoever receives a frame must release it or pass it on.
// [Frame.Retain] adds an owner. A frame's fields must not change once it is shared.
//
// The samples of a frame that you receive are read-only, even if you are its only owner. A decoder may still predict
// later pictures from them, and other stages may be reading them. [Frame.Clone] gives a copy that you may write to.
type Frame struct {
	Surface
	Stamp
	// Crop is the part of the surface that is shown. The zero value is all of it.
	Crop        image.Rectangle
	Orientation Orientation
	// PixelAspect is the sample aspect ratio: a surface pixel's width over its height. The zero value is square.
	PixelAspect float64
	// FirstField is the earlier field of an interlaced picture.
	FirstField Field
	// FirstFieldOnly asks kernels to read an interlaced picture's first field alone, stretched to full height.
	FirstFieldOnly bool
	// ROI, the region of interest, is the part of the picture that stages look at. The zero value is all of it.
	ROI image.Rectangle
	// Fence, if not nil, says when the surface is complete. Every reader waits for it.
	Fence Fence
	// OnRelease, if not nil, is called once no owner and no kernel uses the surface any more.
	OnRelease func()

	owners refcount.Count
}

// Fence is a point in a producer's work. Wait may be called many times, from any goroutine. For a fence from package
// cuda or opencl, or from [Tensor.Frame], the device does the waiting and the host is not blocked.
type Fence interface{ Wait() error }

// Stamp says which frame of which input something came from.
type Stamp struct {
	// Source is the input's name, and Input is its index in the list of inputs.
	Source string
	Input  int
	// Number is the picture's index in presentation order, from 0.
	Number int
	// Time is the presentation time, counted from the first picture shown.
	Time time.Duration
	// PTS is the container's own timestamp. It is valid only if HasPTS is set.
	PTS    time.Duration
	HasPTS bool
	// Timecode is empty unless the file has one.
	Timecode string
	Keyframe bool
	// Version is set for a file on the web. It changes when the file does, as far as the server's headers tell.
	Version string

	// Received is when the frame's packet arrived from a live input. It is the zero value for a file.
	Received time.Time
	// Dropped counts the selected frames of a live input that were lost since the previous frame.
	Dropped int
	// Gap is set where a live input starts afresh: after a fault, a change of size or a jump in its timestamps.
	Gap bool
	// DroppedSoFar and GapsSoFar add up Dropped and Gap from the input's start to this frame, in a job. A stage that
	// follows a filter learns from them what the removed frames would have told it.
	DroppedSoFar, GapsSoFar int
}

// Position returns Input and Number, by which pipeline.Join matches results.
func (s Stamp) Position() (input, number int) { return s.Input, s.Number }

// Orientation turns a cropped surface into the picture: first the transposition, then the flips.
// A quarter turn clockwise is Transpose and FlipX.
type Orientation struct {
	Transpose, FlipX, FlipY bool
}

// Field is one half of an interlaced picture's rows.
type Field string

// The fields. A progressive picture has neither.
const (
	Progressive Field = ""
	TopField    Field = "top"
	BottomField Field = "bottom"
)

// Shown returns the part of the surface that is shown: Crop, or else the whole surface.
func (f *Frame) Shown() image.Rectangle {
	if f.Crop == (image.Rectangle{}) {
		return image.Rect(0, 0, f.Width, f.Height)
	}
	return f.Crop
}

// Size returns the picture's width and height.
func (f *Frame) Size() image.Point {
	size := f.Shown().Size()
	if f.Orientation.Transpose {
		return image.Pt(size.Y, size.X)
	}
	return size
}

// Region returns the part of the picture that stages look at: ROI clipped to the picture, or else the whole picture.
func (f *Frame) Region() image.Rectangle {
	picture := image.Rectangle{Max: f.Size()}
	if f.ROI == (image.Rectangle{}) {
		return picture
	}
	return f.ROI.Intersect(picture)
}

// View returns a frame that shows the same picture with another region of interest, without copying. The view retains
// f until its own last release. Like [Frame.Retain], View panics if f has been released.
func (f *Frame) View(roi image.Rectangle) *Frame {
	f.Retain()
	view := f.samePicture()
	view.ROI = roi
	view.Fence = f.Fence
	view.OnRelease = f.Release
	return view
}

// samePicture returns a new frame with every field of f except Fence and OnRelease.
func (f *Frame) samePicture() *Frame {
	return &Frame{
		Surface: f.Surface, Stamp: f.Stamp, Crop: f.Crop, Orientation: f.Orientation, PixelAspect: f.PixelAspect,
		FirstField: f.FirstField, FirstFieldOnly: f.FirstFieldOnly, ROI: f.ROI,
	}
}

// Validate checks that kernels can read the frame.
func (f *Frame) Validate() error {
	if !f.owners.Live() {
		return fmt.Errorf("the frame is %w", ErrReleased)
	}
	if err := f.Surface.Validate(); err != nil {
		return err
	}
	if shown := f.Shown(); shown.Empty() || !shown.In(image.Rect(0, 0, f.Width, f.Height)) {
		return fmt.Errorf("the crop %v is not inside the %dx%d surface", shown, f.Width, f.Height)
	}
	if f.Region().Empty() {
		return fmt.Errorf("the region of interest %v is outside the %dx%d picture", f.ROI, f.Size().X, f.Size().Y)
	}
	return nil
}

// Retain adds an owner, and returns the frame. It panics if the last owner has already released the frame, because the
// memory may hold another picture by then. The value of the panic is an error that wraps [ErrReleased].
func (f *Frame) Retain() *Frame {
	if !f.owners.Retain() {
		panic(fmt.Errorf("vidinfer: Retain or View of frame %d, which is %w", f.Number, ErrReleased))
	}
	return f
}

// Release removes an owner. The last release calls OnRelease, and releases after the last do nothing.
func (f *Frame) Release() {
	wasLast := f.owners.Release()
	if wasLast && f.OnRelease != nil {
		f.OnRelease()
	}
}
