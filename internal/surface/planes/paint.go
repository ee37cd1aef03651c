package planes

import (
	"bytes"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/interop"
)

// Paint makes a host frame for tests, and asks a function for each sample. Each plane has slack bytes before its first
// row and after every row. Those bytes are 0xFF, so that a stray read shows in the result.
func Paint(format interop.Format, width, height, slack int, sample func(component, x, y int) int) *interop.Frame {
	layout := Layout(format)
	frame := &interop.Frame{Surface: interop.Surface{Format: format, Width: width, Height: height}}
	for p := range layout.Planes() {
		rowBytes, rows := layout.PlaneSize(p, width, height)
		memory := interop.HostMemory(bytes.Repeat([]byte{0xFF}, slack+(rowBytes+slack)*rows))
		frame.Planes[p] = interop.Plane{Memory: memory, Offset: slack, Pitch: rowBytes + slack}
	}
	for i, c := range layout.Components {
		plane := frame.Planes[c.Plane]
		for y := range pixel.Subsampled(height, c.ShiftY) {
			row := plane.Memory.Bytes()[plane.Offset+y*plane.Pitch:]
			for x := range pixel.Subsampled(width, c.ShiftX) {
				layout.Packing().Set(row, x*c.Step+c.Offset, sample(i, x, y)<<layout.Shift)
			}
		}
	}
	return frame
}
