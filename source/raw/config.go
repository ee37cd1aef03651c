// Package raw reads headerless frames, such as the dump of a camera or of a hardware video block. It needs no FFmpeg.
package raw

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

const (
	defaultFrameRate = 25
	maxFrameBytes    = 1<<31 - 1
	// maxPitch is the largest pitch that an [interop.Surface] may have.
	maxPitch = 1 << 29
)

// Config describes the frames in a file. Format, Width and Height are required.
type Config struct {
	Format        interop.Format
	Width, Height int
	// Pitch is the distance in bytes between two rows of the first plane. The default has no padding. The pitch of planar
	// chroma is in proportion.
	Pitch int
	// PlaneRows is the number of rows in the first plane, including padding. The default is Height. The rows of chroma
	// planes are in proportion.
	PlaneRows int
	// FrameBytes is the distance in bytes from one frame to the next. The default is the size of all the planes, with
	// their padding.
	FrameBytes int
	// FrameRate defaults to 25.
	FrameRate float64
	// Color is guessed where it is unknown, and Mosaic counts only for a Bayer format.
	Color  interop.Color
	Mosaic interop.Mosaic
}

// aliases are the names that cameras and drivers use.
var aliases = map[string]interop.Format{
	"i420": interop.YUV420P, "yuy2": interop.YUYV, "grey": interop.Gray8, "rgb": interop.RGB24, "bgr": "bgr24",
}

// Parse reads FORMAT:WxH, such as nv12:1920x1080. The format's suffix "le" or "422" may be left off.
func Parse(text string) (c Config, err error) {
	name, size, _ := strings.Cut(strings.ToLower(text), ":")
	if _, err := fmt.Sscanf(size+"\n", "%dx%d\n", &c.Width, &c.Height); err != nil {
		return c, errors.New("want FORMAT:WxH, such as nv12:1920x1080")
	}
	c.Format = cmp.Or(aliases[name], interop.Format(name))
	for _, ending := range []interop.Format{"le", "422"} {
		if planes.Layout(c.Format+ending) != nil {
			c.Format += ending
		}
	}
	return c, c.Validate()
}

// Validate reports the first thing that is wrong with the config.
func (c Config) Validate() error {
	_, _, err := c.layOut()
	return err
}

// layOut returns a frame's surface, whose planes have no memory yet, and the frame's size in bytes.
func (c Config) layOut() (s interop.Surface, size int, err error) {
	layout := planes.Layout(c.Format)
	switch {
	case layout == nil:
		return s, 0, fmt.Errorf("unknown pixel format %q: want one such as nv12, nv21, p010, tp10, yuyv, uyvy, "+
			"yvyu, vyuy, yuv420p, rgb24, gray, mipi10, mipi12 or bayer16", c.Format)
	case min(c.Width, c.Height) < 1 || max(c.Width, c.Height) > interop.MaxSide:
		return s, 0, fmt.Errorf("frames of %dx%d: sides must be from 1 to %d", c.Width, c.Height, interop.MaxSide)
	case c.PlaneRows != 0 && c.PlaneRows < c.Height:
		return s, 0, fmt.Errorf("%d plane rows: want at least the height, %d", c.PlaneRows, c.Height)
	case min(c.Pitch, c.FrameBytes) < 0 || max(c.Pitch, c.PlaneRows, c.FrameBytes) > maxFrameBytes:
		return s, 0, fmt.Errorf("a frame may have up to %d bytes", maxFrameBytes)
	case c.FrameRate != 0 && !(c.FrameRate >= 1e-3 && c.FrameRate <= 1e6):
		return s, 0, fmt.Errorf("frame rate %g: want 0.001 to 1000000", c.FrameRate)
	case !layout.Mosaic && c.Mosaic != interop.Mosaic{}:
		return s, 0, fmt.Errorf("%s is not a Bayer format, so it has no pattern, levels or white balance", c.Format)
	}
	s = interop.Surface{Format: c.Format, Width: c.Width, Height: c.Height, Color: c.Color, Mosaic: c.Mosaic}
	// used is where the last row of the last plane ends. A frame may leave off the padding after it.
	var used int
	for i := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(i, c.Width, c.Height)
		pitch := cmp.Or(planePitch(layout, i, c.Pitch), rowBytes)
		if pitch < rowBytes {
			return s, 0, fmt.Errorf("a pitch of %d bytes is too small: a row of plane %d has %d", c.Pitch, i, rowBytes)
		}
		if pitch > maxPitch {
			return s, 0, fmt.Errorf("a pitch of %d bytes is too large: want up to %d", c.Pitch, maxPitch)
		}
		_, padded := layout.PlaneSamples(i, c.Width, cmp.Or(c.PlaneRows, c.Height))
		s.Planes[i] = interop.Plane{Offset: size, Pitch: pitch}
		used = size + (rows-1)*pitch + rowBytes
		size = min(size+padded*pitch, maxFrameBytes+1)
	}
	size = cmp.Or(c.FrameBytes, size)
	switch {
	case size > maxFrameBytes:
		return s, 0, fmt.Errorf("a frame may have up to %d bytes", maxFrameBytes)
	case size < used:
		return s, 0, fmt.Errorf("a frame of %d bytes is too small: its planes take %d", size, used)
	case layout.Mosaic && min(c.Width, c.Height) < 2:
		return s, 0, errors.New("a mosaic needs 2 pixels on a side")
	case layout.Mosaic:
		err = c.Mosaic.Validate(c.Format)
	}
	return s, size, cmp.Or(err, choice.Check("transfer", c.Color.Transfer, interop.SDR, interop.PQ, interop.HLG))
}

// planePitch scales the first plane's pitch by another plane's share of the samples in a row.
func planePitch(layout *pixel.Layout, plane, first int) int {
	const evenWidth = 16
	own, _ := layout.PlaneSamples(plane, evenWidth, 1)
	firsts, _ := layout.PlaneSamples(0, evenWidth, 1)
	return (first*own + firsts - 1) / firsts
}

// Time returns when the frame with the given number is shown.
func (c Config) Time(number int) time.Duration {
	return time.Duration(math.Round(float64(number) * float64(time.Second) / c.Rate()))
}

// Rate is FrameRate, or its default.
func (c Config) Rate() float64 { return cmp.Or(c.FrameRate, defaultFrameRate) }
