package eventing

import (
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// Besides each input's latest frame, a stage keeps no more than these.
const (
	maxKeptFrames = 16 // for each input
	maxKeptBytes  = 512 << 20
)

// keptFrames holds the frames of one input at which an event may yet be found, in order. Tracks share them.
type keptFrames struct {
	frames []*interop.Frame
	// allBytes counts the frames of all the stage's inputs.
	allBytes *int
}

// bytesOf allows for 10-bit 4:2:0 and for 8-bit RGB.
func bytesOf(frame *interop.Frame) int { return 3 * frame.Size().X * frame.Size().Y }

// add borrows the input's latest frame.
func (k *keptFrames) add(frame *interop.Frame) {
	k.frames = append(k.frames, frame.Retain())
	*k.allBytes += bytesOf(frame)
}

// keepOnly keeps the latest frame, and those that have the sorted numbers. If they are too many, it thins them out
// where they are closest together.
func (k *keptFrames) keepOnly(numbers []int) {
	for i := len(k.frames) - 2; i >= 0; i-- {
		if _, isWanted := slices.BinarySearch(numbers, k.frames[i].Number); !isWanted {
			k.drop(i)
		}
	}
	for len(k.frames) > 1+maxKeptFrames || len(k.frames) > 1 && *k.allBytes > maxKeptBytes {
		k.drop(k.leastMissed())
	}
}

// leastMissed returns the index of the frame that has the closest neighbours, or 0 if no frame has two.
func (k *keptFrames) leastMissed() (index int) {
	minHole := math.MaxInt
	for i := 1; i < len(k.frames)-1; i++ {
		if hole := k.frames[i+1].Number - k.frames[i-1].Number; hole < minHole {
			index, minHole = i, hole
		}
	}
	return index
}

func (k *keptFrames) drop(i int) {
	*k.allBytes -= bytesOf(k.frames[i])
	k.frames[i].Release()
	k.frames = slices.Delete(k.frames, i, i+1)
}

// nearest lends the frame whose number is closest. It returns nil if no frame is kept.
func (k *keptFrames) nearest(number int) *interop.Frame {
	if len(k.frames) == 0 {
		return nil
	}
	distance := func(frame *interop.Frame) int { return max(frame.Number-number, number-frame.Number) }
	return slices.MinFunc(k.frames, func(a, b *interop.Frame) int { return distance(a) - distance(b) })
}

func (k *keptFrames) release() {
	for len(k.frames) > 0 {
		k.drop(0)
	}
}
