package motion

import (
	"fmt"
	"slices"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	// MaxRequests is the largest number of requests in one call.
	MaxRequests = 1024
	// MaxReferences is the largest number of references in a request, forward and backward together.
	MaxReferences = 16

	// maxPredictors is the largest number of predictors for one macroblock.
	maxPredictors = 8
	// maxPredictorLength bounds a predictor's x and y, so that the whole window around it still fits in a Vector.
	maxPredictorLength = 16384
)

// Vector is a displacement in quarter pixels.
type Vector struct{ X, Y int16 }

// Request asks for one picture to be predicted from other pictures of the same size. Only the macroblocks that touch
// the current frame's region of interest are searched. The other macroblocks get zeros.
type Request struct {
	Current Picture
	// Forward references are usually earlier pictures, nearest first, and Backward references are later pictures. Every
	// request of a call must have the same number of forward references, and the same number of backward references.
	Forward, Backward []Picture
	// Predictors, if set, holds from 1 to 8 vectors for each macroblock, with the macroblocks in raster order. Each
	// predictor is truncated to whole pixels and becomes the centre of a search. A vector's cost depends on its distance
	// from the macroblock's first predictor. The default is a single zero predictor.
	Predictors []Vector
}

// batch holds the requests of one call, in the form that the kernels take.
type batch struct {
	*plan
	// pictures lists each distinct picture once. Those that serve as references come first.
	pictures []Picture
	// referenced counts the pictures that serve as references. Only they need half-pixel planes.
	referenced int
	// pairs has an entry for each request.
	pairs []pair
	// given holds the caller's predictors or skips.
	given []int16
}

func newBatch(config Config, requests []Request, prepared planeSet) (*batch, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	if len(requests) == 0 || len(requests) > MaxRequests {
		return nil, fmt.Errorf("%d requests: want 1 to %d", len(requests), MaxRequests)
	}
	first := requests[0]
	for i, r := range requests {
		if err := r.validate(first); err != nil {
			return nil, fmt.Errorf("request %d: %w", i, err)
		}
	}

	b := &batch{plan: newPlan(config, first.Current.size(), prepared), pairs: make([]pair, len(requests))}
	b.forward = int32(len(first.Forward))
	b.references = b.forward + int32(len(first.Backward))

	indices := map[Picture]int32{}
	add := func(picture Picture) int32 {
		if _, listed := indices[picture]; !listed {
			indices[picture] = int32(len(b.pictures))
			b.pictures = append(b.pictures, picture)
		}
		return indices[picture]
	}
	for i, r := range requests {
		for k, picture := range slices.Concat(r.Forward, r.Backward) {
			b.pairs[i].references[k] = add(picture)
		}
	}
	b.referenced = len(b.pictures)
	for i, r := range requests {
		p, region := &b.pairs[i], r.Current.macroblocksOfInterest()
		p.current = add(r.Current)
		p.left, p.top = int32(region.Min.X), int32(region.Min.Y)
		p.right, p.bottom = int32(region.Max.X), int32(region.Max.Y)
	}
	return b, nil
}

// validate checks a request's pictures, and that the request can share a batch with the call's first request.
func (r Request) validate(first Request) error {
	sameCounts := len(r.Forward) == len(first.Forward) && len(r.Backward) == len(first.Backward)
	if !sameCounts || len(r.Forward)+len(r.Backward) > MaxReferences {
		return fmt.Errorf("want as many references as the first has, and %d at most", MaxReferences)
	}
	for _, picture := range slices.Concat([]Picture{r.Current}, r.Forward, r.Backward) {
		if err := picture.validate(); err != nil {
			return err
		}
		if size, want := picture.size(), first.Current.size(); size != want {
			return fmt.Errorf("a picture of %dx%d among those of %dx%d", size.X, size.Y, want.X, want.Y)
		}
	}
	return nil
}

func (b *batch) addPredictors(requests []Request) error {
	b.predictors = int32(len(requests[0].Predictors) / b.macroblocks())
	for i, r := range requests {
		if len(r.Predictors) != int(b.predictors)*b.macroblocks() || b.predictors > maxPredictors {
			return fmt.Errorf("request %d has %d predictors: want the same number, up to %d, for each of %d macroblocks",
				i, len(r.Predictors), maxPredictors, b.macroblocks())
		}
		b.given = append(b.given, compute.Cast[int16](r.Predictors)...)
	}
	if slices.ContainsFunc(b.given, func(v int16) bool { return abs(int(v)) > maxPredictorLength }) {
		return fmt.Errorf("a predictor is beyond ±%d", maxPredictorLength)
	}
	return nil
}

// extractions lists every plane that must be read from the batch's frames.
func (b *batch) extractions() []extraction {
	var all []extraction
	for index, picture := range b.pictures {
		all = append(all, picture.extraction(b.plan, index, 0))
		if b.hasChroma() {
			all = append(all, picture.extraction(b.plan, index, 1), picture.extraction(b.plan, index, 2))
		}
	}
	return all
}
