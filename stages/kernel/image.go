package kernel

import (
	"errors"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// imageInfo is the header's vi_image.
type imageInfo struct {
	count                                 int64
	width, height, components, rgb, depth int32
	shift, field, transposed              int32
	// Pixel x, y lies at x0 + dx×x, y0 + dy×y of the surface, or of its transpose.
	x0, y0, dx, dy int32
	component      [3]componentInfo
}

type componentInfo struct {
	origin                     uint64
	pitch                      int64
	step, shiftX, shiftY, rows int32
}

func (i imageInfo) bytes() []byte { return compute.Cast[byte]([]imageInfo{i}) }

func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

func sampleBytes(layout *pixel.Layout) int { return compute.CeilDiv(layout.Depth, 8) }

// addressable is false where samples share bytes, or take turns at being each colour.
func addressable(layout *pixel.Layout) bool {
	const width = 12 // whole groups of any packing
	rowBytes, _ := layout.PlaneSize(layout.Components[0].Plane, width, 1)
	return rowBytes == width*layout.Components[0].Step*sampleBytes(layout) && (!layout.RGB || len(layout.Components) == 3)
}

func describeImage(frame *interop.Frame, places []compute.Placed, bytesEach int) imageInfo {
	layout, region, turn := pixel.Layouts[string(frame.Format)], frame.Region(), frame.Orientation
	info := imageInfo{
		count: int64(region.Dx() * region.Dy()), width: int32(region.Dx()), height: int32(region.Dy()),
		components: int32(len(layout.Components)), rgb: flag(layout.RGB), depth: int32(layout.Depth), shift: int32(layout.Shift),
		field: -1, transposed: flag(turn.Transpose),
	}
	if frame.FirstFieldOnly {
		info.field = int32(slices.Index([]interop.Field{interop.TopField, interop.BottomField}, frame.FirstField))
	}
	corner := frame.Shown().Min
	if turn.Transpose {
		corner.X, corner.Y = corner.Y, corner.X
	}
	axis := func(corner, start, length int, flipped bool) (first, step int32) {
		if flipped {
			return int32(corner + length - 1 - start), -1
		}
		return int32(corner + start), 1
	}
	info.x0, info.dx = axis(corner.X, region.Min.X, frame.Size().X, turn.FlipX)
	info.y0, info.dy = axis(corner.Y, region.Min.Y, frame.Size().Y, turn.FlipY)
	for i, c := range layout.Components {
		info.component[i] = componentInfo{
			origin: places[c.Plane].Offset + uint64(c.Offset*bytesEach), pitch: int64(places[c.Plane].Pitch),
			step: int32(c.Step * bytesEach), shiftX: int32(c.ShiftX), shiftY: int32(c.ShiftY),
			rows: int32(pixel.Subsampled(frame.Height, c.ShiftY)),
		}
	}
	return info
}

func frameValue(frame *interop.Frame, direction Direction) (value, error) {
	if frame == nil {
		return value{}, errors.New("the frame is nil")
	}
	if err := frame.Validate(); err != nil {
		return value{}, err
	}
	if device := frame.Planes[0].Memory.Device(); direction != In && (device != nil || frame.Planes[0].Memory.Bytes() == nil) {
		return value{}, errors.New("only a frame in host memory can be written: let the run make the output")
	}
	size := frame.Region().Size()
	return value{format: Format{Pixels: frame.Format, Width: size.X, Height: size.Y}, frame: frame}, nil
}

// newFrame returns a host frame of zeros.
func newFrame(f Format) *interop.Frame {
	layout := pixel.Layouts[string(f.Pixels)]
	frame := &interop.Frame{Surface: interop.Surface{Format: f.Pixels, Width: f.Width, Height: f.Height}}
	for p := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(p, f.Width, f.Height)
		pitch := compute.RoundUp(rowBytes, compute.Alignment)
		frame.Planes[p] = interop.Plane{Memory: interop.HostMemory(make([]byte, pitch*rows)), Pitch: pitch}
	}
	return frame
}

func regionsOf(frame *interop.Frame) (regions []compute.Region) {
	for p := range planes.Layout(frame.Format).Planes() {
		regions = append(regions, planes.Region(&frame.Surface, p))
	}
	return regions
}

// placeImage returns the arguments with which a kernel reads a frame: where it lies, if one pointer reaches it all.
func placeImage(work *compute.Work, frame *interop.Frame) []any {
	planes.Use(work, frame)
	regions := regionsOf(frame)
	places, bytesEach := work.Place(regions), sampleBytes(planes.Layout(frame.Format))
	if regions[0].Memory.Image() != nil || slices.ContainsFunc(places, func(p compute.Placed) bool { return p.Base != places[0].Base }) {
		places, bytesEach = planes.Unpack(work, regions...), 2
	}
	return []any{places[0].Base, describeImage(frame, places, bytesEach).bytes()}
}

// canvas is the device's copy of a frame that a kernel writes.
type canvas struct {
	regions []compute.Region
	places  []compute.Placed
	size    int
	buffer  *compute.Buffer
}

func newCanvas(work *compute.Work, frame *interop.Frame) *canvas {
	planes.Use(work, frame)
	c := &canvas{regions: regionsOf(frame)}
	for _, r := range c.regions {
		pitch := compute.RoundUp(r.RowBytes, compute.Alignment)
		c.places = append(c.places, compute.Placed{Offset: uint64(c.size), Pitch: pitch})
		c.size += pitch * r.Rows
	}
	c.buffer = work.Upload(c.size, func(bytes []byte) {
		c.eachRow(bytes, func(own, frames []byte) { copy(own, frames) })
	})
	return c
}

func (c *canvas) eachRow(bytes []byte, do func(own, frames []byte)) {
	for i, r := range c.regions {
		for y := range r.Rows {
			do(bytes[int(c.places[i].Offset)+y*c.places[i].Pitch:][:r.RowBytes], r.Memory.Host()[r.Offset+y*r.Pitch:][:r.RowBytes])
		}
	}
}

// fetch queues the copy back, which reaches the frame when the work is waited for.
func (c *canvas) fetch(work *compute.Work, device *compute.Device) {
	work.Do(func(compute.Queue) error {
		mirror, err := device.Mirror(c.buffer, c.size)
		if err != nil {
			return err
		}
		mirror.Fetch(work)
		work.Defer(func() {
			if work.Err() == nil {
				c.eachRow(mirror.Bytes, func(own, frames []byte) { copy(frames, own) })
			}
			mirror.Close()
		})
		return nil
	})
}
