// Package schedule gives a plan's segments to hardware and software decoders, and returns the frames in order within a
// budget of memory.
package schedule

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/vidinfer/vidinfer/source/internal/decode"
)

// minToSplit is about the pictures that one of NVDEC's decoders gets through while several more would open.
const minToSplit = 1000

// maxParallel bounds one input's decoders.
const maxParallel = 16

// Pool shares a GPU's decoding engines, and the cores beside them, among an opener's inputs.
type Pool struct {
	// Hardware is nil where all is decoded in software.
	Hardware *decode.Hardware
	// Engines counts the GPU's, and is 0 where an input is never split among them.
	Engines int
	// ReadAhead is the bytes that the pictures which are decoded ahead may take in all.
	ReadAhead int
	// SpareCores is nil unless software may decode beside the engines.
	SpareCores *semaphore.Weighted
	// DefersUploads is set if the frames of spare cores are uploaded many at a time.
	DefersUploads bool
	// MinToSplit replaces the usual, for tests whose clips are short.
	MinToSplit int

	// sessions counts the inputs on the GPU, and coming those that are being opened.
	sessions, coming atomic.Int32
	demand           demand
}

// Expect says that an input is being opened, and may soon want engines, until the function is called.
func (p *Pool) Expect() (opened func()) {
	p.coming.Add(1)
	return func() { p.coming.Add(-1) }
}

// share is one input's decoders and bytes to read ahead. It aims at about two decoders for each engine, which keeps it fed.
func (p *Pool) share() (decoders, bytes int) {
	sessions := max(int(p.sessions.Load()), 1)
	return min(max(2*p.Engines/sessions, 1), 2*p.Engines-1, maxParallel), p.ReadAhead / sessions
}

// cost is what more decoders for an input take to get, as a share of minToSplit.
type cost float64

const (
	severalOpenings cost = 1
	oneOpening      cost = 0.5
	// startingOver is all that spare cores or idle decoders cost: the input's own decoder must be drained.
	startingOver cost = 0.25
	// surplusOpening is for each decoder past one more than the engines, since it adds only a percent or two.
	surplusOpening cost = 7
)

// costOfAnother is that of one more decoder, where an input has so many.
func (p *Pool) costOfAnother(decoders int) cost {
	return max(oneOpening, surplusOpening*cost(decoders-p.Engines))
}

// repays reports whether so many pictures left to decode are worth a cost.
func (p *Pool) repays(c cost, pictures int) bool {
	return float64(pictures) >= float64(c)*float64(cmp.Or(p.MinToSplit, minToSplit))
}
