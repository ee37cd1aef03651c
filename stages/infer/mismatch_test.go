package infer_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/convert"
	tm "github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
	"github.com/vidinfer/vidinfer/stages/infer"
)

func TestAClassBeyondTheUsersLabelsIsAnError(t *testing.T) {
	b, config := onCPU(t), infer.Config{Labels: []string{"cat"}}
	boxes := func() *tm.Graph {
		return detector().Constant("boxes", corners[:], 1, 4).Constant("scores", []float32{0.8}, 1)
	}
	_, err := b.try(t, boxes().Constant("labels", []float32{62}, 1).Save(t), config)
	require.ErrorContains(t, err, "it gives the class 62, so it has at least 63 classes, and 1 label was given")

	// This model's class is its input's mean, rounded down. That is 0 for the probe run's noise, and 1 for white.
	g := boxes()
	mean := g.Op("ReduceMean", g.Op("Flatten", tm.Input), tm.Ints("axes", 1))
	g.Output("labels", g.Op("Floor", mean), tm.F32, -1, 1)
	config.Preprocess = func(s *convert.Spec) { s.Scale = []float64{1.2} }
	runner := b.load(t, g.Save(t), config)
	white := noise(0, 64, 64)
	white.Planes[0].Memory = interop.HostMemory(bytes.Repeat([]byte{255}, 3*64*64))
	_, err = runner.Infer(white)
	assert.ErrorContains(t, err, "it gives the class 1")
}

func TestLeavingOutThePrototypesGivesBoxes(t *testing.T) {
	config := infer.Config{Head: "yolov8", Outputs: []string{"output0"}}
	eachEngine(t, func(t *testing.T, b bench) {
		for name, graph := range map[string]*tm.Graph{
			"plain":       withPrototypes(plainExport(2, -1)).Meta("task", "segment"),
			"no metadata": withPrototypes(plainExport(2, -1)),
			"end to end":  withPrototypes(endToEndExport(corners, 2, -1)).Meta("task", "segment"),
		} {
			found := results(t, b.load(t, graph.Save(t), config), noise(0, 64, 64))[0].Detections
			require.Len(t, found, 1, name)
			assert.Equal(t, infer.Box{24, 20, 40, 28}, found[0].Box, name)
			assert.Nil(t, found[0].Mask, name)
		}
	})
	err := infer.Config{Outputs: config.Outputs, Classes: []string{"0"}}.Validate()
	assert.ErrorContains(t, err, "name the model's head with "+string(option.Head))
}

func TestAnOutputBesideThePrototypesIsUnexplained(t *testing.T) {
	for _, side := range []int{1, 8} {
		graph := plainExport(2, -1).Constant("extra", make([]float32, side*side), 1, side, side)
		_, err := onCPU(t).try(t, withPrototypes(graph).Meta("task", "segment").Save(t), infer.Config{})
		require.ErrorContains(t, err, "except for extra")
		assert.ErrorContains(t, err, option.Outputs.With("output0,output1"))
	}
}

func TestAnotherFamilysConfigIsPassedOver(t *testing.T) {
	plan := func(config string) infer.Plan {
		path := plainExport().Meta("author", "Ultralytics").Meta("names", "[cat]").Save(t, "preprocessor_config.json", config)
		return onCPU(t).load(t, path, infer.Config{}).Plan()
	}
	stray := plan(`{"image_processor_type":"ViTImageProcessor"}`)
	assert.Equal(t, convert.Letterbox, stray.Spec.Fit)
	require.Len(t, stray.Notes, 1)
	assert.Contains(t, stray.Notes[0], "preprocessor_config.json is passed over")

	assert.Equal(t, []float64{0.25}, plan(`{"image_mean":0.25}`).Spec.Mean, "a config of no class still applies")
}
