// Package pixel describes the memory layout of each pixel format that kernels can read directly.
package pixel

import (
	"cmp"
	"fmt"
	"strings"
)

// Component locates one colour component.
type Component struct {
	Plane int
	// Step is the distance from one sample of the component to the next, and Offset is the position of the first sample in
	// a row. Both count samples.
	Step, Offset int
	// ShiftX and ShiftY are the base-2 logarithms of the subsampling.
	ShiftX, ShiftY int
}

// Layout describes a format. Components are Y, U, V; or R, G, B; or grey alone. Alpha is left out.
type Layout struct {
	Components []Component
	RGB        bool
	// Depth is the number of significant bits in a sample. They sit Shift bits above the bottom of a little-endian word.
	Depth, Shift int
	// Mosaic is set for a Bayer mosaic. It has a single component, whose samples alternate between red, green and blue.
	Mosaic bool

	// packed is set only for a format whose samples share bytes.
	packed Packing
}

// Packing says how samples are stored.
func (l *Layout) Packing() Packing { return cmp.Or(l.packed, Packing((l.Depth+7)/8)) }

// Planes is the number of planes that hold colour.
func (l *Layout) Planes() int {
	n := 0
	for _, c := range l.Components {
		n = max(n, c.Plane+1)
	}
	return n
}

// PlaneSamples returns the number of samples in each row of a plane, and the number of rows.
func (l *Layout) PlaneSamples(plane, width, height int) (samples, rows int) {
	for _, c := range l.Components {
		if c.Plane == plane {
			samples = max(samples, Subsampled(width, c.ShiftX)*c.Step)
			rows = max(rows, Subsampled(height, c.ShiftY))
		}
	}
	return samples, rows
}

// PlaneSize returns the number of bytes in each row of a plane, and the number of rows.
func (l *Layout) PlaneSize(plane, width, height int) (rowBytes, rows int) {
	samples, rows := l.PlaneSamples(plane, width, height)
	return l.Packing().RowBytes(samples), rows
}

// Subsampled is the number of samples that cover n pixels.
func Subsampled(n, shift int) int { return (n + 1<<shift - 1) >> shift }

// Layouts holds the formats by FFmpeg's names for them.
var Layouts = layouts()

func layouts() map[string]*Layout {
	all := map[string]*Layout{}
	addPlanar(all)
	addSemiPlanar(all)
	addPackedRGB(all)
	addCameras(all)
	return all
}

func addPlanar(all map[string]*Layout) {
	yuv := func(x, y int) []Component {
		return []Component{{0, 1, 0, 0, 0}, {1, 1, 0, x, y}, {2, 1, 0, x, y}}
	}
	families := map[string][]Component{
		"yuv420p": yuv(1, 1), "yuv422p": yuv(1, 0), "yuv444p": yuv(0, 0), "yuv440p": yuv(0, 1),
		"yuv411p": yuv(2, 0), "yuv410p": yuv(2, 2), "yuva420p": yuv(1, 1), "yuva422p": yuv(1, 0), "yuva444p": yuv(0, 0),
		"gray": {{0, 1, 0, 0, 0}},
		"gbrp": {{2, 1, 0, 0, 0}, {0, 1, 0, 0, 0}, {1, 1, 0, 0, 0}},
	}
	for name, components := range families {
		rgb := name == "gbrp"
		all[name] = &Layout{Components: components, RGB: rgb, Depth: 8}
		for _, depth := range []int{9, 10, 12, 14, 16} {
			all[fmt.Sprintf("%s%dle", name, depth)] = &Layout{Components: components, RGB: rgb, Depth: depth}
		}
	}
	for _, depth := range []int{10, 12} {
		all[fmt.Sprintf("yuv444p%dmsble", depth)] = &Layout{Components: yuv(0, 0), Depth: depth, Shift: 16 - depth}
		all[fmt.Sprintf("gbrp%dmsble", depth)] = &Layout{
			Components: families["gbrp"], RGB: true, Depth: depth, Shift: 16 - depth,
		}
	}
}

func addSemiPlanar(all map[string]*Layout) {
	uv := func(x, y int) []Component {
		return []Component{{0, 1, 0, 0, 0}, {1, 2, 0, x, y}, {1, 2, 1, x, y}}
	}
	for name, family := range map[string]struct {
		deepPrefix string // starts the names of the formats with more than 8 bits, such as p010le
		components []Component
	}{"nv12": {"p0", uv(1, 1)}, "nv16": {"p2", uv(1, 0)}, "nv24": {"p4", uv(0, 0)}} {
		all[name] = &Layout{Components: family.components, Depth: 8}
		for _, depth := range []int{10, 12, 16} {
			deepName := fmt.Sprintf("%s%dle", family.deepPrefix, depth)
			all[deepName] = &Layout{Components: family.components, Depth: depth, Shift: 16 - depth}
		}
	}
}

func addPackedRGB(all map[string]*Layout) {
	for name, p := range map[string]struct{ step, r, g, b, depth int }{
		"rgb24": {3, 0, 1, 2, 8}, "bgr24": {3, 2, 1, 0, 8}, "rgb48le": {3, 0, 1, 2, 16},
		"rgba": {4, 0, 1, 2, 8}, "rgb0": {4, 0, 1, 2, 8}, "bgra": {4, 2, 1, 0, 8}, "bgr0": {4, 2, 1, 0, 8},
	} {
		all[name] = &Layout{RGB: true, Depth: p.depth, Components: []Component{
			{Step: p.step, Offset: p.r}, {Step: p.step, Offset: p.g}, {Step: p.step, Offset: p.b},
		}}
	}
}

// addCameras adds the formats of cameras, and of phones' video hardware. FFmpeg has no names for vyuy422, tp10 and the
// mosaics.
func addCameras(all map[string]*Layout) {
	all["nv21"] = &Layout{Components: []Component{{0, 1, 0, 0, 0}, {1, 2, 1, 1, 1}, {1, 2, 0, 1, 1}}, Depth: 8}
	all["tp10"] = &Layout{Components: all["nv12"].Components, Depth: 10, packed: TP10}
	for _, order := range []string{"yuyv", "uyvy", "yvyu", "vyuy"} {
		at := func(c string) int { return strings.Index(order, c) }
		components := []Component{{0, 2, at("y"), 0, 0}, {0, 4, at("u"), 1, 0}, {0, 4, at("v"), 1, 0}}
		all[order+"422"] = &Layout{Components: components, Depth: 8}
	}
	mosaic := func(depth int, packed Packing) *Layout {
		return &Layout{Components: all["gray"].Components, RGB: true, Mosaic: true, Depth: depth, packed: packed}
	}
	all["mipi10"] = mosaic(10, MIPI10)
	all["mipi12"] = mosaic(12, MIPI12)
	all["bayer16"] = mosaic(16, 0)
}
