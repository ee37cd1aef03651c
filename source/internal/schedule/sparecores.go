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
	// With coresPerDecoder cores and spareThreads threads, a software decoder is nearly as fast as an NVDEC decoder that
	// shares its engine. Neither then waits long for the other.
	coresPerDecoder, spareThreads = 4, 5
	// reservedCores is the number of cores that are left for feeding the GPU, and for the caller.
	reservedCores, maxSpareCores = 4, 32
	// maxSpareSegmentBytes bounds the bytes of the pictures that spare cores decode ahead for one segment.
	maxSpareSegmentBytes = 256 << 20
	// Frames are emitted in order, so spare cores slow a file down if they take more than maxSpareLag times as long as the
	// GPU.
	maxSpareLag = 2.5
	// spareCooldown is the number of segments for which a file goes without spare cores, after they have proved
	// unsuitable.
	spareCooldown = 100
)

// SpareCoreCount returns how many of the machine's cores may decode beside the GPU.
func SpareCoreCount() int { return min(max(runtime.GOMAXPROCS(0)-reservedCores, 0), maxSpareCores) }

// SpareCores holds the process's spare cores, which all its GPUs share.
var SpareCores = semaphore.NewWeighted(int64(SpareCoreCount()))

// decodesExactly reports whether a stream's tensors are bit-identical from software and from NVDEC.
func decodesExactly(s *demux.Stream) bool {
	p := s.Parameters
	return slices.Contains([]string{"h264", "hevc", "vp9"}, s.Codec) && !s.Interlaced &&
		decode.FormatOf(p.PixelFormat()) == interop.YUV420P && (p.Width()|p.Height())%2 == 0
}

// demand tells whether decoding is what a pool's consumers wait for.
type demand struct {
	mu sync.Mutex
	// decoding and waiting are decaying sums of the time that inputs took to decode a frame, and of the time that they
	// waited for the consumer to take it.
	decoding, waiting time.Duration
}

func (d *demand) note(decoding, waiting time.Duration) {
	const decayFrames = 512
	d.mu.Lock()
	defer d.mu.Unlock()
	d.decoding += decoding - d.decoding/decayFrames
	d.waiting += waiting - d.waiting/decayFrames
}

// isUnmet reports whether the consumers could take more frames. It is also true at the start, when spare cores save the
// opening of a hardware decoder.
func (d *demand) isUnmet() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.decoding >= d.waiting
}

// needsSpareCores reports whether there are more files than engines, and the consumers could take more frames. A file
// that has several engines gains little from spare cores, because the engines' pictures must wait for the slower
// software's.
func (p *Pool) needsSpareCores() bool {
	return p.SpareCores != nil && int(p.sessions.Load()) > p.Engines && p.demand.isUnmet()
}

// acquireForFile acquires spare cores to decode all of a short file, and returns their number, or 0. A file gets spare
// cores if the engines are full, or if it would have to wait for another file's decoder to open.
func (p *Pool) acquireForFile(r Request) int {
	stream := r.Stream
	pixels := stream.Parameters.Width() * stream.Parameters.Height()
	// A file gets enough cores to finish in about 0.15 s, so that it does not hold up the end of a job.
	const pixelsPerCore = 30 << 20
	const minPixelsPerUpload = 200_000
	if p.SpareCores == nil || !decodesExactly(stream) || !p.demand.isUnmet() {
		return 0
	}
	mustWait := p.Hardware.Cache.IsOpening() && p.Hardware.IdleCount(stream) == 0
	// With small frames the limit is the number of driver calls, not the engines, and uploading takes more calls than
	// NVDEC does.
	isBoundByCalls := !p.DefersUploads && r.Work*pixels < r.Frames*minPixelsPerUpload
	if !mustWait && (isBoundByCalls || int(p.sessions.Load()) < 2*p.Engines) {
		return 0
	}
	cores := min(1+r.Work*pixels/pixelsPerCore, coresPerDecoder)
	if !p.SpareCores.TryAcquire(int64(cores)) {
		return 0
	}
	return cores
}

// acquireForSegments tries to acquire the spare cores for one software decoder of a long file. It fails while a
// hardware decoder is opening, because allocating memory for segments would then stall all use of the GPU.
func (p *Pool) acquireForSegments(stream *demux.Stream) bool {
	if p.Hardware.Cache.IsOpening() || !p.needsSpareCores() || !decodesExactly(stream) {
		return false
	}
	return p.SpareCores.TryAcquire(coresPerDecoder)
}

// spare is the state of the software decoder that works beside a file's hardware decoders.
type spare struct {
	isRunning atomic.Bool
	// cooldown counts the segments until spare cores may be tried again.
	cooldown atomic.Int32
	// gpuPace is the mean time for a packet in the GPU's latest segment, in nanoseconds.
	gpuPace atomic.Int64
}

// considerSpareCores is called before a segment is queued. It starts a software decoder if that would help, and
// suspends the use of spare cores if the segment is too large for them.
func (p *parallel) considerSpareCores(next *plan.Segment) {
	switch {
	case len(next.Keep)*p.session.frameBytes > maxSpareSegmentBytes:
		p.spare.cooldown.Store(spareCooldown)
	case p.spare.cooldown.Load() > 0:
		p.spare.cooldown.Add(-1)
	case !p.spare.isRunning.Load():
		if p.pool.acquireForSegments(p.session.Stream) {
			p.startSpareCores()
		}
	}
}

// startSpareCores starts a software decoder on cores that the caller has acquired. The worker releases them once they
// are no longer needed.
func (p *parallel) startSpareCores() {
	p.spare.isRunning.Store(true)
	p.session.usedSpareCores = true
	p.workers.Go(func() {
		defer p.spare.isRunning.Store(false)
		defer p.pool.SpareCores.Release(coresPerDecoder)
		decoder := decode.Software(p.session.Stream, spareThreads, nil)
		defer decoder.Close()
		p.work(decoder, nil, p.keepsSpareCores)
	})
}

// keepsSpareCores reports whether the software decoder should take another segment. pace is its mean time for a packet
// in the previous segment.
func (p *parallel) keepsSpareCores(pace time.Duration) bool {
	if gpu := p.spare.gpuPace.Load(); gpu > 0 && float64(pace) > maxSpareLag*float64(gpu) {
		p.spare.cooldown.Store(spareCooldown)
	}
	return p.spare.cooldown.Load() == 0 && p.pool.needsSpareCores()
}
