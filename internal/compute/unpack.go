package compute

import "embed"

//go:embed unpack.cl
var unpackFiles embed.FS

// UnpackPrograms holds the kernel of [Work.Unpack], built for buffers and built for images.
var UnpackPrograms = map[Variant]*Program{
	AnyBuffer: unpackProgram(Samples, "unpack.cl"),
	Images:    unpackProgram("-DIMAGES", Samples, "unpack.cl"),
}

func unpackProgram(sources ...string) *Program {
	return &Program{Files: unpackFiles, GPU: sources, CPU: sources}
}

// Unpack copies regions into one scratch buffer, with 16 bits for each sample, and returns their places there. The
// work's device must be an OpenCL device.
func (w *Work) Unpack(regions ...Region) []Placed {
	const threads, sampleBytes = 64, 2
	places := make([]Placed, len(regions))
	size := 0
	for i, r := range regions {
		places[i] = Placed{Offset: uint64(size), Pitch: sampleBytes * r.Samples, Loose: true}
		size += places[i].Pitch * r.Rows
	}
	out := w.Scratch(size)
	for i, r := range regions {
		places[i].Base = out
		sources, readers := w.PlaceAll([][]Region{{r}})
		program := UnpackPrograms[AnyBuffer]
		if readers[0].Variant == Images {
			program = UnpackPrograms[Images]
		}
		sourceBytes := Cast[byte](sources[0])
		source := w.Upload(len(sourceBytes), func(to []byte) { copy(to, sourceBytes) })
		plane := readers[0].Planes[0]
		grid := Grid{Groups: [3]int{CeilDiv(r.Samples, threads), r.Rows, 1}, Threads: threads}
		w.Run(program, "read_samples", grid, source, plane, plane, plane, out, int32(places[i].Offset/sampleBytes))
	}
	return places
}
