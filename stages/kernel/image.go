package kernel

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
)

// imageInfo matches the header's vi_image byte for byte.
type imageInfo struct {
	count                                 int64
	width, height, components, rgb, depth int32
	// shift counts the unused low bits of a sample.
	shift int32
	// field is the parity of the only rows to read, or −1 for all rows.
	field      int32
	transposed int32
	// The picture's pixel (x, y) lies at (x0 + dx×x, y0 + dy×y) in the surface, or in the transposed surface.
	x0, y0, dx, dy int32
	component      [3]componentInfo
}

// componentInfo matches the header's vi_component byte for byte.
type componentInfo struct {
	// origin is the byte offset of the first sample from the image's pointer. pitch and step are in bytes too.
	origin uint64
	pitch  int64
	step   int32
	// shiftX and shiftY are the log2 of the subsampling.
	shiftX, shiftY, rows int32
}

func (i imageInfo) bytes() []byte { return compute.Cast[byte]([]imageInfo{i}) }

// flag converts a bool to the int that a kernel takes.
func flag(set bool) int32 {
	if set {
		return 1
	}
	return 0
}

func sampleBytes(layout *pixel.Layout) int { return compute.CeilDiv(layout.Depth, 8) }

// addressable reports whether the header can find a format's samples from a pitch and a step. It cannot where several
// samples are packed into the same bytes, or in a Bayer mosaic.
func addressable(layout *pixel.Layout) bool {
	const width = 12 // a whole number of groups, in every packing
	first := layout.Components[0]
	rowBytes, _ := layout.PlaneSize(first.Plane, width, 1)
	isPacked := rowBytes != width*first.Step*sampleBytes(layout)
	isMosaic := layout.RGB && len(layout.Components) != 3
	return !isPacked && !isMosaic
}

// describeImage describes a frame whose planes are at places in the device's memory.
func describeImage(frame *interop.Frame, places []compute.Placed, bytesPerSample int) imageInfo {
	layout, region, turn := pixel.Layouts[string(frame.Format)], frame.Region(), frame.Orientation
	info := imageInfo{
		count:      int64(region.Dx() * region.Dy()),
		width:      int32(region.Dx()),
		height:     int32(region.Dy()),
		components: int32(len(layout.Components)),
		rgb:        flag(layout.RGB),
		depth:      int32(layout.Depth),
		shift:      int32(layout.Shift),
		field:      -1,
		transposed: flag(turn.Transpose),
	}
	if frame.FirstFieldOnly {
		switch frame.FirstField {
		case interop.TopField:
			info.field = 0
		case interop.BottomField:
			info.field = 1
		}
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
			origin: places[c.Plane].Offset + uint64(c.Offset*bytesPerSample),
			pitch:  int64(places[c.Plane].Pitch),
			step:   int32(c.Step * bytesPerSample),
			shiftX: int32(c.ShiftX),
			shiftY: int32(c.ShiftY),
			rows:   int32(pixel.Subsampled(frame.Height, c.ShiftY)),
		}
	}
	return info
}

// newFrame returns a frame in host memory, filled with zeros.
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

// regionsOf returns the memory of each of a frame's planes.
func regionsOf(frame *interop.Frame) (regions []compute.Region) {
	for p := range planes.Layout(frame.Format).Planes() {
		regions = append(regions, planes.Region(&frame.Surface, p))
	}
	return regions
}

// placeImage returns the two arguments through which a kernel reads a frame. The kernel reads the frame in place if one
// pointer reaches all its planes. OpenCL images, and planes in separate buffers, are first unpacked into one buffer.
func placeImage(work *compute.Work, frame *interop.Frame) []any {
	planes.Use(work, frame)
	regions := regionsOf(frame)
	places := work.Place(regions)
	bytesPerSample := sampleBytes(planes.Layout(frame.Format))

	isOpenCLImage := regions[0].Memory.Image() != nil
	inSeparateBuffers := slices.ContainsFunc(places, func(p compute.Placed) bool { return p.Base != places[0].Base })
	if isOpenCLImage || inSeparateBuffers {
		places = work.Unpack(regions...)
		bytesPerSample = 2 // Unpack writes every sample as 16 bits
	}
	return []any{places[0].Base, describeImage(frame, places, bytesPerSample).bytes()}
}

// stagedFrame is the device's copy of a host frame that a kernel writes.
type stagedFrame struct {
	frame *interop.Frame
	// regions are the frame's planes in host memory, and places are the same planes in buffer.
	regions []compute.Region
	places  []compute.Placed
	buffer  *compute.Buffer
	size    int
}

// stageFrame queues the upload of a host frame.
func stageFrame(work *compute.Work, frame *interop.Frame) *stagedFrame {
	planes.Use(work, frame)
	s := &stagedFrame{frame: frame, regions: regionsOf(frame)}
	for _, r := range s.regions {
		pitch := compute.RoundUp(r.RowBytes, compute.Alignment)
		s.places = append(s.places, compute.Placed{Offset: uint64(s.size), Pitch: pitch})
		s.size += pitch * r.Rows
	}
	s.buffer = work.Upload(s.size, func(staged []byte) {
		s.eachRow(staged, func(stagedRow, frameRow []byte) { copy(stagedRow, frameRow) })
	})
	return s
}

// arguments returns the two arguments through which a kernel writes the frame.
func (s *stagedFrame) arguments() []any {
	info := describeImage(s.frame, s.places, sampleBytes(planes.Layout(s.frame.Format)))
	return []any{s.buffer, info.bytes()}
}

// eachRow calls do with each row of the frame, and with the same row of staged, which is laid out like the buffer.
func (s *stagedFrame) eachRow(staged []byte, do func(stagedRow, frameRow []byte)) {
	for i, r := range s.regions {
		place := s.places[i]
		for y := range r.Rows {
			stagedRow := staged[int(place.Offset)+y*place.Pitch:][:r.RowBytes]
			frameRow := r.Memory.Host()[r.Offset+y*r.Pitch:][:r.RowBytes]
			do(stagedRow, frameRow)
		}
	}
}

// download queues the copy back to the host. The pixels reach the frame when the work is waited for.
func (s *stagedFrame) download(work *compute.Work, device *compute.Device) {
	work.Do(func(compute.Queue) error {
		mirror, err := device.Mirror(s.buffer, s.size)
		if err != nil {
			return err
		}
		mirror.Fetch(work)
		work.Defer(func() {
			if work.Err() == nil {
				s.eachRow(mirror.Bytes, func(stagedRow, frameRow []byte) { copy(frameRow, stagedRow) })
			}
			mirror.Close()
		})
		return nil
	})
}
