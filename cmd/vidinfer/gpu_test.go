package main

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

func TestOnlyAnUnexpectedRouteGetsANote(t *testing.T) {
	const skipped = "onnxruntime gpu: no CUDA"
	const copied = "tensors pass through the host, from cuda:0 to openvino cpu"
	auto := engines.Config{Name: "auto", Device: "auto"}
	onCPU := vidinfer.Loaded{Engine: "openvino", EngineDevice: "cpu", Reasons: []string{skipped}}
	onIntel := vidinfer.Loaded{Engine: "openvino", EngineDevice: "gpu:0", Reasons: []string{skipped}}
	for name, c := range map[string]struct {
		loaded vidinfer.Loaded
		asked  engines.Config
		found  gpus
		want   string
	}{
		"no GPU":            {onCPU, auto, gpus{}, ""},
		"an unusable GPU":   {onCPU, auto, gpus{other: true}, "runs on openvino cpu, since the GPU cannot be used"},
		"the CPU by choice": {onCPU, engines.Config{Name: "auto", Device: "cpu"}, gpus{nvidia: true}, ""},
		"the only GPU":      {onIntel, auto, gpus{other: true}, ""},
		"the slower GPU":    {onIntel, auto, gpus{nvidia: true, other: true}, "since the NVIDIA GPU cannot be used"},
		"the first choice":  {vidinfer.Loaded{EngineDevice: "gpu:0"}, auto, gpus{nvidia: true}, ""},
		"a copy":            {vidinfer.Loaded{Reasons: []string{copied}}, auto, gpus{nvidia: true}, copied},
	} {
		notes := slowRouteNotes(c.loaded, c.asked, func() gpus { return c.found })
		if c.want == "" {
			assert.Empty(t, notes, name)
		} else if assert.Len(t, notes, 1, name) {
			assert.Contains(t, notes[0], c.want, name)
		}
	}
}

func TestGPUsOnTheBus(t *testing.T) {
	bus := t.TempDir()
	add := func(slot, class, vendor string) {
		writeFile(t, bus+"/"+slot+"/class", []byte(class+"\n"))
		writeFile(t, bus+"/"+slot+"/vendor", []byte(vendor+"\n"))
	}
	add("bridge", "0x060000", "0x8086")
	add("console", "0x030000", "0x1a03")
	assert.Equal(t, gpus{}, gpusOnBus(bus))
	add("accelerator", "0x030200", "0x10de")
	assert.Equal(t, gpus{nvidia: true}, gpusOnBus(bus))
}
