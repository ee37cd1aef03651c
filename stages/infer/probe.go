package infer

import (
	"fmt"
	"image"
	"math/rand/v2"
	"slices"

	"github.com/vidinfer/vidinfer/internal/model/modelio"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer/internal/head"
)

// chooseProbeSize returns the model's size, or a stand-in for a size that follows each picture's.
func (l *loader) chooseProbeSize() image.Point {
	if l.preprocessing.Width == 0 && !l.isAccelerated {
		return image.Pt(256, 256)
	}
	// An accelerator makes a plan for each size that it meets, so the probe run uses the commonest size of video.
	spec := l.preprocessing.SpecFor(&interop.Frame{Surface: interop.Surface{Width: 1920, Height: 1080}})
	return image.Pt(spec.Width, spec.Height)
}

// loadAndProbe loads a model in place of the current session, and makes a probe run.
func (l *loader) loadAndProbe(model *Model, batch int) (*head.Probe, error) {
	l.Close()
	needsWholeBatch := l.isAccelerated || batch == 1 || model.Input.Shape[0] > 0
	shape := l.preprocessing.InputShape(batch)
	if !needsWholeBatch {
		shape[0] = -1
	}
	extraInputs, err := l.extraPorts(model, shape[0])
	if err != nil {
		return nil, err
	}
	session, err := l.engine.Load(model, LoadConfig{Device: l.device, Shape: shape, ExtraInputs: extraInputs})
	if err != nil {
		return nil, fmt.Errorf("%w to load it for %s: %w", ErrEngine, Port{model.Input.Name, model.Input.DType, shape}, err)
	}
	l.loaded = &loadedModel{
		session:         session,
		batch:           batch,
		needsWholeBatch: needsWholeBatch,
		requests:        make(chan struct{}, max(session.Requests(), 1)),
		extraInputs:     innerPorts(model.ExtraInputs),
		readsMask:       l.readsMask(),
		outputs:         l.description.Outputs,
	}
	if _, takesMore := session.(MultiInputSession); len(extraInputs) > 0 && !takesMore {
		return nil, fmt.Errorf("it also takes %s, and %w", modelio.Describe(l.loaded.extraInputs), errOneInputOnly)
	}
	if batch == 1 {
		return l.probe(0)
	}
	probe, err := l.probe(0, 1)
	if err != nil {
		return nil, err
	}
	for _, output := range probe.Outputs {
		if !output.HasRows(probe.Rows) {
			return nil, probe.Errorf("do not all have a row for each of %d pictures", probe.Rows)
		}
	}
	return probe, nil
}

// probe runs the current session on one picture of noise for each seed.
func (l *loader) probe(seeds ...byte) (*head.Probe, error) {
	b := batch{spec: l.preprocessing.Spec}
	b.spec.Width, b.spec.Height = l.probeSize.X, l.probeSize.Y
	for _, seed := range seeds {
		b.clips = append(b.clips, slices.Repeat([]*interop.Frame{noiseFrame(seed)}, l.clipLength()))
	}
	input, err := l.convert(b)
	if err != nil {
		return nil, err
	}
	defer input.Release()
	loaded, err := l.loaded.forBatch(b)
	if err != nil {
		return nil, err
	}
	outputs, err := loaded.runToHost(input)
	if err != nil {
		return nil, fmt.Errorf("for %s %w", Port{l.model.Input.Name, input.DType(), input.Shape()}, err)
	}
	return &head.Probe{
		Model: l.description, Size: l.probeSize, Rows: input.Shape()[0], Outputs: outputs,
		Asked: string(l.config.askedHead()), Labels: l.config.Labels, Option: l.config.advised(option.Head),
		Chosen: l.options.Outputs,
	}, nil
}

// noiseFrame returns a tiny picture of noise. Enlarged, the noise is smooth, and a model should find nothing in it.
func noiseFrame(seed byte) *interop.Frame {
	const side = 16
	pixels := make([]byte, 3*side*side)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(pixels) // Read never fails
	frame := &interop.Frame{Surface: interop.Surface{Format: interop.RGB24, Width: side, Height: side}}
	frame.Planes[0] = interop.Plane{Memory: interop.HostMemory(pixels), Pitch: 3 * side}
	return frame
}
