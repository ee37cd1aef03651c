package infer

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/interop"
)

// An accelerator's default batch has up to so many pictures, and up to so many pixels.
const gpuBatch, gpuBatchPixels = 32, 8 << 20

// loader makes a runner.
type loader struct {
	*Runner
	engine      Engine
	device      *interop.Device
	accelerated bool
	// size is that of the trial's tensors.
	size image.Point
}

// New loads a model, and tries it on made-up pictures to recognise its head. So a model that cannot serve fails here.
// Tensors are made on the device, which must outlive the runner.
func New(engine Engine, device *interop.Device, model *Model, config Config) (*Runner, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	_, where := engine.Name()
	if path, err := onnx.Cached(model.Path, "focus", onnx.FoldFocus); err == nil { // it only saves time
		model = new(*model)
		model.Path = path
	}
	l := loader{Runner: &Runner{model: model, config: config, notes: slices.Clone(model.notes)}, engine: engine, device: device, accelerated: where != "cpu"}
	if err := l.prepare(); err != nil {
		l.Close()
		return nil, model.failure(err)
	}
	return l.Runner, nil
}

func (l *loader) prepare() (err error) {
	if l.recipe, err = l.model.fit(l.model.usualRecipe(l.config.head()), l.config); err != nil {
		return err
	}
	if err := l.chooseOutputs(); err != nil {
		return err
	}
	if l.converter, err = convert.New(l.device); err != nil {
		return err
	}
	switch l.size = image.Pt(l.recipe.Width, l.recipe.Height); {
	case l.size.X > 0:
	case l.accelerated: // it plans for each size, so the commonest is tried
		l.size = l.recipe.sizeFor(&interop.Frame{Surface: interop.Surface{Width: 1920, Height: 1080}})
	default:
		l.size = image.Pt(256, 256)
	}
	t, err := l.loadBatched()
	if err != nil {
		return err
	}
	if err := l.takeHead(t); err != nil {
		return err
	}
	return l.settle(t)
}

// takeHead recognises it, and takes up its preprocessing. The size stays, since the engine has it.
func (l *loader) takeHead(t trial) (err error) {
	if l.reading, err = t.recognise(); err != nil || l.reading.head == Raw {
		return err
	}
	usual := l.reading.usual
	usual.Width, usual.Height, usual.longest = l.recipe.Width, l.recipe.Height, l.recipe.longest
	final, err := l.model.fit(usual, l.config)
	if err == nil {
		final.Width, final.Height = l.recipe.Width, l.recipe.Height
		l.recipe.Spec = final.Spec
	}
	return err
}

func (l *loader) settle(t trial) error {
	for _, output := range t.outputs {
		l.batched = append(l.batched, hasRows(output, t.rows))
	}
	if l.reading.head.Detects() {
		layers, err := l.layers(portsOf(t.outputs), t.size)
		if err != nil {
			return err
		}
		l.learn(t.size, t.outputs, layers)
		l.threshold = DefaultThreshold
	}
	if l.config.Threshold != nil {
		l.threshold = *l.config.Threshold
	}
	guessed := l.model.preprocessor == nil && l.model.hub.Timm == nil && l.model.metadata["task"] != "classify"
	if asked := l.config.preprocess(convert.Spec{}); guessed && !l.reading.head.Detects() && asked.Scale == nil && asked.Mean == nil && asked.Channels == "" {
		l.notes = append(l.notes, fmt.Sprintf("its files name no preprocessing, so it gets the usual for the head %s (%s): if that is not its own, give %s and so on",
			l.reading.head, l.recipe, l.config.flag("mean")))
	}
	classes, note, err := newClasses(l.model, l.config, l.reading)
	if l.classes = classes; note != "" {
		l.notes = append(l.notes, note)
	}
	return err
}

func (l *loader) chooseOutputs() error {
	for _, name := range l.config.Outputs {
		index := findOutput(l.model.Outputs, name)
		if index < 0 {
			return fmt.Errorf("it has no output %q among %s", name, describe(l.model.Outputs))
		}
		if !slices.Contains(l.chosen, index) {
			l.chosen = append(l.chosen, index)
		}
	}
	for index := range l.model.Outputs {
		if l.config.head() == Raw && len(l.config.Outputs) == 0 {
			l.chosen = append(l.chosen, index)
		}
	}
	return nil
}

func (l *loader) wantedBatch() int {
	most := convert.MaxBatch / max(l.recipe.ClipLength, 1)
	if !l.accelerated && !l.config.Crops {
		// A CPU does better with a picture on each core.
		return min(cmp.Or(l.config.Batch, 1), most)
	}
	fitting := gpuBatchPixels / (l.size.X * l.size.Y * max(l.recipe.ClipLength, 1))
	return min(cmp.Or(l.config.Batch, min(1<<max(bits.Len(uint(fitting))-1, 0), gpuBatch)), most)
}

// loadBatched falls back to single pictures, since many models that claim any batch have one written into them.
func (l *loader) loadBatched() (t trial, err error) {
	own, wanted := l.model.Input.Shape[0], l.wantedBatch()
	switch {
	case own > 1 || wanted == 1 || own == 1 && (!l.accelerated || !l.model.IsONNX()):
		return l.load(l.model, max(own, 1))
	case own == 1:
		t, err = l.loadRebatched(wanted)
	default:
		t, err = l.load(l.model, wanted)
	}
	if err == nil {
		return t, nil
	}
	l.notes = append(l.notes, fmt.Sprintf("it runs on one picture at a time, not %d: %.200s", wanted, err))
	return l.load(l.model, 1)
}

// load replaces the session, and runs it once.
func (l *loader) load(model *Model, batch int) (trial, error) {
	l.Close()
	l.batch, l.padded = batch, l.accelerated || batch == 1 || model.Input.Shape[0] > 0
	shape := l.recipe.shape(batch)
	if !l.padded {
		shape[0] = -1
	}
	session, err := l.engine.Load(model, LoadConfig{Device: l.device, Shape: shape})
	if err != nil {
		return trial{}, fmt.Errorf("%w to load it for %s: %w", ErrEngine, Port{model.Input.Name, model.Input.DType, shape}, err)
	}
	l.session, l.requests = session, make(chan struct{}, max(session.Requests(), 1))
	t, err := l.try(0, min(batch, 2))
	if err == nil && batch > 1 && slices.ContainsFunc(t.outputs, func(a Array) bool { return !hasRows(a, t.rows) }) {
		return t, t.complain("do not all have a row for each of %d pictures", t.rows)
	}
	return t, err
}

// try runs count made-up pictures, from the one of that number on.
func (l *loader) try(first, count int) (trial, error) {
	made := run{spec: l.recipe.Spec}
	made.spec.Width, made.spec.Height = l.size.X, l.size.Y
	for i := range count {
		made.clips = append(made.clips, slices.Repeat([]*interop.Frame{madeUp(first + i)}, max(made.spec.ClipLength, 1)))
	}
	input, err := l.convert(made)
	if err != nil {
		return trial{}, err
	}
	defer input.Release()
	outputs, err := l.run(input)
	if errors.Is(err, ErrEngine) {
		err = fmt.Errorf("for %s %w", Port{l.model.Input.Name, input.DType(), input.Shape()}, err)
	}
	return trial{l.model, l.config, l.size, input.Shape()[0], outputs}, err
}

// madeUp is a picture of smooth noise, in which a model should find nothing.
func madeUp(seed int) *interop.Frame {
	const side = 16
	pixels := make([]byte, 3*side*side)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(pixels) // it never fails
	frame := &interop.Frame{Surface: interop.Surface{Format: interop.RGB24, Width: side, Height: side}}
	frame.Planes[0] = interop.Plane{Memory: interop.HostMemory(pixels), Pitch: 3 * side}
	return frame
}
