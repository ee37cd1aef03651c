// Package schedule gives a plan's segments to hardware and software decoders, and returns the frames in order within a
// budget of memory.
package schedule

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/source/internal/decode"
)

// minToSplit is about how many pictures one NVDEC decoder decodes in the time that several more take to open.
const minToSplit = 1000

// maxParallel bounds the decoders of one input.
const maxParallel = 16

// Pool shares a GPU's decoding engines, and the spare CPU cores, among an opener's inputs.
type Pool struct {
	// Hardware is nil if everything is decoded in software.
	Hardware *decode.Hardware
	// Engines counts the GPU's decoding engines. It is 0 if inputs are never to be split among them.
	Engines int
	// ReadAhead bounds the total bytes of the pictures that are decoded ahead.
	ReadAhead int
	// SpareCores is nil unless software may decode beside the engines.
	SpareCores *semaphore.Weighted
	// DefersUploads is set if the frames of spare cores are uploaded many at a time.
	DefersUploads bool
	// MinToSplit, if not 0, replaces minToSplit. Tests set it because their clips are short.
	MinToSplit int

	// sessions counts the inputs on the GPU. pendingInputs counts the inputs that are being opened.
	sessions, pendingInputs atomic.Int32
	demand                  demand
}

// Expect announces that an input is being opened, and may soon want engines. Call the returned function when the
// opening has ended.
func (p *Pool) Expect() (opened func()) {
	p.pendingInputs.Add(1)
	return func() { p.pendingInputs.Add(-1) }
}

// share returns how many decoders one input may have, and how many bytes it may decode ahead. The aim is about two
// decoders for each engine, which keeps the engine busy.
func (p *Pool) share() (decoders, bytes int) {
	sessions := max(int(p.sessions.Load()), 1)
	return max(min(2*p.Engines/sessions, 2*p.Engines-1, maxParallel), 1), p.ReadAhead / sessions
}

// cost is the time that it takes an input to get more decoders, as a multiple of minToSplit pictures.
type cost float64

const (
	costOfSeveralOpenings cost = 1
	costOfOneOpening      cost = 0.5
	// costOfRestart is the cost of moving to spare cores or idle decoders, which need no opening: the input's own decoder
	// must be drained.
	costOfRestart cost = 0.25
	// costOfSurplusOpening is the cost for each decoder beyond Engines + 1. It is high because such a decoder adds only a
	// percent or two of speed.
	costOfSurplusOpening cost = 7
)

// costOfAnother returns the cost of one more decoder, for an input that has the given number of decoders.
func (p *Pool) costOfAnother(decoders int) cost {
	return max(costOfOneOpening, costOfSurplusOpening*cost(decoders-p.Engines))
}

// paysOff reports whether a cost is worth paying, with the given number of pictures left to decode.
func (p *Pool) paysOff(c cost, pictures int) bool {
	return float64(pictures) >= float64(c)*float64(cmp.Or(p.MinToSplit, minToSplit))
}
