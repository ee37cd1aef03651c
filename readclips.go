package vidinfer

import (
	"cmp"
	"context"
	"image"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job"
	"github.com/vidinfer/vidinfer/internal/job/sampling"
	"github.com/vidinfer/vidinfer/source"
)

// roundPixels bounds the pictures that are decoded for several clips of one video at once. It is 128 pictures
// of 1080p.
const roundPixels = 256 << 20

// ClipResult is what [Sampler.Read] returns for one clip. The caller releases the batch's tensor.
type ClipResult struct {
	Batch  *Batch
	Report Report
	Err    error
}

// ReadClips reads many clips of many videos, and returns their results in the same order. Videos are read in parallel.
// The clips of one video are planned together, so a GOP that several clips need is decoded once. A clip's failure
// affects no other clip.
//
// Clips of one size are converted in one launch, up to 256 MiB. Their tensors then share memory, which is recycled when
// the last of them is released.
func (s *Sampler) ReadClips(ctx context.Context, clips []Clip, spec convert.Spec) []ClipResult {
	inputs := make([]source.Input, len(clips))
	for i, clip := range clips {
		inputs[i] = clip.Input
	}
	groups, atOnce := sampling.GroupByVideo(inputs), s.core.FilesAtOnce()
	request := clipsRequest{
		Sampler: s, ctx: ctx, clips: clips, spec: spec,
		results:  make([]ClipResult, len(clips)),
		isRead:   make([]bool, len(clips)),
		gatherer: sampling.NewGatherer(s.core, s.converter, spec),
		cores:    max(runtime.GOMAXPROCS(0)/max(min(len(groups), atOnce), 1), 1),
	}
	var videos errgroup.Group
	videos.SetLimit(atOnce)
	for _, places := range groups {
		videos.Go(func() error {
			request.readVideo(places)
			return nil
		})
	}
	_ = videos.Wait() // failures are in the results
	request.gatherer.Flush()
	return request.results
}

// clipsRequest is one call of ReadClips. A clip's place is its index in clips, results and isRead.
type clipsRequest struct {
	*Sampler
	ctx     context.Context
	clips   []Clip
	spec    convert.Spec
	results []ClipResult
	// isRead marks the clips that were decoded together with others of their video.
	isRead   []bool
	gatherer *sampling.Gatherer
	// cores is each video's share of the processor.
	cores int
}

// plannedClip has the frame number of each of its rows.
type plannedClip struct {
	place   int
	numbers []int
}

// readVideo reads one video's clips together, and then the clips for which that failed one by one. So a failure or
// damage is reported just as [Sampler.Read] would report it, and only for the clips that it touches.
func (r clipsRequest) readVideo(places []int) {
	short := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return r.clips[place].isWhole(r.spec) })
	if len(short) > 1 {
		r.readTogether(short)
	}
	for _, place := range places {
		clip, result := r.clips[place], &r.results[place]
		switch {
		case clip.isWhole(r.spec):
			result.Batch, result.Report, result.Err = r.readWhole(r.ctx, 0, clip, r.spec)
			result.Report.Input = place
		case !r.isRead[place]:
			frames, report, err := r.decodeClip(r.ctx, clip)
			r.give(place, frames, report, err)
		}
	}
}

func (r clipsRequest) give(place int, frames job.FrameBatch, report Report, err error) {
	report.Input = place
	r.results[place] = ClipResult{Report: report, Err: err}
	if err != nil {
		return
	}
	if recrop := r.clips[place].recrop; recrop != nil {
		frames = recrop(frames)
	}
	r.gatherer.Add(r.clips[place].awaiting(frames, &r.results[place]))
}

func (r clipsRequest) readTogether(places []int) {
	in := r.clips[places[0]].Input
	isCamera := r.core.Source.MayBeLive(in) && !in.IsURL()
	isReadOnce := in.IsPipe() && in.ReaderAt == nil
	if isCamera || isReadOnce {
		return
	}
	in.ROI = image.Rectangle{}
	video, err := r.open(r.ctx, in, r.spec)
	if err != nil {
		return
	}
	defer video.Close()
	var planned []plannedClip
	for _, place := range places {
		if numbers := r.plan(video.frames, r.clips[place]); numbers != nil {
			planned = append(planned, plannedClip{place, numbers})
		}
	}
	slices.SortFunc(planned, func(a, b plannedClip) int {
		return cmp.Compare(slices.Min(a.numbers), slices.Min(b.numbers))
	})
	for len(planned) > 0 {
		count, numbers := 1, slices.Clone(planned[0].numbers)
		for count < len(planned) && len(numbers)+len(planned[count].numbers) <= video.maxFrames(roundPixels) {
			numbers = append(numbers, planned[count].numbers...)
			count++
		}
		r.readRound(video, planned[:count], numbers)
		planned = planned[count:]
	}
}

// plan returns nil for a clip that will fail.
func (r clipsRequest) plan(video *source.Video, clip Clip) []int {
	selection, err := r.selectionOf(clip)
	if err != nil {
		return nil
	}
	selected, err := video.Select(selection)
	if err != nil {
		return nil
	}
	numbers, _ := sampling.Arrange(selected, func(number int) int { return number }, selection, clip.Length)
	return numbers
}

func (r clipsRequest) readRound(video *Video, planned []plannedClip, numbers []int) {
	decoded, err := video.decode(r.ctx, numbers, r.cores)
	defer decoded.Release()
	if err != nil || decoded.Damage != nil {
		return
	}
	for _, p := range planned {
		if frames, report, err := video.clipOf(decoded, p.numbers, r.clips[p.place]); err == nil {
			r.isRead[p.place] = true
			r.give(p.place, frames, report, nil)
		}
	}
}
