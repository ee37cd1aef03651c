package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"image"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/kernel"
	"github.com/vidinfer/vidinfer/stages/motion"
	"github.com/vidinfer/vidinfer/stages/sink"
)

type (
	frameStream = vidinfer.FrameStream
	joined      = pipeline.Joined[*vidinfer.FrameMotion, *infer.Inference]
)

// motionAndObjects is the graph of samples/graph, without its filter and its sink.
func motionAndObjects(task vidinfer.Task) vidinfer.Graph[joined] {
	return func(job *vidinfer.Job, frames frameStream) pipeline.Stream[joined] {
		branches := pipeline.FanOut(frames, 2, (*interop.Frame).Retain)
		motions := vidinfer.EachPair(job.Motion(branches[0], motion.Config{}))
		return pipeline.Join(motions, job.Track(job.Infer(branches[1], task)))
	}
}

// lines holds JSON lines by input.
type lines map[int][]string

func (l lines) add(t *testing.T, input int, result any) {
	t.Helper()
	line, err := json.Marshal(result)
	require.NoError(t, err)
	l[input] = append(l[input], string(line))
}

func TestAGraphMadeByHandGivesWhatTheLoopsGive(t *testing.T) {
	inputs := vidinfer.Inputs(walking(t), spotClip(t, "x=-200+4*round(25*t):y=80"))
	model := open(t, tm.Spotter(1, 160).Save(t))
	for _, task := range []vidinfer.Task{{Model: model}, {Model: model, Gate: true}} {
		config := vidinfer.Config{OwnDevice: devicetest.Open(t, "auto")}
		wantMotion, wantObjects, gotMotion, gotObjects := lines{}, lines{}, lines{}, lines{}
		for batch, err := range vidinfer.Motion(t.Context(), inputs, motion.Config{}, config) {
			require.NoError(t, err)
			for _, pair := range batch.Pairs {
				wantMotion.add(t, pair.Current.Input, pair)
			}
		}
		tracking := task
		tracking.Track = true
		for inference, err := range vidinfer.Infer(t.Context(), inputs, tracking, config) {
			require.NoError(t, err)
			wantObjects.add(t, inference.Frame.Input, inference)
		}

		for both, err := range vidinfer.Run(t.Context(), inputs, config, motionAndObjects(task)) {
			require.NoError(t, err)
			frame := both.Right.Frame
			gotObjects.add(t, frame.Input, both.Right)
			require.Equal(t, frame.Number > 0, both.HasLeft)
			if both.HasLeft {
				gotMotion.add(t, frame.Input, both.Left)
			}
		}
		require.Contains(t, wantObjects[1][99], `"track":1`)
		assert.Equal(t, wantObjects, gotObjects)
		assert.Equal(t, wantMotion, gotMotion)
	}
}

func TestATrackerInOneBranchChangesNoOtherBranch(t *testing.T) {
	classifier := vidinfer.Task{Model: open(t, tm.Means("probabilities", 1, 3, 8, 8).Save(t))}
	classifier.Config = infer.Config{Head: infer.Classify, Preprocess: func(s *convert.Spec) { s.Scale = []float64{40} }}
	detector, clip := vidinfer.Task{Model: open(t, tm.Spotter(1, 160).Save(t)), Track: true}, walking(t)
	config := vidinfer.Config{Source: source.Config{Selection: source.Selection{Limit: 1}}}
	want := inferAll(t, classifier, config, clip)[0][0].Classes
	require.Less(t, want[len(want)-1].Score, 0.1, "a tracker's threshold would remove this class")

	type both = pipeline.Joined[*infer.Inference, *infer.Inference]
	graph := func(job *vidinfer.Job, frames frameStream) pipeline.Stream[both] {
		branches := pipeline.FanOut(frames, 2, (*interop.Frame).Retain)
		return pipeline.Join(job.Infer(branches[0], detector), job.Infer(branches[1], classifier))
	}
	var got []infer.Class
	for results, err := range vidinfer.Run(t.Context(), vidinfer.Inputs(clip), config, graph) {
		require.NoError(t, err)
		got = results.Right.Classes
	}
	assert.Equal(t, want, got)
}

// counting replaces each frame with a view whose release is counted.
func counting(unreleased *atomic.Int64, onFrame func()) func(*interop.Frame) (*interop.Frame, error) {
	return func(frame *interop.Frame) (*interop.Frame, error) {
		onFrame()
		view := frame.View(frame.ROI)
		release := view.OnRelease
		unreleased.Add(1)
		view.OnRelease = func() {
			unreleased.Add(-1)
			release()
		}
		return view, nil
	}
}

func TestAGraphLeaksNothingAndReportsEveryInputWhereverItStops(t *testing.T) {
	clip, model := walking(t), open(t, tm.Spotter(1, 160).Save(t))
	inputs, device := vidinfer.Inputs(clip, clip, clip), devicetest.Open(t, "auto")
	errStage := errors.New("a stage failed")
	for seed := range uint64(16) {
		random := rand.New(rand.NewPCG(seed, 0))
		how, at := []string{"cancel at a frame", "cancel at a result", "break", "fail"}[seed%4], random.IntN(70)
		ctx, cancel := context.WithCancel(t.Context())
		var unreleased, frames atomic.Int64
		reported := map[int]int{}
		config := vidinfer.Config{OwnDevice: device, Jobs: 2, Batch: random.IntN(9)}
		config.Source.Live = new(seed >= 12)
		config.OnDone = func(r vidinfer.Report) {
			reported[r.Input]++
			assert.NotEqual(t, vidinfer.Failed, r.Status, "seed %d: %+v", seed, r)
		}
		config.OnFrame = counting(&unreleased, func() {
			if frames.Add(1) > int64(at) && how == "cancel at a frame" {
				cancel()
			}
		})
		task := vidinfer.Task{Model: model, Gate: seed%3 == 0}
		graph := func(job *vidinfer.Job, frames frameStream) pipeline.Stream[joined] {
			return vidinfer.Write(job, motionAndObjects(task)(job, frames), vidinfer.SinkFunc[joined](func(j joined) error {
				if how == "fail" && j.Right.Frame.Number >= at/3 {
					return errStage
				}
				return nil
			}))
		}

		var last error
		results := 0
		for _, last = range vidinfer.Run(ctx, inputs, config, graph) {
			results++
			if results > at && how == "break" {
				break
			}
			if results > at && how == "cancel at a result" {
				cancel()
			}
		}
		cancel()
		want := map[string]error{
			"break":              nil,
			"fail":               errStage,
			"cancel at a frame":  context.Canceled,
			"cancel at a result": context.Canceled,
		}[how]
		assert.ErrorIs(t, last, want, "seed %d", seed)
		assert.Zero(t, unreleased.Load(), "seed %d", seed)
		assert.Equal(t, map[int]int{0: 1, 1: 1, 2: 1}, reported, "seed %d", seed)
	}
}

func TestACancelledJobReportsCamerasAsWorkingAndFilesAsUnfinished(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	endless := (&producer{count: 1 << 30}).inputs()[0]
	inputs := []source.Input{ownCamera(walking(t)), endless, endless}
	reports := map[int]vidinfer.Report{}
	config := vidinfer.Config{Jobs: 1, OnDone: func(r vidinfer.Report) { reports[r.Input] = r }}
	for frame := range vidinfer.Frames(ctx, inputs, config) {
		if frame != nil && frame.Input == 1 {
			cancel()
		}
	}
	for input, want := range []vidinfer.Status{vidinfer.OK, vidinfer.Skipped, vidinfer.Skipped} {
		assert.Equal(t, want, reports[input].Status, input)
		assert.True(t, reports[input].Stopped)
	}
	assert.NoError(t, reports[0].Err)
	assert.ErrorIs(t, reports[1].Err, context.Canceled)
	assert.Equal(t, []sink.Ending{sink.KeepPartial, sink.Discard}, []sink.Ending{reports[1].Ending(), reports[2].Ending()})
}

// ownCamera plays a file in real time in a job of its own, and passes its frames on as a caller's own.
func ownCamera(path string) source.Input {
	return source.Input{Name: "own", OwnFrames: func(ctx context.Context) iter.Seq2[*interop.Frame, error] {
		return func(yield func(*interop.Frame, error) bool) {
			config := vidinfer.Config{Device: "go", Source: source.Config{Live: new(true)}}
			for frame, err := range vidinfer.Frames(ctx, vidinfer.Inputs(path), config) {
				if err != nil {
					yield(nil, err)
				} else if !yield(frame.Retain(), nil) {
					return
				}
			}
		}
	}}
}

func TestACameraPassedThroughOwnFramesStaysLive(t *testing.T) {
	camera := ownCamera(walking(t))
	synctest.Test(t, func(t *testing.T) {
		var report vidinfer.Report
		config := vidinfer.Config{Device: "go", OnDone: func(r vidinfer.Report) { report = r }}
		config.Source.Limit = 6
		next := 0
		for frame, err := range vidinfer.Frames(t.Context(), []source.Input{camera}, config) {
			require.NoError(t, err)
			require.Equal(t, next+frame.Dropped, frame.Number)
			next = frame.Number + 1
			time.Sleep(400 * time.Millisecond)
		}
		assert.Equal(t, []any{vidinfer.OK, 6, next - 6}, []any{report.Status, report.Frames, report.Dropped})
		assert.Greater(t, report.Dropped, 30)
	})
}

func TestLiveAFilterBeforeAJoinStallsNoCamera(t *testing.T) {
	t.Parallel()
	media := startMedia(t, "cam")
	task := vidinfer.Task{Model: open(t, tm.Spotter(1, 160).Save(t))}
	var seen atomic.Int32
	graph := func(job *vidinfer.Job, frames frameStream) pipeline.Stream[joined] {
		everyTenth := pipeline.Filter(frames, func(context.Context, *interop.Frame) (bool, error) {
			return seen.Add(1)%10 == 0, nil
		})
		return motionAndObjects(task)(job, everyTenth)
	}
	var dropped, gaps, last int
	config := vidinfer.Config{Batch: 32, Source: patient}
	config.Source.Limit = 50
	for both, err := range vidinfer.Run(t.Context(), vidinfer.Inputs("rtsp://"+media.RTSP+"/cam"), config, graph) {
		require.NoError(t, err)
		frame := both.Right.Frame
		// A camera that was not up at once starts with a gap, whose own frame the filter removes.
		assert.Equal(t, frame.GapsSoFar > gaps, frame.Gap)
		gaps = frame.GapsSoFar
		assert.Equal(t, last > 0, both.HasLeft)
		if last == 0 {
			assert.Less(t, seen.Load(), int32(50), "the first result waits for no batch of 32, nor for the input's end")
		}
		dropped += frame.Dropped
		last = frame.Number
	}
	assert.Equal(t, 49+dropped, last)
}

func TestTheHookKeepsDropsReplacesOrFails(t *testing.T) {
	clip, errHook := walking(t), errors.New("the hook refused it")
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		config := vidinfer.Config{OwnDevice: device, Source: source.Config{Selection: source.Selection{Limit: 8}}}
		config.OnFrame = func(frame *interop.Frame) (*interop.Frame, error) {
			switch {
			case frame.Input == 1 && frame.Number == 1:
				return nil, errHook
			case frame.Number%4 == 1:
				return nil, nil
			case frame.Number%4 == 2:
				return frame.View(image.Rect(0, 0, 32, 32)), nil
			case frame.Number%4 == 3:
				painted, err := frame.Clone()
				if err == nil {
					clear(painted.Planes[0].Memory.Bytes()[painted.Planes[0].Offset:][:painted.Planes[0].Pitch*painted.Height])
				}
				return painted, err
			}
			return frame, nil
		}
		rows, levels := map[int][]int{}, map[int]float32{}
		var failures []error
		for batch, err := range vidinfer.Tensors(t.Context(), vidinfer.Inputs(clip, clip), oneLevel, config) {
			if err != nil {
				failures = append(failures, err)
				continue
			}
			values, err := batch.Tensor.Float32s()
			require.NoError(t, err)
			for i, row := range batch.Rows {
				rows[row.Input] = append(rows[row.Input], row.Number)
				levels[row.Number] = values[i]
				assert.Equal(t, row.Number%4 == 2, row.Geometry.Picture.Dx() == 32)
			}
		}
		assert.Equal(t, map[int][]int{0: {0, 2, 3, 4, 6, 7}, 1: {0}}, rows)
		assert.Less(t, levels[3], float32(10))
		assert.InDelta(t, levels[0], levels[4], 2, "painting a clone leaves the decoder's references alone")
		require.Len(t, failures, 1)
		assert.ErrorIs(t, failures[0], errHook)
		assert.ErrorContains(t, failures[0], "spot.mp4: frame 1: ")
	})
}

func TestFramesAreSharedOutAmongDevices(t *testing.T) {
	clip := walking(t)
	counts, devices := map[int]int{}, map[string]bool{}
	config := vidinfer.Config{Device: "go,opencl", OnDone: func(r vidinfer.Report) {
		assert.Equal(t, 100, counts[r.Input], "a report follows its last frame")
		devices[r.Route.Device] = true
	}}
	for frame, err := range vidinfer.Frames(t.Context(), vidinfer.Inputs(clip, clip, clip, clip), config) {
		require.NoError(t, err)
		require.Equal(t, counts[frame.Input], frame.Number)
		counts[frame.Input]++
	}
	assert.Len(t, counts, 4)
	assert.Len(t, devices, 2)
}

func TestSinksInTwoBranchesEndEachInputsFiles(t *testing.T) {
	folder, clip := t.TempDir()+"/", walking(t)
	inputs := []source.Input{{Path: clip, Name: "good"}, {Path: clip, Name: "bad"}}
	tensors, err := sink.CreateTensors(t.Context(), sink.TensorConfig{Path: folder, Spec: small, Inputs: inputs})
	require.NoError(t, err)
	objects, err := sink.CreateInferences(t.Context(), sink.InferenceConfig{Path: folder, Inputs: inputs})
	require.NoError(t, err)
	task, errBad := vidinfer.Task{Model: open(t, tm.Spotter(1, 160).Save(t))}, errors.New("it is bad")
	graph := func(job *vidinfer.Job, frames frameStream) pipeline.Stream[struct{}] {
		checked := pipeline.Filter(frames, func(_ context.Context, frame *interop.Frame) (bool, error) {
			if frame.Source == "bad" && frame.Number == 5 {
				job.FailInput(frame.Input, errBad)
			}
			return true, nil
		})
		branches := pipeline.FanOut(checked, 2, (*interop.Frame).Retain)
		return pipeline.Merge(
			pipeline.Discard(vidinfer.Write(job, job.Convert(branches[0], small), vidinfer.TensorSink(tensors))),
			pipeline.Discard(vidinfer.Write(job, job.Infer(branches[1], task), objects)),
		)
	}
	var failures []error
	for _, err := range vidinfer.Run(t.Context(), inputs, vidinfer.Config{}, graph) {
		failures = append(failures, err)
	}
	require.Len(t, failures, 1)
	assert.ErrorIs(t, failures[0], errBad)

	written, err := filepath.Glob(folder + "[^.]*")
	require.NoError(t, err)
	assert.Equal(t, []string{folder + "good.jsonl", folder + "good.npy"}, written, "before the sinks are closed")
	require.NoError(t, errors.Join(tensors.Close(sink.Finish), objects.Close(sink.Finish)))
	text, err := os.ReadFile(folder + "good.jsonl")
	require.NoError(t, err)
	assert.Equal(t, 100, strings.Count(string(text), "\n"))
}

func TestAUsersKernelFeedsAModel(t *testing.T) {
	task := vidinfer.Task{Model: open(t, tm.Identity(tm.U8, 1, 64, 96, 3).Save(t)), Config: infer.Config{Head: infer.Raw}}
	config, clip := vidinfer.Config{Device: "opencl"}, testclip.Awkward(t)["closed.mp4"]
	config.Source.Limit = 3
	plain := inferAll(t, task, config, clip)[0]

	task.Kernel, config.Device = &invert, "auto"
	inverted := inferAll(t, task, config, clip)[0]
	require.Len(t, inverted, 3)
	for i, got := range inverted {
		for k, level := range plain[i].Outputs[0].Data {
			require.Equal(t, 255-level, got.Outputs[0].Data[k])
		}
	}

	task.Kernel = &kernel.Source{Text: "#pragma vidinfer output i32\n" + invert.Text}
	for _, err := range vidinfer.Infer(t.Context(), vidinfer.Inputs(clip), task, config) {
		assert.ErrorContains(t, err, "must give what the input")
	}
}

func TestAWrongGraphIsAnErrorBeforeAnyInputIsOpened(t *testing.T) {
	config := vidinfer.Config{OnOpen: func(int, source.Info) { t.Error("an input was opened") }}
	for want, graph := range map[string]vidinfer.Graph[*vidinfer.Batch]{
		"zero value": func(*vidinfer.Job, frameStream) (none pipeline.Stream[*vidinfer.Batch]) { return none },
		"leads nowhere": func(job *vidinfer.Job, frames frameStream) pipeline.Stream[*vidinfer.Batch] {
			return job.Convert(pipeline.FanOut(frames, 2, (*interop.Frame).Retain)[0], small)
		},
		"feeds two stages": func(job *vidinfer.Job, frames frameStream) pipeline.Stream[*vidinfer.Batch] {
			return pipeline.Merge(job.Convert(frames, small), job.Convert(frames, small))
		},
		"-1": func(job *vidinfer.Job, frames frameStream) pipeline.Stream[*vidinfer.Batch] {
			return job.Convert(frames, convert.Spec{Width: -1, Height: 8})
		},
	} {
		var errs []error
		for _, err := range vidinfer.Run(t.Context(), vidinfer.Inputs(walking(t)), config, graph) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		assert.ErrorContains(t, errs[0], want)
	}
}

func TestAUsersKernelOnFramesFeedsAnyStage(t *testing.T) {
	const text = `kernel void stripe(const VI_IMAGE(frame), VI_IMAGE(out)) {
		vi_set_sample(out, 0, get_global_id(0), get_global_id(1), get_global_id(0) % 2 * 200);
	}`
	sameSize := func(in kernel.Formats) (kernel.Format, error) {
		return kernel.Format{Pixels: interop.Gray8, Width: in["frame"].Width, Height: in["frame"].Height}, nil
	}
	config := kernel.Config{Source: kernel.Source{Text: text}, Params: []kernel.Param{
		{Name: "frame", Kind: kernel.Image},
		{Name: "out", Kind: kernel.Image, Direction: kernel.Out, Output: sameSize},
	}}
	graph := func(job *vidinfer.Job, frames frameStream) pipeline.Stream[*vidinfer.Batch] {
		job.NeedOpenCL()
		striped := pipeline.Late(frames, func(frames frameStream) (frameStream, error) {
			stripe, err := kernel.New(job.Device(), config)
			if err != nil {
				return frames, err
			}
			job.Defer(stripe.Close)
			return pipeline.Map(frames, 2, func(_ context.Context, frame *interop.Frame) (*interop.Frame, error) {
				defer frame.Release()
				made, err := stripe.Run(kernel.Args{"frame": frame})
				return made.Frames["out"], err
			}), nil
		})
		return job.Convert(striped, oneLevel)
	}
	next := 0
	for batch, err := range vidinfer.Run(t.Context(), vidinfer.Inputs(walking(t)), vidinfer.Config{}, graph) {
		require.NoError(t, err)
		levels, err := batch.Tensor.Float32s()
		require.NoError(t, err)
		for i, row := range batch.Rows {
			require.Equal(t, next, row.Number)
			require.InDelta(t, 100, levels[i], 1)
			next++
		}
	}
	assert.Equal(t, 100, next)
}

func TestAModelMayBeAddedOnceTheDeviceIsOpen(t *testing.T) {
	task := vidinfer.Task{Model: open(t, tm.Spotter(1, 160).Save(t)), Track: true}
	graph := func(job *vidinfer.Job, frames frameStream) vidinfer.InferenceStream {
		return pipeline.Late(frames, func(frames frameStream) (vidinfer.InferenceStream, error) {
			return job.Infer(frames, task), nil
		})
	}
	config, tracks := vidinfer.Config{Source: source.Config{Selection: source.Selection{Limit: 2}}}, []int{}
	for inference, err := range vidinfer.Run(t.Context(), vidinfer.Inputs(walking(t)), config, graph) {
		require.NoError(t, err)
		tracks = append(tracks, inference.Detections[0].Track)
	}
	assert.Equal(t, []int{1, 1}, tracks)
}

func TestAStagesErrorNeverPassesForOneInputs(t *testing.T) {
	graph := func(_ *vidinfer.Job, frames frameStream) frameStream {
		return pipeline.Filter(frames, func(context.Context, *interop.Frame) (bool, error) {
			return false, &vidinfer.InputError{Source: "other.mp4", Err: os.ErrNotExist}
		})
	}
	var last error
	for _, err := range vidinfer.Run(t.Context(), (&producer{count: 1}).inputs(), vidinfer.Config{}, graph) {
		last = err
	}
	require.ErrorIs(t, last, os.ErrNotExist)
	assert.NotErrorAs(t, last, new(*vidinfer.InputError))
}

func TestASinkThatWaitsHoldsUpNoOtherSink(t *testing.T) {
	const count = 20
	fastDone, written := make(chan struct{}), 0
	waiting := vidinfer.SinkFunc[*interop.Frame](func(*interop.Frame) error {
		<-fastDone
		return nil
	})
	fast := vidinfer.SinkFunc[*interop.Frame](func(*interop.Frame) error {
		written++
		if written == count {
			close(fastDone)
		}
		return nil
	})
	graph := func(job *vidinfer.Job, frames frameStream) frameStream {
		branches := pipeline.FanOut(frames, 2, (*interop.Frame).Retain)
		newest := pipeline.DropOldest(branches[0], 1, nil)
		return pipeline.Merge(vidinfer.Write(job, newest, waiting), vidinfer.Write(job, branches[1], fast))
	}
	for _, err := range vidinfer.Run(t.Context(), (&producer{count: count}).inputs(), vidinfer.Config{}, graph) {
		require.NoError(t, err)
	}
	assert.Equal(t, count, written)
}
