package motion

import (
	"errors"
	"image"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// twin does in plain Go what the kernels do: it is their reference in tests, and the Go device's only path.
type twin struct {
	*batch
	prepared []byte
}

// plane is padded samples, with the place of pixel (0, 0).
type plane struct {
	samples       []byte
	origin, pitch int
}

func (p plane) at(x, y int) int { return int(p.samples[p.origin+y*p.pitch+x]) }

func (p plane) set(x, y, value int) { p.samples[p.origin+y*p.pitch+x] = byte(value) }

func (p plane) row(x, y, width int) []byte { return p.samples[p.origin+y*p.pitch+x:][:width] }

// moved has its pixel (0, 0) where p has (x, y).
func (p plane) moved(x, y int) plane {
	p.origin += y*p.pitch + x
	return p
}

func (t *twin) plane(picture int32, level int) plane {
	return plane{t.prepared, int(picture)*int(t.pictureBytes) + int(t.origin[level]), int(t.pitch[level])}
}

func parallel(count int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range count {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait() // do cannot fail
}

// eachMacroblock runs do for every macroblock of so many layers, a row to a goroutine.
func (t *twin) eachMacroblock(layers int, do func(layer, column, row int)) {
	parallel(layers*int(t.rows), func(i int) {
		for column := range int(t.columns) {
			do(i/int(t.rows), column, i%int(t.rows))
		}
	})
}

func clamp(v, low, high int) int { return min(max(v, low), high) }

func abs(v int) int { return max(v, -v) }

func newTwin(b *batch, prepared []byte) (*twin, error) {
	t, extractions := &twin{b, prepared}, b.extractions()
	for _, e := range extractions {
		if e.components > 0 && e.regions[0].Memory.Host() == nil {
			return nil, errors.New("cannot read a surface that is on another device")
		}
	}
	parallel(len(extractions), func(i int) {
		e := &extractions[i]
		to := plane{prepared, int(e.picture)*int(b.pictureBytes) + int(e.origin), int(e.pitch)}
		for y := -pad; y < int(e.rows)-pad; y++ {
			for x := -pad; x < int(e.pitch)-pad; x++ {
				to.set(x, y, e.pictureAt(x, y))
			}
		}
	})
	parallel(len(b.pictures), func(i int) {
		if b.finest < 4 && i < b.referenced {
			t.interpolate(t.plane(int32(i), 0))
		}
		for level := 1; level < levels; level++ {
			t.shrink(int32(i), level)
		}
	})
	return t, nil
}

func (e *extraction) sample(c, x, y int) int {
	return min(e.regions[c].Sample((x>>e.shiftX)*int(e.step[c])+int(e.lead[c]), y>>e.shiftY)>>e.dropBits, 255)
}

func (e *extraction) luma(x, y int) int {
	if e.components == 1 {
		return e.sample(0, x, y)
	}
	return (77*e.sample(0, x, y) + 150*e.sample(1, x, y) + 29*e.sample(2, x, y) + 128) >> 8
}

func (e *extraction) pictureAt(x, y int) int {
	if e.components == 0 {
		return 128
	}
	size := image.Pt(int(e.width), int(e.height))
	if e.transpose != 0 {
		size.X, size.Y = size.Y, size.X
	}
	x, y = clamp(x*int(e.scale), 0, size.X-1), clamp(y*int(e.scale), 0, size.Y-1)
	if e.flipX != 0 {
		x = size.X - 1 - x
	}
	if e.flipY != 0 {
		y = size.Y - 1 - y
	}
	if e.transpose != 0 {
		x, y = y, x
	}
	u, v := int(e.left)+x, int(e.top)+y
	switch {
	case e.field >= 0 && e.stretch == 0:
		return e.luma(u, v+y+int((e.top^e.field)&1))
	case e.field < 0 || v&1 == int(e.field):
		return e.luma(u, v)
	case y == 0:
		return e.luma(u, v+1)
	case y == int(e.height)-1:
		return e.luma(u, v-1)
	}
	return (e.luma(u, v-1) + e.luma(u, v+1) + 1) >> 1
}

func (t *twin) interpolate(p plane) {
	const rim = 8
	taps := func(at, step int) int {
		s := p.samples[at-2*step:]
		return int(s[0]) + int(s[5*step]) - 5*(int(s[step])+int(s[4*step])) + 20*(int(s[2*step])+int(s[3*step]))
	}
	apart, down := int(t.planeBytes), make([]int, p.pitch)
	for y := rim - pad; y < int(t.paddedRows(0))-pad-rim; y++ {
		start := p.origin + y*p.pitch - pad
		for x := range down {
			down[x] = taps(start+x, p.pitch)
		}
		for x := 2; x < len(down)-3; x++ {
			both := down[x-2] + down[x+3] - 5*(down[x-1]+down[x+2]) + 20*(down[x]+down[x+1])
			p.samples[start+x+apart] = byte(clamp((taps(start+x, 1)+16)>>5, 0, 255))
			p.samples[start+x+2*apart] = byte(clamp((down[x]+16)>>5, 0, 255))
			p.samples[start+x+3*apart] = byte(clamp((both+512)>>10, 0, 255))
		}
	}
}

func (t *twin) shrink(picture int32, level int) {
	from, to := t.plane(picture, level-1), t.plane(picture, level)
	width, height := int(16*t.columns>>level), int(16*t.rows>>level)
	for y := -pad; y < height+pad; y++ {
		for x := -pad; x < to.pitch-pad; x++ {
			u, v := clamp(2*x, -2, 2*width), clamp(2*y, -2, 2*height)
			to.set(x, y, (from.at(u, v)+from.at(u+1, v)+from.at(u, v+1)+from.at(u+1, v+1)+2)>>2)
		}
	}
}

func (t *twin) check(out []*compute.Buffer) {
	across, down := t.cells()
	costs, size, pair := compute.Cast[uint16](out[0].Host), int(t.grid), &t.pairs[0]
	for i := range across * down * int(t.predictors) {
		given, block := t.given[6*i:], i/int(t.predictors)
		var sides [2]*side
		for s := range sides {
			if reference := given[4+s]; reference >= 0 {
				sides[s] = &side{picture: pair.references[reference], vector: image.Pt(int(given[2*s]), int(given[2*s+1]))}
			}
		}
		costs[i] = uint16(min(t.target(pair.current, 0, block%across*size, block/across*size, size, size).predicted(sides), 65535))
	}
}
