package source

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/asticode/go-astiav"
	"golang.org/x/sync/semaphore"
)

const (
	// A helper is a software decoder beside NVDEC. With these cores it is about as fast as one of NVDEC's decoders while
	// the engines are shared, so that neither waits long for the other.
	helperCores, helperThreads = 4, 5
	// coresKept are for feeding the GPU, and for the caller.
	coresKept, mostHelpers = 4, 8
	// mostHelperRunBytes bounds the pictures that a helper decodes ahead for one run.
	mostHelperRunBytes = 256 << 20
)

// spareCores is shared by all of the process's GPUs.
var spareCores = semaphore.NewWeighted(int64(min(max(runtime.GOMAXPROCS(0)-coresKept, 0)/helperCores, mostHelpers)))

// decodesExactly is true of the streams whose tensors are the same to the bit from software as from NVDEC.
func (d *demuxer) decodesExactly() bool {
	p := d.parameters
	return slices.Contains([]astiav.CodecID{astiav.CodecIDH264, astiav.CodecIDHevc, astiav.CodecIDVp9}, p.CodecID()) && !d.facts.Interlaced &&
		slices.Contains([]astiav.PixelFormat{astiav.PixelFormatYuv420P, astiav.PixelFormatYuvj420P}, p.PixelFormat()) && (p.Width()|p.Height())%2 == 0
}

// demand tells whether decoding is what an opener's loops wait for.
type demand struct {
	mu sync.Mutex
	// These are the recent times that readers took to decode, and that they waited to hand a frame on.
	decoding, waiting time.Duration
	frames            int
}

func (d *demand) note(decoding, waiting time.Duration) {
	const memory = 512
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decoding, d.waiting, d.frames = d.decoding+decoding-d.decoding/memory, d.waiting+waiting-d.waiting/memory, d.frames+1
}

func (d *demand) isUnmet() bool {
	const framesToJudgeBy = 64
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.frames >= framesToJudgeBy && d.decoding > d.waiting
}

// needsHelp is true while every engine is busy, and the loops could take more.
func (s *spares) needsHelp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cores != nil && s.readers > s.engines && s.demand.isUnmet()
}

// hireHelper reports whether the reader is to use one, which it must then dismiss.
func (r *Reader) hireHelper() bool {
	s := r.opener.spares
	return !r.live && r.demuxer.decodesExactly() && s.needsHelp() && s.cores.TryAcquire(1)
}

func (r *Reader) dismissHelper() { r.opener.spares.cores.Release(1) }
