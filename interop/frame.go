package interop

import (
	"fmt"
	"image"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/refcount"
)

// Frame is a surface, and how a player would show it: cropped, then turned. The result is the picture, and all
// sizes and coordinates outside this type are in its pixels.
//
// A frame starts with one owner. Whoever receives one releases it or passes it on; [Frame.Retain] adds an owner.
// Its fields must not change once it is shared.
type Frame struct {
	Surface
	Stamp
	// Crop is the part of the surface that is shown. The zero value is all of it.
	Crop        image.Rectangle
	Orientation Orientation
	// PixelAspect is a surface pixel's width over its height. The zero value is square.
	PixelAspect float64
	// FirstField is the earlier field of an interlaced picture.
	FirstField Field
	// FirstFieldOnly asks kernels to read an interlaced picture's first field alone, stretched to full height.
	FirstFieldOnly bool
	// ROI is the part of the picture that stages should look at. The zero value is all of it.
	ROI image.Rectangle
	// Fence, if not nil, says when the surface is complete. Every reader waits for it.
	Fence Fence
	// OnRelease, if not nil, is called once no owner and no kernel uses the surface any more.
	OnRelease func()

	owners refcount.Count
}

// Fence is a point in a producer's work. Wait may be called many times, from any goroutine. Those that packages cuda
// and opencl make are waited for on the device.
type Fence interface{ Wait() error }

// Stamp says which frame of which input something came from.
type Stamp struct {
	// Source is the input's name, and Input its place in the list of inputs.
	Source string
	Input  int
	// Number counts the pictures shown, from 0.
	Number int
	// Time is since the first picture shown.
	Time time.Duration
	// PTS is the container's own timestamp, if HasPTS.
	PTS    time.Duration
	HasPTS bool
	// Timecode is empty unless the file has one.
	Timecode string
	Keyframe bool
	// Version is set for a file on the web. It changes when the file does, as far as the server's headers tell.
	Version string

	// Received is when a live input's packet arrived, and the zero value for a file's.
	Received time.Time
	// Dropped counts the selected frames of a live input that were lost since the one before.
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

// Shown is the part of the surface that is shown: Crop, or all of it.
func (f *Frame) Shown() image.Rectangle {
	if f.Crop == (image.Rectangle{}) {
		return image.Rect(0, 0, f.Width, f.Height)
	}
	return f.Crop
}

// Size is the picture's width and height.
func (f *Frame) Size() image.Point {
	size := f.Shown().Size()
	if f.Orientation.Transpose {
		return image.Pt(size.Y, size.X)
	}
	return size
}

// Region is the part of the picture to look at: ROI clipped to the picture, or all of it.
func (f *Frame) Region() image.Rectangle {
	picture := image.Rectangle{Max: f.Size()}
	if f.ROI == (image.Rectangle{}) {
		return picture
	}
	return f.ROI.Intersect(picture)
}

// View returns a frame that shows the same picture, with another region of interest. It holds the frame until its
// own last release.
func (f *Frame) View(roi image.Rectangle) *Frame {
	return &Frame{
		Surface: f.Surface, Stamp: f.Stamp, Crop: f.Crop, Orientation: f.Orientation, PixelAspect: f.PixelAspect,
		FirstField: f.FirstField, FirstFieldOnly: f.FirstFieldOnly, ROI: roi, Fence: f.Fence, OnRelease: f.Retain().Release,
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

// Retain adds an owner, and returns the frame.
func (f *Frame) Retain() *Frame {
	f.owners.Retain()
	return f
}

// Release removes an owner.
func (f *Frame) Release() {
	if f.owners.Release() && f.OnRelease != nil {
		f.OnRelease()
	}
}
