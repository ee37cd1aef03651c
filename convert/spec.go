// Package convert turns frames into the tensor that a model wants, in one fused pass for each batch: crop,
// orientation, fit, resampling, colour, tone mapping, normalisation, type and layout.
package convert

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/interop"
)

// Spec describes the tensor to make. The zero value gives RGB float32 from 0 to 1, channels first, at the
// picture's own size.
type Spec struct {
	// Width and Height are the size of each picture in the tensor. The default is the size of the first frame's region.
	Width, Height int
	// Sizer, if set, gives the default size.
	Sizer Sizer
	// ShorterSide, if set, is the length that each picture's shorter side is scaled to. It replaces Fit, CropFraction,
	// Placer and Sizer. The size defaults to that of the scaled picture, and any other size keeps the picture's centre.
	ShorterSide int
	// Fit defaults to Stretch.
	Fit Fit
	// CropFraction is the share of each side that Crop keeps: 0.875 resizes to 256 and keeps 224. The default is 1.
	CropFraction float64
	// Placer, if set, places each picture instead of Fit and CropFraction, which then only describe it roughly. A
	// model's spec has a Placer where the model's makers round or crop in a way of their own.
	Placer Placer
	// Filter defaults to Bilinear.
	Filter Filter
	// NoAntialias keeps the filter's width when shrinking, as OpenCV's resize does. By default the filter widens by the
	// scale factor, as in Pillow and torchvision.
	NoAntialias bool
	// DType defaults to F32. U8 runs from 0 to 255, and cannot be normalised.
	DType interop.DType
	// Layout defaults to NCHW.
	Layout Layout
	// ClipLength, if set, is the number of frames in each row of the tensor. The tensor gains an axis of that length,
	// which comes after the batch axis, or after the channels in the layout NCTHW.
	ClipLength int
	// Patches, if set, cuts clips into patches, and replaces Layout. The tensor has a row for each patch.
	Patches Patches
	// Channels defaults to RGB.
	Channels Channels
	// Scale, Mean and Std give float elements as (Scale×x − Mean) / Std, with x from 0 to 1. Each has one number, or
	// one for each output channel. The defaults are 1, 0 and 1.
	Scale, Mean, Std []float64
	// Pad is the grey level of the padding, from 0 to 255, before normalising.
	Pad uint8
	// PadColor, if set, replaces Pad. It has one level, or one for each output channel.
	PadColor []float64
	// NoToneMap leaves PQ, HLG and wide-gamut signals as they are. By default they become SDR BT.709.
	NoToneMap bool
}

// Fit says how a picture is scaled into a tensor of another aspect ratio.
type Fit string

// The fits. All but Stretch keep the picture's aspect ratio.
const (
	Stretch Fit = "stretch"
	// Letterbox centres the whole picture.
	Letterbox Fit = "letterbox"
	// Pad puts the whole picture at the top left.
	Pad Fit = "pad"
	// Crop fills the tensor with the picture's centre.
	Crop Fit = "crop"
)

// Filter is the resampling filter.
type Filter string

// The filters.
const (
	Nearest  Filter = "nearest"
	Bilinear Filter = "bilinear"
	Bicubic  Filter = "bicubic"
	Area     Filter = "area"
	Lanczos  Filter = "lanczos"
	// Gaussian blurs and then samples bilinearly, as scikit-image's resize does.
	Gaussian Filter = "gaussian"
)

// Layout is the order of a tensor's axes.
type Layout string

// The layouts.
const (
	NCHW Layout = "nchw"
	NHWC Layout = "nhwc"
	// NCTHW puts a clip's frames after the channels. It is only for clips.
	NCTHW Layout = "ncthw"
)

// Channels is what a tensor's channels hold.
type Channels string

// The channel orders. Gray is 0.299 R + 0.587 G + 0.114 B.
const (
	RGB  Channels = "rgb"
	BGR  Channels = "bgr"
	Gray Channels = "gray"
)

func (c Channels) count() int {
	if c == Gray {
		return 1
	}
	return 3
}

// maxPixels bounds the size that may be asked for. It is about twice the pixels of 8K, and takes 805 MB in f32.
const maxPixels = 8192 * 8192

// Validate reports the first thing that is wrong with the spec.
func (s Spec) Validate() error {
	if err := s.validateResolved(); err != nil {
		return err
	}
	if s.Width*s.Height > maxPixels {
		return fmt.Errorf("size %dx%d: want at most %d pixels, such as 8192x8192, or no size for each picture's own",
			s.Width, s.Height, maxPixels)
	}
	return nil
}

// validateResolved is Validate without the bound on pixels, because a resolved spec may have any picture's own size.
func (s Spec) validateResolved() error {
	if err := cmp.Or(
		choice.Check("fit", s.Fit, Stretch, Letterbox, Pad, Crop),
		choice.Check("filter", s.Filter, Nearest, Bilinear, Bicubic, Area, Lanczos, Gaussian),
		choice.Check("dtype", s.DType, interop.U8, interop.F16, interop.BF16, interop.F32),
		choice.Check("layout", s.Layout, NCHW, NHWC, NCTHW),
		choice.Check("channels", s.Channels, RGB, BGR, Gray),
		s.checkNumbers("scale", s.Scale, 1), s.checkNumbers("mean", s.Mean, 0), s.checkNumbers("std", s.Std, 1),
		s.checkPadColor(), s.checkPatches(),
	); err != nil {
		return err
	}
	hasSize := s.Width != 0 || s.Height != 0
	isSizeInRange := min(s.Width, s.Height) >= 1 && max(s.Width, s.Height) <= interop.MaxSide
	isFractionInRange := s.CropFraction >= 0.01 && s.CropFraction <= 1
	isClipTooLong := s.ClipLength > MaxBatch || s.interleavedFrames()*s.Width*s.Height > math.MaxInt32/3
	switch {
	case hasSize && !isSizeInRange:
		return fmt.Errorf("size %dx%d: sides must be from 1 to %d", s.Width, s.Height, interop.MaxSide)
	case s.CropFraction != 0 && !isFractionInRange:
		return fmt.Errorf("crop fraction %g: want 0.01 to 1", s.CropFraction)
	case s.CropFraction != 0 && s.CropFraction != 1 && s.Fit != Crop:
		return errors.New("a crop fraction needs the fit \"crop\"")
	case s.ClipLength < 0 || isClipTooLong:
		return fmt.Errorf("a clip of %d frames is too long, or below 1", s.ClipLength)
	case s.ShorterSide < 0 || s.ShorterSide > interop.MaxSide:
		return fmt.Errorf("shorter side %d: want 1 to %d", s.ShorterSide, interop.MaxSide)
	case slices.Contains(s.Std, 0):
		return errors.New("std cannot be 0")
	}
	return nil
}

// interleavedFrames is how many frames' elements lie among each other. Kernels index those elements with 32 bits.
func (s Spec) interleavedFrames() int {
	switch {
	case s.HasPatches():
		return s.Patches.Frames
	case s.Layout == NCTHW:
		return s.ClipLength
	}
	return 1
}

// NeedsClips reports whether the layout mixes a clip's frames, so that a frame alone has no row.
func (s Spec) NeedsClips() bool { return s.Layout == NCTHW || s.HasPatches() }

// checkNumbers checks Scale, Mean or Std. neutral is the value that changes nothing.
func (s Spec) checkNumbers(name string, numbers []float64, neutral float64) error {
	if n := len(numbers); n > 1 && n != s.Channels.count() {
		return fmt.Errorf("%s has %d numbers: want one, or one for each of %d channels", name, n, s.Channels.count())
	}
	for _, x := range numbers {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return fmt.Errorf("%s cannot be %g", name, x)
		}
		if s.DType == interop.U8 && x != neutral {
			return fmt.Errorf("%s needs a float dtype, not u8", name)
		}
	}
	return nil
}

func (s Spec) checkPadColor() error {
	if n := len(s.PadColor); n > 1 && n != s.Channels.count() {
		return fmt.Errorf("pad colour has %d numbers: want one, or one for each of %d channels", n, s.Channels.count())
	}
	for _, level := range s.PadColor {
		isInRange := level >= 0 && level <= 255
		if !isInRange {
			return fmt.Errorf("pad colour %g: want 0 to 255", level)
		}
	}
	return nil
}

// Resolve returns the spec with its defaults filled in, and takes an unset size from the frame, which may be nil.
func (s Spec) Resolve(first *interop.Frame) Spec {
	if s.Width == 0 && first != nil {
		size := s.sizeFor(first)
		s.Width, s.Height = size.X, size.Y
	}
	s.Fit = cmp.Or(s.Fit, Stretch)
	s.CropFraction = cmp.Or(s.CropFraction, 1)
	s.Filter = cmp.Or(s.Filter, Bilinear)
	s.DType = cmp.Or(s.DType, interop.F32)
	s.Layout = cmp.Or(s.Layout, NCHW)
	s.Channels = cmp.Or(s.Channels, RGB)
	return s
}

func (s Spec) sizeFor(frame *interop.Frame) image.Point {
	switch {
	case s.ShorterSide > 0:
		return scaledByShorterSide(frame, s.ShorterSide)
	case s.Sizer != nil:
		return s.Sizer.Size(frame.Region().Size(), max(s.ClipLength, 1))
	}
	return frame.Region().Size()
}

// Shape returns the shape of a tensor of n frames, or of n clips if the spec has a ClipLength.
func (s Spec) Shape(n int) []int {
	if s.HasPatches() {
		grid := s.Grid()
		return []int{n * grid[0] * grid[1] * grid[2], s.patchElements()}
	}
	shape := []int{n, s.Channels.count(), s.Height, s.Width}
	switch s.Layout {
	case NCTHW:
		return slices.Insert(shape, 2, s.ClipLength)
	case NHWC:
		shape = []int{n, s.Height, s.Width, s.Channels.count()}
	case NCHW:
	}
	if s.ClipLength > 0 {
		return slices.Insert(shape, 1, s.ClipLength)
	}
	return shape
}

// Levels returns an output channel's normalisation. An element is gain×x + bias, where x runs from 0 to 1.
func (s Spec) Levels(channel int) (gain, bias float64) {
	if s.DType == interop.U8 {
		return 255, 0
	}
	std := ofChannel(s.Std, channel, 1)
	return ofChannel(s.Scale, channel, 1) / std, -ofChannel(s.Mean, channel, 0) / std
}

// ofChannel reads a list that has no number, one number, or a number for each channel.
func ofChannel(numbers []float64, channel int, fallback float64) float64 {
	if len(numbers) == 0 {
		return fallback
	}
	return numbers[min(channel, len(numbers)-1)]
}

// pictureBytes is the size of one frame's part of the tensor. The spec must be resolved.
func (s Spec) pictureBytes() int { return s.Channels.count() * s.Width * s.Height * s.DType.ByteSize() }
