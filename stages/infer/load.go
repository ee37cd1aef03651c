package infer

import (
	"cmp"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/model/modelfile"
	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/internal/model/onnx"
	"github.com/vidinfer/vidinfer/internal/model/preprocess"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// loader fills in a runner, and holds what is needed only while the model loads.
type loader struct {
	*Runner
	engine Engine
	device *interop.Device
	config Config
	// model is what the engine gets, and description is what the head and the preprocessing get.
	model       *Model
	description *modelfile.Model
	// isAccelerated is set if the engine runs on anything but the CPU.
	isAccelerated bool
	// probeSize is the width and height of the pictures in the probe runs.
	probeSize image.Point
}

// New loads a model, and makes a probe run on pictures of noise to recognise the model's head. A model that cannot
// serve therefore fails here. Tensors are made on the device, which must outlive the runner.
func New(engine Engine, device *interop.Device, model *Model, config Config) (*Runner, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	_, engineDevice := engine.Name()
	description := model.description()
	l := loader{
		Runner: &Runner{name: model.Name, transform: config.Transform, notes: slices.Clone(description.Notes)},
		engine: engine, device: device, config: config,
		model: withoutFocusLayer(model), description: description,
		isAccelerated: engineDevice != "cpu",
	}
	if err := l.prepare(); err != nil {
		l.Close()
		return nil, modelError(model.Name, err)
	}
	return l.Runner, nil
}

// withoutFocusLayer returns a faster model that gives the same outputs, or the model itself if it cannot be rewritten.
func withoutFocusLayer(model *Model) *Model {
	path, err := onnx.Cached(model.Path, "focus", onnx.FoldFocus)
	if err != nil {
		return model
	}
	folded := *model
	folded.Path = path
	return &folded
}

func (l *loader) prepare() (err error) {
	l.preprocessing, err = l.fit(head.ProbePreprocessing(l.description, string(l.config.askedHead())))
	if err != nil {
		return err
	}
	l.options.Outputs, err = findOutputs(l.description.Outputs, l.config.Outputs)
	if err != nil {
		return err
	}
	l.converter, err = convert.New(l.device)
	if err != nil {
		return err
	}
	l.probeSize = l.chooseProbeSize()
	probe, err := l.loadBatched()
	if err != nil {
		return err
	}
	if err := l.chooseHead(probe); err != nil {
		return err
	}
	for _, output := range probe.Outputs {
		l.loaded.isBatched = append(l.loaded.isBatched, output.HasRows(probe.Rows))
	}
	l.rememberOutputs(probe.Size, modelio.PortsOf(probe.Outputs))
	l.noteGuessedPreprocessing()
	l.setLimits()
	return l.chooseClasses()
}

// fit completes a family's usual preprocessing with the model's files, the model's input and the config.
func (l *loader) fit(usual preprocess.Preprocessing) (preprocess.Preprocessing, error) {
	return l.description.Preprocessing.Or(usual).FitTo(l.description.Input, l.config.preprocessOptions())
}

// findOutputs returns the index of each named output, once. It returns nil if there are no names.
func findOutputs(outputs []modelio.Port, names []string) (indices []int, err error) {
	for _, name := range names {
		index := modelio.Find(outputs, name)
		if index < 0 {
			return nil, fmt.Errorf("it has no output %q among %s", name, modelio.Describe(outputs))
		}
		if !slices.Contains(indices, index) {
			indices = append(indices, index)
		}
	}
	return indices, nil
}

// chooseHead recognises the head, and takes up the head's preprocessing. The size stays as it was in the probe run,
// since the engine has been loaded for that size.
func (l *loader) chooseHead(probe *head.Probe) (err error) {
	l.decoder, err = head.Recognise(probe)
	if err != nil || Head(l.decoder.Name) == Raw {
		return err
	}
	width, height := l.preprocessing.Width, l.preprocessing.Height
	usual := l.decoder.Preprocessing
	usual.Width, usual.Height = width, height
	usual.LongestEdge = l.preprocessing.LongestEdge
	fitted, err := l.fit(usual)
	if err != nil {
		return err
	}
	fitted.Width, fitted.Height = width, height
	l.preprocessing.Spec = fitted.Spec
	return nil
}

// noteGuessedPreprocessing warns the user if nothing says which levels the model wants. Each family of detectors has
// levels of its own, but classifiers and other models vary.
func (l *loader) noteGuessedPreprocessing() {
	isDeclared := l.description.Preprocessing.HasLevels() || l.description.Metadata["task"] == "classify"
	explicit := l.config.preprocessOptions().Explicit()
	isGiven := explicit.Scale != nil || explicit.Mean != nil || explicit.Channels != ""
	if isDeclared || isGiven || head.Detects(l.decoder.Name) {
		return
	}
	l.notes = append(l.notes, fmt.Sprintf(
		"its files name no preprocessing, so it gets the usual for the head %s (%s): "+
			"if that is not its own, give %s and so on",
		l.decoder.Name, l.preprocessing, l.config.advised(option.Mean)))
}

// setLimits gives the head the config's threshold, IoU and top, or their defaults.
func (l *loader) setLimits() {
	l.options.IoU = cmp.Or(l.config.IoU, defaultIoU)
	l.options.Top = cmp.Or(l.config.Top, defaultTop)
	switch {
	case l.config.Threshold != nil:
		l.options.Threshold = *l.config.Threshold
	case head.Detects(l.decoder.Name):
		l.options.Threshold = DefaultThreshold
	}
	if l.config.WeakThreshold > 0 && head.Detects(l.decoder.Name) {
		l.options.Threshold = min(l.options.Threshold, l.config.WeakThreshold)
	}
}

// chooseClasses names the classes, and finds the classes that the config asks for.
func (l *loader) chooseClasses() error {
	const maxListed = 10
	if Head(l.decoder.Name) == Raw {
		return nil
	}
	names, note, err := chooseNames(l.description, l.config, l.decoder.Traits)
	if err != nil {
		return err
	}
	l.names = names
	l.checksLabels = l.config.Labels != nil && l.decoder.Classes == 0
	if note != "" {
		l.notes = append(l.notes, note)
	}
	l.options.Classes, err = names.indicesOf(l.config.Classes, l.decoder.Classes)
	switch {
	case err == nil:
		return nil
	case note != "":
		return option.Errorf(l.config.advised(option.Labels), "%w; %s", err, note)
	case len(names) == 1:
		return fmt.Errorf("%w; its only class is %s", err, names[0])
	}
	return fmt.Errorf("%w; its first are %s", err, strings.Join(names[:min(len(names), maxListed)], ", "))
}
