package planes

import (
	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/interop"
)

// Paint makes a host frame whose samples come from a function of component and place. Everything around the samples
// is 0xFF, so a stray read shows.
func Paint(format interop.Format, width, height, slack int, sample func(component, x, y int) int) *interop.Frame {
	layout := Layout(format)
	frame := &interop.Frame{Surface: interop.Surface{Format: format, Width: width, Height: height}}
	for p := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(p, width, height)
		bytes := make([]byte, slack+(rowBytes+slack)*rows)
		for i := range bytes {
			bytes[i] = 0xFF
		}
		frame.Planes[p] = interop.Plane{Memory: interop.HostMemory(bytes), Offset: slack, Pitch: rowBytes + slack}
	}
	for i, c := range layout.Components {
		plane := frame.Planes[c.Plane]
		for y := range pixel.Subsampled(height, c.ShiftY) {
			for x := range pixel.Subsampled(width, c.ShiftX) {
				layout.Packing().Set(plane.Memory.Bytes()[plane.Offset+y*plane.Pitch:], x*c.Step+c.Offset, sample(i, x, y)<<layout.Shift)
			}
		}
	}
	return frame
}
