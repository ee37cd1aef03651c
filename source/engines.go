package source

import (
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

const (
	mostLanes = 16
	// The pictures that lanes decode ahead may take a quarter of the GPU's free memory, up to this.
	mostBytesAhead = 16 << 30
)

// engines shares a GPU's decoding engines among an opener's readers.
type engines struct {
	count, bytesAhead int
	// coming counts the inputs that are being opened, and so are not yet readers.
	readers, coming atomic.Int32
	// cores is nil unless software may decode beside the engines.
	cores  *semaphore.Weighted
	demand demand
}

// allowance is one reader's.
type allowance struct{ lanes, bytesAhead int }

// share aims at about two decoders for each engine, which keeps it fed.
func (e *engines) share() allowance {
	readers := int(e.readers.Load())
	return allowance{min(max(2*e.count/readers, 1), 2*e.count-1, mostLanes), e.bytesAhead / readers}
}
