package vidinfer

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/job/sampling"
	"github.com/vidinfer/vidinfer/source"
)

// ClipRecipe says how the random clips of training are chosen. A clip lies between the Start and the End of its
// video's selection, whose Every or FPS spaces the frames. With Count, the frames are spread over all of that time.
type ClipRecipe struct {
	// Length is the number of frames in a clip. The last frame is repeated where a video is too short.
	Length int
	// Segments divides the video into Length equal segments, and takes a random frame from each.
	Segments bool
	// Views, if set, takes the chance out of the choice of frames, for validation. A video then has that many clips at
	// evenly spread places, and a clip's Number modulo Views says which it is. A single view is the middle of the video,
	// or of each segment.
	Views int
	// CropArea, if set, is the smallest and the largest share of the picture that a random crop keeps. CropRatio bounds
	// that crop's width over its height, and defaults to 3/4 and 4/3. The crop is scaled to the spec's size.
	CropArea, CropRatio [2]float64
	// CropShorterSide, if set, gives another kind of random crop. The picture is scaled so that its shorter side has a
	// random length in this range, and a random part of the spec's size is kept. Either crop replaces the spec's
	// ShorterSide and Placer.
	CropShorterSide [2]int
	// FlipChance is the probability that a clip is mirrored from left to right.
	FlipChance float64
	// Seed and Epoch, with a clip's Number, decide all its random choices.
	Seed  uint64
	Epoch int
}

// RandomClip asks for a random clip of a file. A random crop lies inside the input's ROI.
type RandomClip struct {
	source.Input
	// Number tells the clip from the other clips of its epoch, such as its index in the dataset.
	Number int
}

// RandomClipResult is a random clip. The batch's rows say which frames and which crop were chosen.
type RandomClipResult struct {
	ClipResult
	// Flip is set if the clip is mirrored.
	Flip bool
}

// ReadRandomClips chooses clips by a recipe, and reads them as [Sampler.ReadClips] does. A clip depends only on its
// video, the recipe and its number, and not on which other clips are read with it or were read before.
//
// Clips are chosen from a video's index, since headers can be wrong about its length. The error is for a bad recipe or
// spec. A clip's own failure is in its result.
func (s *Sampler) ReadRandomClips(ctx context.Context, clips []RandomClip, recipe ClipRecipe, spec convert.Spec,
) ([]RandomClipResult, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	if err := sampling.Recipe(recipe).Validate(source.Selection{}, spec); err != nil {
		return nil, err
	}
	spec = sampling.Recipe(recipe).SpecOfCrops(spec)
	chosen, failures := s.chooseClips(ctx, clips, sampling.Recipe(recipe), spec)
	results := make([]RandomClipResult, len(clips))
	var (
		readable []Clip
		places   []int
	)
	for place, err := range failures {
		if err == nil {
			readable = append(readable, chosen[place])
			places = append(places, place)
			continue
		}
		name := clips[place].Source()
		results[place].Report = Report{Source: name, Input: place, Status: Failed, Err: err}
		results[place].Err = &InputError{name, err}
	}
	for i, result := range s.ReadClips(ctx, readable, spec) {
		result.Report.Input = places[i]
		results[places[i]] = RandomClipResult{result, readable[i].Flip}
	}
	return results, nil
}

// chooseClips returns a clip or a failure for each random clip. Videos are indexed in parallel.
func (s *Sampler) chooseClips(ctx context.Context, clips []RandomClip, recipe sampling.Recipe, spec convert.Spec,
) ([]Clip, []error) {
	inputs := make([]source.Input, len(clips))
	for place, clip := range clips {
		inputs[place] = clip.Input
	}
	chosen, failures := make([]Clip, len(clips)), make([]error, len(clips))
	var videos errgroup.Group
	videos.SetLimit(s.core.FilesAtOnce())
	for _, places := range sampling.GroupByVideo(inputs) {
		videos.Go(func() error {
			timeline := sync.OnceValues(func() (source.Timeline, error) {
				return s.core.Opener.Timeline(ctx, withSelection(inputs[places[0]], source.Selection{}))
			})
			for _, place := range places {
				chosen[place], failures[place] = s.chooseClip(clips[place], recipe, spec, timeline)
			}
			return nil
		})
	}
	_ = videos.Wait() // the goroutines return no errors
	return chosen, failures
}

func (s *Sampler) chooseClip(clip RandomClip, recipe sampling.Recipe, spec convert.Spec,
	timelineOf func() (source.Timeline, error),
) (Clip, error) {
	config, err := s.core.Source.For(clip.Input)
	if err != nil {
		return Clip{}, err
	}
	selection := config.Selection
	if err := recipe.Validate(selection, spec); err != nil {
		return Clip{}, err
	}
	draw := recipe.Draw(clip.Number, spec)
	if selection.Count == 0 {
		timeline, err := timelineOf()
		if err != nil {
			return Clip{}, err
		}
		if selection, err = draw.Select(selection, timeline); err != nil {
			return Clip{}, err
		}
	}
	chosen := Clip{Input: withSelection(clip.Input, selection), Length: recipe.Length, Flip: draw.Flip}
	chosen.ROI = config.ROI
	if draw.Crop != nil {
		chosen.recrop = draw.Crop.Apply
	}
	return chosen, nil
}

// withSelection returns the same video, without the input's own start, end and region, which would override others.
func withSelection(in source.Input, selection source.Selection) source.Input {
	return source.Input{
		Path: in.Path, Reader: in.Reader, ReaderAt: in.ReaderAt, Size: in.Size, OwnFrames: in.OwnFrames, Name: in.Name,
		Selection: &selection,
	}
}
