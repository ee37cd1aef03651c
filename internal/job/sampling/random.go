package sampling

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/source"
)

// Recipe is a vidinfer.ClipRecipe, which documents the fields.
type Recipe struct {
	Length              int
	Segments            bool
	Views               int
	CropArea, CropRatio [2]float64
	CropShorterSide     [2]int
	FlipChance          float64
	Seed                uint64
	Epoch               int
}

// Validate reports the first thing that is wrong with the recipe, or that does not go with a video's selection.
func (r Recipe) Validate(selection source.Selection, spec convert.Spec) error {
	switch {
	case r.Length < 1 || r.Length > convert.MaxBatch:
		return fmt.Errorf("length %d: want 1 to %d", r.Length, convert.MaxBatch)
	case r.Views < 0:
		return fmt.Errorf("%d views: want 1 or more, or 0 for random clips", r.Views)
	case !(r.FlipChance >= 0 && r.FlipChance <= 1):
		return fmt.Errorf("flip chance %g: want a number from 0 to 1", r.FlipChance)
	case HasOwnOrder(selection) || selection.Keyframes || selection.Limit > 0 || selection.Part != source.Part{}:
		return errors.New(
			"frames, times, keyframes and limit do not go with random clips: give a length, and every, fps, count or segments")
	case selection.Count != 0 && selection.Count != r.Length:
		return errors.New("count spreads a clip over its whole video, so it must equal length")
	case r.Segments && (selection.Every > 0 || selection.FPS > 0 || selection.Count > 0):
		return errors.New("give at most one of every, fps, count and segments")
	}
	return r.validateCrop(spec)
}

// Draw holds the random choices of one clip.
type Draw struct {
	Flip bool
	// Crop is nil if the recipe has no random crop.
	Crop *Crop

	recipe Recipe
	// places holds a fraction from 0 to just below 1 for each segment, or else one fraction for the clip's start.
	places []float64
}

// Draw makes the choices of the clip with the given number. They follow from the recipe and that number alone. The
// recipe must be valid.
func (r Recipe) Draw(number int, spec convert.Spec) Draw {
	var seed [32]byte
	for i, word := range []uint64{r.Seed, uint64(r.Epoch), uint64(number)} {
		binary.LittleEndian.PutUint64(seed[8*i:], word)
	}
	random := rand.New(rand.NewChaCha8(seed))
	d := Draw{recipe: r, places: make([]float64, 1)}
	d.Flip = random.Float64() < r.FlipChance
	d.Crop = r.drawCrop(random, spec)
	if r.Segments {
		d.places = make([]float64, r.Length)
	}
	for i := range d.places {
		if r.Views > 0 {
			view := uint(number) % uint(r.Views)
			d.places[i] = (float64(view) + 0.5) / float64(r.Views)
		} else {
			d.places[i] = random.Float64()
		}
	}
	return d
}

// Select narrows a video's selection to the clip's frames. The selection must not have a Count, which leaves no choice.
func (d Draw) Select(selection source.Selection, timeline source.Timeline) (source.Selection, error) {
	first, end := timeline.Search(selection.Start), timeline.Frames
	if selection.End > 0 {
		end = timeline.Search(selection.End)
	}
	if first >= end {
		return selection, ErrNoFrame
	}
	selection.Repeat = true
	switch {
	case d.recipe.Segments:
		selection.Frames = d.frameOfEachSegment(first, end-first)
		return selection, nil
	case selection.FPS > 0:
		selection.Start = d.startAtRate(selection, timeline, first)
	default:
		step := min(max(selection.Every, 1), end)
		starts := max(end-first-(d.recipe.Length-1)*step, 1)
		selection.Start = timeline.Time(first + pick(d.places[0], starts))
	}
	selection.Limit = d.recipe.Length
	return selection, nil
}

// pick turns a fraction into one of the numbers from 0 to n−1.
func pick(fraction float64, n int) int { return min(int(fraction*float64(n)), n-1) }

// frameOfEachSegment divides count frames into equal segments, and picks a frame of each, as Temporal Segment Networks
// do. A frame comes twice only if there are fewer frames than segments.
func (d Draw) frameOfEachSegment(first, count int) []int {
	segments := len(d.places)
	numbers := make([]int, segments)
	for k, place := range d.places {
		if d.recipe.Views > 0 || count < segments {
			numbers[k] = first + min(int((float64(k)+place)*float64(count)/float64(segments)), count-1)
			continue
		}
		// Random places need segments of whole frames, or two neighbours could pick the frame that they share.
		from, to := k*count/segments, (k+1)*count/segments
		numbers[k] = first + from + pick(place, to-from)
	}
	return numbers
}

// startAtRate returns the start of a clip that takes the frame on show at each tick of a rate. Starts are spread evenly
// over time, and not over frames, since a frame of a variable rate may be on show for long.
func (d Draw) startAtRate(selection source.Selection, timeline source.Timeline, first int) time.Duration {
	// endMargin keeps the last tick inside the video, although containers round times to a millisecond.
	const endMargin = 2 * time.Millisecond
	end := timeline.Time(timeline.Frames)
	if selection.End > 0 {
		end = min(end, selection.End)
	}
	earliest := timeline.Time(first)
	spare := (end - endMargin - earliest).Seconds() - float64(d.recipe.Length-1)/selection.FPS
	if spare <= 0 {
		return earliest
	}
	at := earliest + seconds(d.places[0]*spare)

	// Ticks that fall near the change from one frame to the next would repeat and skip frames, even at the video's own
	// rate. So the start moves to the middle of its frame, or of a part of the frame that lasts about one tick.
	number := timeline.Search(at+1) - 1
	shown := timeline.Time(number)
	duration := (timeline.Time(number+1) - shown).Seconds()
	part := duration / max(math.Round(duration*selection.FPS), 1)
	middle := (math.Floor((at-shown).Seconds()/part) + 0.5) * part
	return min(shown+seconds(middle), earliest+seconds(spare))
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
