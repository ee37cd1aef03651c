package compute

import (
	"cmp"
	"errors"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// Region is a plane's rows, and the way that a kernel is to see them.
type Region struct {
	Memory                        Memory
	Offset, Pitch, RowBytes, Rows int

	Packing pixel.Packing
	// Samples is a row's, and Bits is up to the top of each.
	Samples, Bits int
	// The rows seen start at FirstRow, and are RowStep apart. 0 stands for 1.
	FirstRow, RowStep int
	// Green makes a mosaic into its green plane. It is 1 where that is measured at (0, 0), 2 where it is not.
	Green int
}

// EveryOther narrows the rows seen to those of a parity.
func (r Region) EveryOther(parity int) Region {
	r.FirstRow, r.RowStep = r.FirstRow+parity*r.step(), 2*r.step()
	return r
}

func (r *Region) step() int { return cmp.Or(r.RowStep, 1) }

// Row returns the bytes of a row seen, from host memory.
func (r *Region) Row(y int) []byte {
	return r.Memory.host[r.Offset+(r.FirstRow+y*r.step())*r.Pitch:][:r.RowBytes]
}

// Sample is the twin of sample.cl's sample_at.
func (r *Region) Sample(i, y int) int {
	stored := func(i, y int) int { return r.Packing.Sample(r.Row(y), i) }
	if r.Green == 0 || (i+y+r.Green)%2 != 0 {
		return stored(i, y)
	}
	mirrored := func(at, count int) int { return min(max(at, -at), 2*(count-1)-at) }
	return (stored(mirrored(i-1, r.Samples), y) + stored(mirrored(i+1, r.Samples), y) +
		stored(i, mirrored(y-1, r.Rows)) + stored(i, mirrored(y+1, r.Rows)) + 2) / 4
}

// Source tells a kernel where a region is. It matches sample.cl byte for byte.
type Source struct {
	// In an image, origin and pitch count rows.
	origin uint64
	pitch  int32
	// rowSamples and packing are the region's, and rows counts those seen.
	rowSamples int32
	packing    pixel.Packing
	rows       int32
	// argument is which of the kernel's three planes holds it.
	argument, green int32
	// aligned is set where rows can be read Alignment bytes at a time.
	aligned int32
	// texel packs Image.Parts and Shift. A fraction is scaled by levels, and the result is shifted up by lift.
	texel, levels, lift int32
}

func newSource(r Region, p Placed, argument int) Source {
	s := Source{
		origin: p.Offset + uint64(r.FirstRow*p.Pitch), pitch: int32(r.step() * p.Pitch), packing: r.Packing,
		rowSamples: int32(r.Samples), rows: int32(CeilDiv(r.Rows-r.FirstRow, r.step())), argument: int32(argument), green: int32(r.Green),
	}
	if !p.Loose {
		s.aligned = 1
	}
	if image := r.Memory.Image(); image != nil {
		s.texel, s.lift = int32(image.Shift<<8|image.Parts[3]<<6|image.Parts[2]<<4|image.Parts[1]<<2|image.Parts[0]), int32(r.Bits-image.Bits)
		if !image.Integer {
			s.levels = 1<<image.Bits - 1
		}
	}
	return s
}

// Variant is a build of a kernel, for some kinds of source.
type Variant int

// The variants.
const (
	// Plain reads aligned bytes or words, all from its first plane argument.
	Plain Variant = iota
	// AnyBuffer is built with ANY_SOURCE defined, and Images with IMAGES too.
	AnyBuffer
	Images
)

// Reader is a launch's share of some pictures: those that one variant reads from the same three arguments.
type Reader struct {
	Variant Variant
	Planes  [3]*Buffer
	// Pictures are indices of those that were placed.
	Pictures []int
}

// PlaceAll places up to three regions for each picture, and sorts the pictures into as few launches as it can.
func (w *Work) PlaceAll(pictures [][]Region) (sources [][]Source, readers []Reader) {
	places := w.Place(slices.Concat(pictures...))
	for index, regions := range pictures {
		var (
			reader Reader
			own    []Source
		)
		for i, r := range regions {
			switch p := places[i]; {
			case r.Memory.Image() != nil:
				reader.Variant = Images
			case p.Loose || p.Base != places[0].Base || r.Packing > pixel.Words || r.Green != 0:
				reader.Variant = AnyBuffer
			}
			reader.Planes[i], own = places[i].Base, append(own, newSource(r, places[i], i))
		}
		for i := len(regions); i < len(reader.Planes); i++ { // an image argument cannot be null
			reader.Planes[i] = reader.Planes[0]
		}
		at := slices.IndexFunc(readers, func(r Reader) bool { return r.Variant == reader.Variant && r.Planes == reader.Planes })
		if at < 0 {
			at, readers = len(readers), append(readers, reader)
		}
		readers[at].Pictures, sources, places = append(readers[at].Pictures, index), append(sources, own), places[len(regions):]
	}
	return sources, readers
}

// Run queues a program's kernel, and builds the program first if this is its first use.
func (w *Work) Run(program *Program, kernel string, grid Grid, args ...any) {
	w.Do(func(q Queue) error {
		module, err := w.device.Build(program)
		if err != nil {
			return errors.Unwrap(err) // the work names the device too
		}
		return q.Launch(module, kernel, grid, args)
	})
}
