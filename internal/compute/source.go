package compute

import (
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
)

// Source tells a kernel where a region is and how to read it. It matches Plane in sample.cl, byte for byte.
type Source struct {
	// origin and pitch locate the rows that the kernel sees. They count bytes in a buffer, and rows in an image.
	origin uint64
	pitch  int32
	// rowSamples and packing are the region's Samples and Packing. rows counts only the rows that the kernel sees.
	rowSamples int32
	packing    pixel.Packing
	rows       int32
	// argument says which of the kernel's three plane arguments holds the region. green is the region's Green.
	argument, green int32
	// aligned is 1 if rows can be read Alignment bytes at a time.
	aligned int32
	// The rest describes an image. texel holds Image.Parts in two bits each, and Image.Shift above them. A channel that
	// is read as a fraction is multiplied by levels. Every channel is then shifted left by lift.
	texel, levels, lift int32
}

func newSource(r Region, p Placed, argument int) Source {
	s := Source{
		origin:     p.Offset + uint64(r.FirstRow*p.Pitch),
		pitch:      int32(r.rowStep() * p.Pitch),
		rowSamples: int32(r.Samples),
		packing:    r.Packing,
		rows:       int32(CeilDiv(r.Rows-r.FirstRow, r.rowStep())),
		argument:   int32(argument),
		green:      int32(r.Green),
	}
	if !p.Loose {
		s.aligned = 1
	}
	if image := r.Memory.Image(); image != nil {
		s.texel = int32(image.Shift<<8 | image.Parts[3]<<6 | image.Parts[2]<<4 | image.Parts[1]<<2 | image.Parts[0])
		s.lift = int32(r.Bits - image.Bits)
		if !image.Integer {
			s.levels = 1<<image.Bits - 1
		}
	}
	return s
}

// Variant is a build of a kernel for certain kinds of source.
type Variant int

// The variants.
const (
	// Plain is the fastest. It reads aligned 8-bit or 16-bit samples, all from its first plane argument.
	Plain Variant = iota
	// AnyBuffer is built with ANY_SOURCE defined. It reads any packing and alignment, from three buffers.
	AnyBuffer
	// Images is built with ANY_SOURCE and IMAGES defined. It reads OpenCL images.
	Images
)

// Reader is the pictures that one launch can read: they need the same variant and the same three plane arguments.
type Reader struct {
	Variant Variant
	Planes  [3]*Buffer
	// Pictures holds indices into the argument of [Work.PlaceAll].
	Pictures []int
}

// PlaceAll places the regions of some pictures, each of which has up to three. It returns a source for each region,
// and groups the pictures into as few launches as it can.
func (w *Work) PlaceAll(pictures [][]Region) (sources [][]Source, readers []Reader) {
	allPlaces := w.Place(slices.Concat(pictures...))
	sources = make([][]Source, len(pictures))
	for index, regions := range pictures {
		places := allPlaces[:len(regions)]
		allPlaces = allPlaces[len(regions):]
		for i, r := range regions {
			sources[index] = append(sources[index], newSource(r, places[i], i))
		}

		needed := readerFor(regions, places)
		at := slices.IndexFunc(readers, func(r Reader) bool {
			return r.Variant == needed.Variant && r.Planes == needed.Planes
		})
		if at < 0 {
			at = len(readers)
			readers = append(readers, needed)
		}
		readers[at].Pictures = append(readers[at].Pictures, index)
	}
	return sources, readers
}

// readerFor returns the variant and the plane arguments that one picture needs.
func readerFor(regions []Region, places []Placed) Reader {
	var reader Reader
	for i, r := range regions {
		reader.Planes[i] = places[i].Base
		isPlainLayout := !places[i].Loose && places[i].Base == places[0].Base
		isPlainSamples := r.Packing <= pixel.Words && r.Green == 0
		switch {
		case r.Memory.Image() != nil:
			reader.Variant = Images
		case !isPlainLayout || !isPlainSamples:
			reader.Variant = AnyBuffer
		}
	}
	// An image argument cannot be null, so the unused arguments repeat the first.
	for i := len(regions); i < len(reader.Planes); i++ {
		reader.Planes[i] = reader.Planes[0]
	}
	return reader
}
