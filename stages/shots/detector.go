package shots

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/motion"
)

const (
	// minShot is the shortest shot in seconds, but for an input's first and last. Closer changes count as one.
	minShot = 0.16
	// minFrameSeconds bounds the frames in a second, and with them the memory, whatever the timestamps say.
	minFrameSeconds = 1.0 / 250
	// keptSeconds is how far back the passes look.
	keptSeconds = maxReach
)

// Sample is what a detector reads of one frame.
type Sample struct {
	interop.Stamp
	// Thumbnail is the frame's row of a tensor that was made with [ThumbnailSpec]. The detector does not keep it.
	Thumbnail []byte
	// Scene is the motion from the previous sample's frame. It is nil where the motion stage gives no pair. A detector
	// that gets no scenes still works, but misses more changes between moving shots, and measures no motion.
	Scene *motion.Scene
	// Size is the size of the frame's picture, and Region is the part of it that the thumbnail shows. The zero Region is
	// all of the picture.
	Size   image.Point
	Region image.Rectangle
	// Frame is needed only for pictures. The detector retains the few frames that it may need.
	Frame *interop.Frame
}

// Detector finds the shots of one input. It decides on each frame about four seconds of video later, and holds only
// those seconds' thumbnails. One goroutine may use it at a time.
type Detector struct {
	render Renderer
	history
	// The frames go through three passes, each some way behind the one before. cuts, gradual and counted are the next
	// frames that the passes will look at.
	cuts, gradual, counted int
	blanks                 blankJudge
	dissolves              dissolveJudge
	open                   openShot
	// dropped is the running total of dropped frames, at the last frame that was counted.
	dropped int
}

// openShot adds up the shot whose end is not known yet.
type openShot struct {
	Shot
	clock float64
	// clear sums the motion outside transitions, and all includes them, for a shot that is nothing but transitions.
	clear, all motionSum
	picture    candidate
}

type motionSum struct{ seconds, activeSeconds, travel float64 }

func (s *motionSum) add(f *frame, seconds float64) {
	s.seconds += seconds
	s.activeSeconds += seconds * f.activity
	s.travel += f.camera.travel(f.aspect)
}

// NewDetector returns a detector. If render is not nil, each shot gets a picture, and Close must follow.
func NewDetector(render Renderer) *Detector { return &Detector{render: render} }

// Add takes the input's next frame, and returns the shots that are now known to have ended. A gap in a live input ends
// the open shot at once.
func (d *Detector) Add(sample Sample) (ended []Shot, err error) {
	if len(sample.Thumbnail) != ThumbnailBytes {
		return nil, fmt.Errorf("a thumbnail has %d bytes, and not %d", ThumbnailBytes, len(sample.Thumbnail))
	}
	if d.render != nil && sample.Frame == nil {
		return nil, errors.New("pictures of shots need each sample's frame")
	}
	if d.end() > 0 && (sample.Gap || sample.GapsSoFar != d.at(d.end()-1).stamp.GapsSoFar) {
		if ended, err = d.End(sample.Number, sample.Time); err != nil {
			return ended, err
		}
	}
	d.read(sample)
	more, err := d.advance(false)
	return append(ended, more...), err
}

// End returns the remaining shots. The last one ends at the given frame number and time, which are exclusive. The
// detector then starts afresh.
func (d *Detector) End(endFrame int, endTime time.Duration) ([]Shot, error) {
	defer d.Close()
	if d.end() == 0 {
		return nil, nil
	}
	ended, err := d.advance(true)
	if err != nil {
		return ended, err
	}
	last, err := d.endShot(endFrame, endTime)
	if err != nil {
		return ended, err
	}
	return append(ended, last), nil
}

// Close releases the frames that are held, and forgets the shots that have not been returned.
func (d *Detector) Close() {
	d.forget(d.end())
	d.open.picture.release()
	*d = Detector{render: d.render, dropped: d.dropped}
}

func (d *Detector) read(sample Sample) {
	i := d.end()
	f := d.push()
	f.read(sample.Thumbnail)
	f.stamp = sample.Stamp
	region := cmp.Or(sample.Region, image.Rectangle{Max: sample.Size})
	f.aspect = float64(height) / width
	if !region.Empty() {
		f.aspect = float64(region.Dy()) / float64(region.Dx())
	}
	f.camera = moveOf(sample.Scene, sample.Size, region)
	if scene := sample.Scene; scene != nil {
		f.hasScene, f.cutScore, f.activity = !scene.Cut, scene.CutScore, scene.Activity
	}
	if d.render != nil {
		f.held = sample.Frame.Retain()
	}
	if i == 0 {
		f.isBlank = isBlankAfter(&f.thumbnail, false)
		return
	}
	previous := d.at(i - 1)
	f.clock = previous.clock + max((f.stamp.Time-previous.stamp.Time).Seconds(), minFrameSeconds)
	f.isBlank = isBlankAfter(&f.thumbnail, previous.isBlank)
	f.step = distance(&previous.luma, &f.luma, previous.area.Union(f.area))
	d.keepIfLastOfTick(i)
}

// advance runs each pass as far as the frames ahead of it allow, or to the last frame if the input has ended.
func (d *Detector) advance(hasEnded bool) (ended []Shot, err error) {
	// isReady reports whether the pass before has got some seconds and some frames past frame i.
	isReady := func(i, passed int, seconds float64, count int) bool {
		return i < passed && (hasEnded || passed-i > count && d.seconds(i, passed-1) > seconds+slack)
	}
	for ; isReady(d.cuts, d.end(), maxFlash, cutContextFrames); d.cuts++ {
		d.judgeCut(d.cuts)
		d.thinHeld(d.cuts)
	}
	for ; isReady(d.gradual, d.cuts, maxReach, 2); d.gradual++ {
		d.blanks.judge(&d.history, d.gradual)
		d.dissolves.judge(&d.history, d.gradual)
	}
	if hasEnded {
		d.dissolves.place(&d.history)
	}
	for ; isReady(d.counted, d.gradual, maxRamp, 2); d.counted++ {
		if d.beginsShot(d.counted) {
			next := d.at(d.counted).stamp
			shot, err := d.endShot(next.Number, next.Time)
			if err != nil {
				return ended, err
			}
			ended = append(ended, shot)
		}
		d.count(d.counted)
	}
	if d.counted < d.end() {
		d.forget(min(d.before(d.gradual, keptSeconds, cutContextFrames+1), max(d.counted-1, d.first)))
	}
	return ended, nil
}

func (d *Detector) beginsShot(i int) bool {
	f := d.at(i)
	isLongEnough := f.clock-d.open.clock >= minShot-slack || d.open.Transition == Start
	return i > 0 && f.change != "" && isLongEnough
}

// count adds frame i to the open shot, and opens a shot if there is none.
func (d *Detector) count(i int) {
	f, shot := d.at(i), &d.open
	if shot.Transition == "" {
		shot.First, shot.Transition, shot.clock = f.stamp, f.change, f.clock
		shot.First.Dropped = 0
		if i == 0 {
			shot.Transition = Start
		}
	} else if previous := d.at(i - 1); f.hasScene && f.change == "" && !f.isFlash {
		shot.all.add(f, f.clock-previous.clock)
		if !f.inTransition && !previous.inTransition {
			shot.clear.add(f, f.clock-previous.clock)
		}
	}
	shot.First.Dropped += max(f.stamp.DroppedSoFar-d.dropped, f.stamp.Dropped)
	d.dropped = f.stamp.DroppedSoFar
	shot.picture.offer(f, f.clock-shot.clock)
}

// endShot completes the open shot.
func (d *Detector) endShot(endFrame int, endTime time.Duration) (shot Shot, err error) {
	open := d.open
	d.open = openShot{}
	defer open.picture.release()
	shot = open.Shot
	shot.EndFrame, shot.EndTime = endFrame, endTime
	if sum := cmp.Or(open.clear, open.all); sum.seconds > 0 {
		shot.Activity, shot.CameraMotion = sum.activeSeconds/sum.seconds, sum.travel/sum.seconds
	}
	if frame := open.picture.frame; frame != nil {
		shot.PictureFrame = frame.Number
		shot.Picture, err = d.render(frame)
	}
	return shot, err
}
