package vidinfer

import (
	"cmp"
	"context"
	"image"
	"io"
	"reflect"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/source"
)

// roundPixels bounds the pictures that are decoded for several clips of one video at once. It is 128 of 1080p.
const roundPixels = 256 << 20

// ClipResult is what [Sampler.Read] returns for one clip. The caller releases the batch's tensor.
type ClipResult struct {
	Batch  *Batch
	Report Report
	Err    error
}

// ReadClips reads many clips of many videos, and returns their results in the same order. Videos are read in parallel.
// The clips of one video are planned together, so a GOP that several need is decoded once. One clip's failure is its own.
//
// Clips of one size are converted in one launch, up to 256 MiB. Their tensors then share memory, which is recycled when the last
// of them is released.
func (s *Sampler) ReadClips(ctx context.Context, clips []Clip, spec convert.Spec) []ClipResult {
	results, groups := make([]ClipResult, len(clips)), groupByVideo(clips)
	cores := max(runtime.GOMAXPROCS(0)/max(min(len(groups), s.job.Jobs), 1), 1)
	converter := s.newClipConverter(spec)
	var videos errgroup.Group
	videos.SetLimit(s.job.Jobs)
	for _, places := range groups {
		videos.Go(func() error {
			r := clipsReading{Sampler: s, ctx: ctx, clips: clips, results: results, converter: converter, cores: cores, isRead: map[int]bool{}}
			r.readVideo(places)
			return nil
		})
	}
	_ = videos.Wait() // failures are in the results
	converter.flush()
	return results
}

// groupByVideo returns the places of each video's clips.
func groupByVideo(clips []Clip) (groups [][]int) {
	type identity struct {
		path, name string
		reader     io.Reader
		readerAt   io.ReaderAt
		size       int64
	}
	groupOf := map[identity]int{}
	for place, clip := range clips {
		id := identity{clip.Path, clip.Name, clip.Reader, clip.ReaderAt, clip.Size}
		if clip.OwnFrames != nil || !reflect.ValueOf(id).Comparable() {
			groups = append(groups, []int{place})
			continue
		}
		group, isKnown := groupOf[id]
		if !isKnown {
			group = len(groups)
			groupOf[id], groups = group, append(groups, nil)
		}
		groups[group] = append(groups[group], place)
	}
	return groups
}

// clipsReading is one goroutine's share of a call of ReadClips.
type clipsReading struct {
	*Sampler
	ctx       context.Context
	clips     []Clip
	results   []ClipResult
	converter *clipConverter
	cores     int
	// isRead marks the places whose clips have been decoded together.
	isRead map[int]bool
}

// plannedClip has the numbers of its rows.
type plannedClip struct {
	place   int
	numbers []int
}

// readVideo reads by themselves the clips that it cannot read together. So a failure or damage is told of just as
// [Sampler.Read] would tell it, and only for the clips that it touches.
func (r clipsReading) readVideo(places []int) {
	if len(places) > 1 {
		r.readTogether(places)
	}
	for _, place := range places {
		if !r.isRead[place] {
			clip, report, err := r.decodeClip(r.ctx, r.clips[place])
			r.give(place, clip, report, err)
		}
	}
}

func (r clipsReading) give(place int, clip decodedClip, report Report, err error) {
	report.Input = place
	r.results[place] = ClipResult{Report: report, Err: err}
	if err == nil {
		r.converter.add(clip, &r.results[place])
	}
}

func (r clipsReading) readTogether(places []int) {
	in := r.clips[places[0]].Input
	if r.job.Source.MayBeLive(in) && !in.IsURL() || in.IsPipe() && in.ReaderAt == nil {
		return
	}
	in.ROI = image.Rectangle{}
	video, err := r.open(r.ctx, in, r.converter.spec)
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
	slices.SortFunc(planned, func(a, b plannedClip) int { return cmp.Compare(slices.Min(a.numbers), slices.Min(b.numbers)) })
	for len(planned) > 0 {
		count, numbers := 1, slices.Clone(planned[0].numbers)
		for ; count < len(planned) && len(numbers)+len(planned[count].numbers) <= video.maxFrames(roundPixels); count++ {
			numbers = append(numbers, planned[count].numbers...)
		}
		r.readRound(video, planned[:count], numbers)
		planned = planned[count:]
	}
}

// plan returns nil for a clip that will fail.
func (r clipsReading) plan(video *source.Video, clip Clip) []int {
	config, err := r.configFor(clip)
	if err != nil {
		return nil
	}
	selected, err := video.Select(*clip.limited(config.Selection).Selection)
	if err != nil {
		return nil
	}
	numbers, _ := arrange(selected, func(number int) int { return number }, config.Selection, clip.Length)
	return numbers
}

func (r clipsReading) readRound(video *Video, planned []plannedClip, numbers []int) {
	decoded, err := video.decode(r.ctx, numbers, r.cores)
	defer decoded.Release()
	if err != nil || decoded.Damage != nil {
		return
	}
	for _, p := range planned {
		if clip, report, err := video.clipOf(decoded, p.numbers, r.clips[p.place]); err == nil {
			r.isRead[p.place] = true
			r.give(p.place, clip, report, nil)
		}
	}
}
