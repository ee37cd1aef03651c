package schedule

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

const (
	// With these cores, a software decoder is nearly as fast as one of NVDEC's while the engines are shared, so that
	// neither waits long for the other.
	coresForADecoder, spareThreads = 4, 5
	// coresKept are for feeding the GPU, and for the caller.
	coresKept, maxSpareCores = 4, 32
	// maxSpareSegmentBytes bounds the pictures that spare cores decode ahead for one segment.
	maxSpareSegmentBytes = 256 << 20
	// Pictures are given in order, so spare cores hold a file up if they take this many times as long as the GPU.
	maxSpareLag = 2.5
	// spareRest is the segments for which a file goes without spare cores, once it has proved unsuited.
	spareRest = 100
)

// SpareCoreCount is how many the machine has.
func SpareCoreCount() int { return min(max(runtime.GOMAXPROCS(0)-coresKept, 0), maxSpareCores) }

// SpareCores is the process's, which all its GPUs share.
var SpareCores = semaphore.NewWeighted(int64(SpareCoreCount()))

// decodesExactly is true of the streams whose tensors are the same to the bit from software as from NVDEC.
func decodesExactly(s *demux.Stream) bool {
	p := s.Parameters
	return slices.Contains([]string{"h264", "hevc", "vp9"}, s.Codec) && !s.Interlaced &&
		decode.FormatOf(p.PixelFormat()) == interop.YUV420P && (p.Width()|p.Height())%2 == 0
}

// demand tells whether decoding is what a pool's consumers wait for.
type demand struct {
	mu sync.Mutex
	// These are the recent times that inputs took to decode a frame, and that they waited to hand it on.
	decoding, waiting time.Duration
}

func (d *demand) note(decoding, waiting time.Duration) {
	const memory = 512
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decoding += decoding - d.decoding/memory
	d.waiting += waiting - d.waiting/memory
}

// isUnmet is true at the start too, when spare cores also save opening a decoder.
func (d *demand) isUnmet() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.decoding >= d.waiting
}

// needsSpareCores is true while every engine has a file, and the consumers could take more. They would gain a file that
// has several engines little, since its pictures must wait for theirs.
func (p *Pool) needsSpareCores() bool {
	return p.SpareCores != nil && int(p.sessions.Load()) > p.Engines && p.demand.isUnmet()
}

// acquireForFile returns the cores that are to decode all of a short file, or 0. They take it while the engines are full, and
// while the file would have to wait for another's decoder to open.
func (p *Pool) acquireForFile(r Request) int {
	stream := r.Stream
	pixels := stream.Parameters.Width() * stream.Parameters.Height()
	// A file gets the cores to finish in about 0.15 s, so that it does not hold up the end of a job.
	const pixelsForACore = 30 << 20
	const minPixelsForAnUpload = 200_000
	if p.SpareCores == nil || !decodesExactly(stream) || !p.demand.isUnmet() {
		return 0
	}
	mustWait := p.Hardware.Cache.IsOpening() && p.Hardware.IdleCount(stream) == 0
	// Small frames are limited by the driver's calls and not by the engines, and an upload takes more of those.
	isBoundByCalls := !p.DefersUploads && r.Work*pixels < r.Frames*minPixelsForAnUpload
	if !mustWait && (isBoundByCalls || int(p.sessions.Load()) < 2*p.Engines) {
		return 0
	}
	cores := min(1+r.Work*pixels/pixelsForACore, coresForADecoder)
	if !p.SpareCores.TryAcquire(int64(cores)) {
		return 0
	}
	return cores
}

// acquireForSegments reports whether a long file has got the cores for a decoder.
// It waits until decoders have opened. Until then, getting the memory for segments would stall all use of the GPU.
func (p *Pool) acquireForSegments(stream *demux.Stream) bool {
	return !p.Hardware.Cache.IsOpening() && p.needsSpareCores() && decodesExactly(stream) && p.SpareCores.TryAcquire(coresForADecoder)
}

// spare is the state of the software decoder beside a file's hardware ones.
type spare struct {
	isRunning atomic.Bool
	// rest counts the segments to go before it is wanted again.
	rest atomic.Int32
	// gpuPace is the time that a packet last took on the GPU.
	gpuPace atomic.Int64
}

// considerSpareCores sees whether a segment that is about to be queued calls for them, or for none.
func (p *parallel) considerSpareCores(next *plan.Segment) {
	switch {
	case len(next.Keep)*p.session.frameBytes > maxSpareSegmentBytes:
		p.spare.rest.Store(spareRest)
	case p.spare.rest.Load() > 0:
		p.spare.rest.Add(-1)
	case !p.spare.isRunning.Load() && p.pool.acquireForSegments(p.session.Stream):
		p.startSpareCores()
	}
}

// startSpareCores takes cores that have been acquired. They leave once they are not needed.
func (p *parallel) startSpareCores() {
	p.spare.isRunning.Store(true)
	p.session.usedSpareCores = true
	p.workers.Go(func() {
		defer p.spare.isRunning.Store(false)
		defer p.pool.SpareCores.Release(coresForADecoder)
		decoder := decode.Software(p.session.Stream, spareThreads, nil)
		defer decoder.Close()
		p.work(decoder, nil, p.keepsSpareCores)
	})
}

// keepsSpareCores is told the time that a packet has taken them.
func (p *parallel) keepsSpareCores(pace time.Duration) bool {
	if gpu := p.spare.gpuPace.Load(); gpu > 0 && float64(pace) > maxSpareLag*float64(gpu) {
		p.spare.rest.Store(spareRest)
	}
	return p.spare.rest.Load() == 0 && p.pool.needsSpareCores()
}
