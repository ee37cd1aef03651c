package vidinfer

import (
	"cmp"
	"context"
	"image"
	"iter"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/shots"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// ShotOptions says what to make of each shot. The zero value gives no pictures.
type ShotOptions struct {
	// Pictures gives each shot a picture, from a frame that is clear of transitions. About a dozen decoded frames of each
	// open input are then held.
	Pictures bool
	// OnStop, if set, gets a live input's last shots when the job stops before the input has ended, since no more items
	// can then reach the loop. Calls come from one goroutine for each device, before the loop ends.
	OnStop func(*shots.Shot)
}

// Shots decodes the inputs and yields their shots. It is [Run] with the stage [Job.Shots].
func Shots(ctx context.Context, inputs []source.Input, options ShotOptions, config Config,
) iter.Seq2[*shots.Shot, error] {
	return Run(ctx, inputs, config, func(j *Job, frames FrameStream) pipeline.Stream[*shots.Shot] {
		return j.Shots(frames, options)
	})
}

// Shots is the stage that splits each input into shots, with a [shots.Detector]. A shot comes about four seconds of
// video after its last frame, or at its input's end.
func (j *Job) Shots(frames FrameStream, options ShotOptions) pipeline.Stream[*shots.Shot] {
	stage := &shotStage{job: j, options: options, inputs: map[int]*shotInput{}}
	onOpen := j.core.OnOpen
	j.core.OnOpen = func(input int, info source.Info) {
		stage.infos.Store(input, info)
		if onOpen != nil {
			onOpen(input, info)
		}
	}

	branches := pipeline.FanOut(frames, 3, (*interop.Frame).Retain)
	thumbnails := pipeline.Flatten(pipeline.Map(j.Convert(branches[0], shots.ThumbnailSpec()), 1, thumbnailsOf))
	neededPairs := j.core.Needs.Pairs
	scenes := pipeline.Flatten(pipeline.Map(j.Motion(branches[1], motion.Config{}), 1, scenesOf))
	j.core.Needs.Pairs = neededPairs // a single picture has no motion, but it is a shot
	samples := pipeline.Map(branches[2], 1, stage.sampleOf)
	// Join holds a branch at each flush until the slowest has got there. The buffers let the quick branches go on taking
	// frames meanwhile, so that the motion search never runs dry.
	const inFlight = 512
	measured := pipeline.Join(pipeline.Buffer(thumbnails, inFlight), scenes)
	joined := pipeline.Join(pipeline.Buffer(samples, inFlight), measured)
	return pipeline.Process(joined, pipeline.Processor[shotEvidence, *shots.Shot]{
		Item: stage.add, InputEnded: stage.endInput, Close: stage.close,
	})
}

// shotEvidence is what the three branches give for one frame. Only the scene can be missing.
type shotEvidence = pipeline.Joined[bareSample, pipeline.Joined[frameThumbnail, frameScene]]

// bareSample is a sample that still lacks its thumbnail and its scene. It owns its frame, if it has one.
type bareSample struct{ shots.Sample }

func (s bareSample) Release() {
	if s.Frame != nil {
		s.Frame.Release()
	}
}

type frameThumbnail struct {
	interop.Stamp
	rgb []byte
}

type frameScene struct {
	interop.Stamp
	scene motion.Scene
}

func thumbnailsOf(_ context.Context, batch *Batch) (pipeline.Items[frameThumbnail], error) {
	defer batch.Release()
	mapped, err := batch.Tensor.Map(interop.Read)
	if err != nil {
		return nil, err
	}
	rgb := slices.Clone(mapped)
	thumbnails := make(pipeline.Items[frameThumbnail], len(batch.Rows))
	for i, row := range batch.Rows {
		thumbnails[i] = frameThumbnail{row.Stamp, rgb[i*shots.ThumbnailBytes:][:shots.ThumbnailBytes]}
	}
	return thumbnails, batch.Tensor.Unmap()
}

func scenesOf(_ context.Context, batch *MotionBatch) (pipeline.Items[frameScene], error) {
	defer batch.Release()
	scenes := make(pipeline.Items[frameScene], len(batch.Pairs))
	for i, pair := range batch.Pairs {
		scenes[i] = frameScene{pair.Current.Stamp, pair.Scene}
	}
	return scenes, nil
}

type shotStage struct {
	job     *Job
	options ShotOptions
	inputs  map[int]*shotInput
	// infos maps each open input to its source.Info. The inputs' goroutines write to it.
	infos sync.Map
}

type shotInput struct {
	detector *shots.Detector
	// previous and last are the stamps of the input's last two frames. They are equal after its first frame.
	previous, last interop.Stamp
}

func (s *shotStage) sampleOf(_ context.Context, frame *interop.Frame) (bareSample, error) {
	sample := shots.Sample{Stamp: frame.Stamp, Size: frame.Size(), Region: frame.Region()}
	if s.options.Pictures {
		sample.Frame = frame
	} else {
		frame.Release()
	}
	return bareSample{sample}, nil
}

func (s *shotStage) add(_ context.Context, evidence shotEvidence, emit func(*shots.Shot) error) error {
	defer evidence.Release()
	sample := evidence.Left.Sample
	sample.Thumbnail = evidence.Right.Left.rgb
	if evidence.Right.HasRight {
		sample.Scene = &evidence.Right.Right.scene
	}
	input := s.inputs[sample.Input]
	if input == nil {
		input = &shotInput{detector: shots.NewDetector(s.renderer()), last: sample.Stamp}
		s.inputs[sample.Input] = input
	}
	input.previous, input.last = input.last, sample.Stamp
	ended, err := input.detector.Add(sample)
	return cmp.Or(err, emitShots(ended, emit))
}

func (s *shotStage) renderer() shots.Renderer {
	if !s.options.Pictures {
		return nil
	}
	return func(frame *interop.Frame) (*image.RGBA, error) {
		canvas, err := sink.NewCanvas(s.job.Device(), frame, interop.MaxSide)
		if err != nil {
			return nil, err
		}
		return canvas.RGBA, nil
	}
}

func emitShots(ended []shots.Shot, emit func(*shots.Shot) error) error {
	for _, shot := range ended {
		if err := emit(&shot); err != nil {
			return err
		}
	}
	return nil
}

func (s *shotStage) endInput(index int, emit func(*shots.Shot) error) error {
	stored, _ := s.infos.LoadAndDelete(index)
	info, _ := stored.(source.Info)
	input := s.inputs[index]
	if input == nil {
		return nil
	}
	delete(s.inputs, index)
	if inputs := s.job.core.Inputs; info.Still && index < len(inputs) && inputs[index].NamesPicture() {
		info.Duration = 0 // FFmpeg makes one up for some kinds of picture
	}
	ended, err := input.detector.End(input.end(info, s.selectionOf(index)))
	return cmp.Or(err, emitShots(ended, emit))
}

func (s *shotStage) selectionOf(index int) source.Selection {
	config := s.job.core.Source
	if inputs := s.job.core.Inputs; index < len(inputs) {
		config, _ = config.For(inputs[index]) // the input has opened, so it has no error
	}
	return config.Selection
}

// end returns the frame number and the time at which an input's last shot ends. Where frames are skipped, the last
// selected frame stands for those after it, as every other does, as far as the input is known to have them.
func (in *shotInput) end(info source.Info, selection source.Selection) (int, time.Duration) {
	step := max(in.last.Number-in.previous.Number, 1)
	frameTime := max(in.last.Time-in.previous.Time, 0) / time.Duration(step)
	if frameTime == 0 && info.FrameRate > 0 && !info.Still {
		frameTime = time.Duration(float64(time.Second) / info.FrameRate)
	}
	if frameTime == 0 && info.Still { // a video of one frame has a duration, and a picture has none
		frameTime = info.Duration
	}
	total := cmp.Or(info.Frames, int(math.Round(info.Duration.Seconds()*info.FrameRate)))
	frames := max(min(reachOf(selection, step, info.FrameRate), total-in.last.Number), 1)
	if selection.End > 0 && frameTime > 0 {
		const rounding = time.Millisecond // of a container's timestamps
		beforeEnd := math.Ceil(float64(selection.End-rounding-in.last.Time) / float64(frameTime))
		frames = max(min(frames, int(beforeEnd)), 1)
	}
	return in.last.Number + frames, in.last.Time + time.Duration(frames)*frameTime
}

// reachOf returns the most frames that the last selected frame can stand for. It came step frames after the one before.
func reachOf(selection source.Selection, step int, frameRate float64) int {
	switch {
	case selection.Frames != nil || selection.Times != nil:
		return 1
	case selection.FPS > 0 && selection.FPS < frameRate && selection.Limit == 0:
		// The steps are uneven, and the selection's end may lie within a frame. The bound keeps a shot from running on to
		// where the header of a truncated file says that it ends.
		return max(step, int(math.Ceil(min(frameRate/selection.FPS, math.MaxInt32/2)))) + 1
	}
	return max(step, selection.Every)
}

func (s *shotStage) close() {
	for _, input := range s.inputs {
		if s.options.OnStop != nil && !input.last.Received.IsZero() {
			ended, _ := input.detector.End(input.end(source.Info{}, source.Selection{})) // the job has its error already
			for _, shot := range ended {
				s.options.OnStop(&shot)
			}
		}
		input.detector.Close()
	}
}
