package preprocess

// This file has the processors' choices of frames. Each does its arithmetic in the library's order, since a rounding
// error decides the result where a number comes out whole.

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/vidinfer/vidinfer/convert"
)

// Video is what a choice of frames depends on.
type Video struct {
	// Frames is at least 1.
	Frames   int
	Duration time.Duration
}

// Chooser returns the numbers of some of a video's frames, in ascending order.
type Chooser func(Video) []int

// rate is the mean number of frames a second. transformers assumes 24 where it knows none.
func (v Video) rate() float64 {
	if v.Duration <= 0 {
		return 24
	}
	// A duration is rounded to nanoseconds, which must not make 10 frames into 9.999. So the rate is a usual fraction
	// wherever one fits.
	const roundingError = 3e-9
	frames, seconds := float64(v.Frames), v.Duration.Seconds()
	for _, denominator := range []float64{1, 1001, 1000} {
		usual := math.Round(frames/seconds*denominator) / denominator
		if math.Abs(frames/usual-seconds) < roundingError {
			return usual
		}
	}
	return frames / seconds
}

// framesAt returns how many frames the video has at another rate.
func (v Video) framesAt(fps rate) float64 { return float64(v.Frames) / v.rate() * float64(fps) }

// frameSampling has a config's keys about the choice of frames. frames and fps are 0 where they are not set.
type frameSampling struct {
	isOn                         bool
	frames, minFrames, maxFrames count
	fps                          rate
}

func readSampling(c config, s frameSampling) (frameSampling, error) {
	if string(c.entries["fps"]) == "null" {
		s.fps = 0
	}
	err := c.decode(map[string]any{
		"do_sample_frames": &s.isOn, "num_frames": &s.frames, "fps": &s.fps,
		"min_frames": &s.minFrames, "max_frames": &s.maxFrames,
	})
	return s, err
}

// ifOn returns nil where the processor would take every frame.
func (s frameSampling) ifOn(choose Chooser) Chooser {
	if !s.isOn || s.frames == 0 && s.fps == 0 {
		return nil
	}
	return choose
}

func (s frameSampling) count(v Video) int {
	if s.frames > 0 {
		return int(s.frames)
	}
	return max(int(min(v.framesAt(s.fps), convert.MaxBatch+1)), 1)
}

// evenly is the choice of the classes that have none of their own. It repeats frames where the library would fail for
// want of them, as the other choices do too.
func (s frameSampling) evenly(v Video) []int {
	numbers := make([]int, s.count(v))
	for i := range numbers {
		numbers[i] = i * v.Frames / len(numbers)
	}
	return numbers
}

// likeQwen2 chooses a whole number of patches' frames.
func (s frameSampling) likeQwen2(v Video, patchFrames int) []int {
	patch := float64(patchFrames)
	n := math.RoundToEven(float64(s.frames)/patch) * patch
	if s.frames == 0 {
		limit := min(int(s.maxFrames), v.Frames) / patchFrames * patchFrames
		n = min(max(v.framesAt(s.fps), float64(s.minFrames)), float64(limit))
		n = math.Floor(n/patch) * patch
	}
	n = max(n, 1)
	return arange(0, float64(v.Frames)/n, int(n), v.Frames)
}

func (s frameSampling) likeQwen3(v Video) []int {
	n := min(max(v.Frames, int(s.minFrames)), int(s.maxFrames))
	switch {
	case s.frames > 0:
		n = int(s.frames)
	case s.fps > 0:
		n = min(max(int(v.framesAt(s.fps)), int(s.minFrames)), int(s.maxFrames), v.Frames)
	}
	return linspace(0, v.Frames-1, max(n, 1), math.RoundToEven)
}

// likeSmolVLM leaves out the first and the last second of a long video.
func (s frameSampling) likeSmolVLM(v Video) []int {
	seconds := float64(v.Frames) / v.rate()
	n := max(int(min(math.RoundToEven(float64(s.fps)*seconds), float64(s.frames))), 1)
	first, last := 0, v.Frames-1
	if seconds-2 > float64(s.frames)*float64(s.fps) {
		first = int(v.rate())
		last = min(int(float64(v.Frames)-v.rate()), last)
	}
	if first >= last {
		first, last = 0, v.Frames-1
	}
	return slices.Compact(linspace(first, last, n, math.Floor))
}

// arange is PyTorch's, which works in float32, followed by truncation. It gives at most n numbers, all below end.
func arange(first, step float64, n, end int) (numbers []int) {
	for i := range n {
		if exact := first + float64(float64(i)*step); exact < float64(end) {
			numbers = append(numbers, min(int(float32(exact)), end-1))
		}
	}
	return numbers
}

// linspace is NumPy's, followed by rounding.
func linspace(first, last, n int, round func(float64) float64) []int {
	if n == 1 {
		return []int{first}
	}
	numbers, step := make([]int, n), float64(last-first)/float64(n-1)
	for i := range numbers {
		// The inner conversion keeps the compiler from fusing the product with the sum, which would round differently.
		numbers[i] = int(round(float64(float64(i)*step) + float64(first)))
	}
	numbers[n-1] = last
	return numbers
}

// count is a number of frames, or 0 for none.
type count int

func (c *count) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*length)(c))
	if *c > convert.MaxBatch {
		return errOutOfRange
	}
	return err
}

// rate is in frames a second, or is 0 for none.
type rate float64

func (r *rate) UnmarshalJSON(data []byte) error {
	const maxRate = 1e6
	err := json.Unmarshal(data, (*float64)(r))
	if *r < 0 || *r > maxRate {
		return errOutOfRange
	}
	return err
}
