package source

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/asticode/go-astiav"
	"golang.org/x/sync/semaphore"
)

const (
	// A helper is a software decoder beside NVDEC. With these cores it is nearly as fast as one of NVDEC's decoders while
	// the engines are shared, so that neither waits long for the other.
	helperCores, helperThreads = 4, 5
	// coresKept are for feeding the GPU, and for the caller.
	coresKept, mostHelpers = 4, 8
	// mostHelperRunBytes bounds the pictures that a helper decodes ahead for one run.
	mostHelperRunBytes = 256 << 20
	// Pictures are given in order, so a helper holds a file up if it takes this many times as long as a lane.
	mostHelperLag = 2.5
	// helperRest is the runs for which a file goes without help, once it has proved unsuited.
	helperRest = 100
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
}

func (d *demand) note(decoding, waiting time.Duration) {
	const memory = 512
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decoding, d.waiting = d.decoding+decoding-d.decoding/memory, d.waiting+waiting-d.waiting/memory
}

// isUnmet is true at the start too, when a helper also saves opening a decoder.
func (d *demand) isUnmet() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.decoding >= d.waiting
}

// needHelp is true while every engine has a file, and the loops could take more. Helpers would gain a file that has
// several engines little for their cores, since its pictures must wait for theirs.
func (e *engines) needHelp() bool {
	return e.cores != nil && int(e.readers.Load()) > e.count && e.demand.isUnmet()
}

// hireHelper reports whether the reader is to use one, which it must then dismiss.
func (r *Reader) hireHelper() bool {
	e := r.opener.engines
	return !r.live && r.demuxer.decodesExactly() && e.needHelp() && e.cores.TryAcquire(1)
}

// hireForRuns waits until decoders have opened. Until then, getting the memory for runs would stall all use of the GPU.
func (r *Reader) hireForRuns() bool { return !r.opener.shelf.isOpening() && r.hireHelper() }

func (r *Reader) dismissHelper() { r.opener.engines.cores.Release(1) }

// help is the state of a file's helper.
type help struct {
	helped atomic.Bool
	// rest counts the runs to go before one is wanted again.
	rest atomic.Int32
	// lanePace is the time that a packet last took on the hardware.
	lanePace atomic.Int64
}

// hire sees whether a run that is about to be queued calls for a helper, or for none.
func (l *lanes) hire(next *run) {
	switch {
	case len(next.wanted)*l.reader.frameBytes > mostHelperRunBytes:
		l.rest.Store(helperRest)
	case l.rest.Load() > 0:
		l.rest.Add(-1)
	case !l.helped.Load() && l.reader.hireForRuns():
		l.addHelper()
	}
}

// addHelper takes one that has been hired. It leaves once it is not needed.
func (l *lanes) addHelper() {
	l.helped.Store(true)
	l.reader.route.SpareCores = true
	l.workers.Go(func() {
		defer l.helped.Store(false)
		defer l.reader.dismissHelper()
		(&lane{ctx: l.ctx}).work(l.pass.demuxer, helperThreads, l.todo, func(pace time.Duration) bool {
			if lane := l.lanePace.Load(); lane > 0 && float64(pace) > mostHelperLag*float64(lane) {
				l.rest.Store(helperRest)
			}
			return l.rest.Load() == 0 && l.reader.opener.engines.needHelp()
		})
	})
}
