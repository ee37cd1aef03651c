package vidinfer

import (
	"sync"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
)

// decodedClip owns a frame for each of its rows.
type decodedClip struct {
	Clip
	frames pipeline.Items[*interop.Frame]
}

func (c decodedClip) rows(spec convert.Spec) []Row {
	rows := make([]Row, len(c.frames))
	for i, frame := range c.frames {
		geometry := spec.Geometry(frame)
		geometry.Picture = c.mirror(geometry.Picture, frame)
		rows[i] = Row{frame.Stamp, geometry}
	}
	return rows
}

// convert returns a complete batch for each clip, from one launch. It borrows the clips.
func (s *Sampler) convert(spec convert.Spec, clips ...decodedClip) ([]*Batch, error) {
	var frames []*interop.Frame
	for _, clip := range clips {
		frames = append(frames, clip.frames...)
	}
	spec = spec.Resolve(frames[0])
	whole, err := s.converter.Convert(spec, frames...)
	if err != nil {
		return nil, err
	}
	defer whole.Release()
	if err := whole.Wait(); err != nil {
		return nil, err
	}
	if len(clips) == 1 {
		return []*Batch{{Tensor: whole.Retain(), Rows: clips[0].rows(spec)}}, nil
	}
	batches, first := make([]*Batch, len(clips)), 0
	for i, clip := range clips {
		part := (*compute.Array)(whole).Slice(first, len(clip.frames))
		batches[i] = &Batch{Tensor: (*interop.Tensor)(part), Rows: clip.rows(spec)}
		first += len(clip.frames)
	}
	return batches, nil
}

// convertOne owns the clip.
func (s *Sampler) convertOne(spec convert.Spec, clip decodedClip) (*Batch, error) {
	defer clip.frames.Release()
	batches, err := s.convert(spec, clip)
	if err != nil {
		return nil, err
	}
	return batches[0], nil
}

// clipConverter gathers the clips of one request from the goroutines that decode them, and converts many in one launch.
type clipConverter struct {
	sampler *Sampler
	spec    convert.Spec
	// maxBytes is where a launch is full. It is 0 where clips cannot share a tensor.
	maxBytes int

	mu      sync.Mutex
	waiting gatheredClips
}

// gatheredClips has each clip's place for its result.
type gatheredClips struct {
	clips       []decodedClip
	results     []*ClipResult
	bytes, rows int
}

func (s *Sampler) newClipConverter(spec convert.Spec) *clipConverter {
	c := &clipConverter{sampler: s, spec: spec}
	if spec.Width > 0 && spec.ClipLength == 0 && (*compute.Device)(s.job.device).CanSlice() {
		c.maxBytes = s.job.batchBytes()
	}
	return c
}

// add owns the clip. The result is complete once flush has returned.
func (c *clipConverter) add(clip decodedClip, result *ClipResult) {
	// Each clip is uploaded by its own goroutine, since one alone would be slower than the decoders.
	if device := (*compute.Device)(c.sampler.job.device); device.Traits().Kind == compute.CUDA {
		if result.Err = planes.Upload(device, clip.frames...); result.Err != nil {
			clip.frames.Release()
			return
		}
	}
	c.convert(c.gather(clip, result))
}

// gather returns the clips of a launch that is full, if there is one.
func (c *clipConverter) gather(clip decodedClip, result *ClipResult) (full gatheredClips) {
	bytes := len(clip.frames) * frameWeight(c.spec.Resolve(clip.frames[0]), clip.frames[0])
	if bytes >= c.maxBytes {
		return gatheredClips{clips: []decodedClip{clip}, results: []*ClipResult{result}}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &c.waiting
	if w.bytes+bytes > c.maxBytes || w.rows+len(clip.frames) > convert.MaxBatch {
		full, *w = *w, gatheredClips{}
	}
	w.clips, w.results = append(w.clips, clip), append(w.results, result)
	w.bytes += bytes
	w.rows += len(clip.frames)
	return full
}

// flush follows the last add.
func (c *clipConverter) flush() { c.convert(c.waiting) }

func (c *clipConverter) convert(gathered gatheredClips) {
	if gathered.clips == nil {
		return
	}
	batches, err := c.sampler.convert(c.spec, gathered.clips...)
	for i, result := range gathered.results {
		gathered.clips[i].frames.Release()
		if result.Err = err; err == nil {
			result.Batch = batches[i]
		}
	}
}
