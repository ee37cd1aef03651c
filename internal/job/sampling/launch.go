package sampling

import (
	"sync"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// Clip is a decoded clip that waits for its tensor.
type Clip struct {
	// Frames has an owned frame for each row.
	Frames pipeline.Items[*interop.Frame]
	// Done gets the complete tensor, which it owns, and the resolved spec. Or it gets the failure. The frames are
	// released after it.
	Done func(*interop.Tensor, convert.Spec, error)
}

// Convert makes the clips' tensors in one launch, so that they share memory. It owns the clips. If the layout is for
// clips, they must have one length.
func Convert(converter *convert.Converter, spec convert.Spec, clips ...Clip) {
	var frames pipeline.Items[*interop.Frame]
	for _, clip := range clips {
		frames = append(frames, clip.Frames...)
	}
	if len(frames) == 0 {
		return
	}
	defer frames.Release()
	mixesFrames := spec.NeedsClips() && spec.ClipLength == 0
	if mixesFrames {
		spec.ClipLength = len(clips[0].Frames)
	}
	spec = spec.Resolve(frames[0])
	whole, err := launch(converter, spec, frames, mixesFrames && len(clips) == 1)
	if err == nil {
		defer whole.Release()
		err = whole.Wait()
	}
	firstRow := 0
	for i, clip := range clips {
		switch {
		case err != nil:
			clip.Done(nil, spec, err)
		case len(clips) == 1:
			clip.Done(whole.Retain(), spec, nil)
		case mixesFrames:
			clip.Done((*interop.Tensor)((*compute.Array)(whole).Item(i)), spec, nil)
		default:
			clip.Done((*interop.Tensor)((*compute.Array)(whole).Slice(firstRow, len(clip.Frames))), spec, nil)
		}
		firstRow += len(clip.Frames)
	}
}

// launch queues the conversion. With isOneClip the tensor has no batch axis.
func launch(converter *convert.Converter, spec convert.Spec, frames []*interop.Frame, isOneClip bool,
) (*interop.Tensor, error) {
	if !isOneClip {
		return converter.Convert(spec, frames...)
	}
	clip, err := converter.NewClip(spec, len(frames), frames[0])
	if err != nil {
		return nil, err
	}
	if err := clip.Put(0, frames...); err != nil {
		clip.Tensor.Release()
		return nil, err
	}
	return clip.Tensor, nil
}

// Gatherer takes the clips of one request from the goroutines that decode them, and converts many in each launch.
type Gatherer struct {
	device    *compute.Device
	converter *convert.Converter
	spec      convert.Spec
	// maxBytes is where a launch is full. It is 0 where clips cannot share a tensor.
	maxBytes int

	mu          sync.Mutex
	waiting     []Clip
	bytes, rows int
}

// NewGatherer returns a gatherer for the job's device. Flush must follow.
func NewGatherer(j *job.Job, converter *convert.Converter, spec convert.Spec) *Gatherer {
	g := &Gatherer{device: (*compute.Device)(j.Device), converter: converter, spec: spec}
	if spec.Width > 0 && spec.ClipLength == 0 && !spec.HasPatches() && g.device.CanSlice() {
		g.maxBytes = j.BatchBytes()
	}
	return g
}

// Add owns the clip. Its Done has been called by the time that Flush returns.
func (g *Gatherer) Add(clip Clip) {
	// Each clip is uploaded by its own goroutine, since a single goroutine would be slower than the decoders.
	if g.device.Traits().Kind == compute.CUDA {
		if err := planes.Upload(g.device, clip.Frames...); err != nil {
			clip.Done(nil, g.spec, err)
			clip.Frames.Release()
			return
		}
	}
	Convert(g.converter, g.spec, g.gather(clip)...)
}

// gather returns the clips of a launch that is full, if there is such a launch.
func (g *Gatherer) gather(clip Clip) (full []Clip) {
	first := clip.Frames[0]
	bytes := len(clip.Frames) * job.FrameBytes(g.spec.Resolve(first), first)
	if bytes >= g.maxBytes {
		return []Clip{clip}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	hasOtherLength := g.spec.NeedsClips() && len(g.waiting) > 0 && len(g.waiting[0].Frames) != len(clip.Frames)
	if hasOtherLength || g.bytes+bytes > g.maxBytes || g.rows+len(clip.Frames) > convert.MaxBatch {
		full = g.waiting
		g.waiting, g.bytes, g.rows = nil, 0, 0
	}
	g.waiting = append(g.waiting, clip)
	g.bytes += bytes
	g.rows += len(clip.Frames)
	return full
}

// Flush converts the clips that still wait, after the last Add.
func (g *Gatherer) Flush() { Convert(g.converter, g.spec, g.waiting...) }
