package slowroute

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		found  GPUs
		want   string
	}{
		"no GPU":            {onCPU, auto, GPUs{}, ""},
		"an unusable GPU":   {onCPU, auto, GPUs{other: true}, "runs on openvino cpu, since the GPU cannot be used"},
		"the CPU by choice": {onCPU, engines.Config{Name: "auto", Device: "cpu"}, GPUs{nvidia: true}, ""},
		"the only GPU":      {onIntel, auto, GPUs{other: true}, ""},
		"the slower GPU":    {onIntel, auto, GPUs{nvidia: true, other: true}, "since the NVIDIA GPU cannot be used"},
		"the first choice":  {vidinfer.Loaded{EngineDevice: "gpu:0"}, auto, GPUs{nvidia: true}, ""},
		"a copy":            {vidinfer.Loaded{Reasons: []string{copied}}, auto, GPUs{nvidia: true}, copied},
	} {
		notes := Notes(c.loaded, c.asked, func() GPUs { return c.found }, "")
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
		require.NoError(t, os.Mkdir(bus+"/"+slot, 0o755))
		require.NoError(t, os.WriteFile(bus+"/"+slot+"/class", []byte(class+"\n"), 0o644))
		require.NoError(t, os.WriteFile(bus+"/"+slot+"/vendor", []byte(vendor+"\n"), 0o644))
	}
	add("bridge", "0x060000", "0x8086")
	add("console", "0x030000", "0x1a03")
	assert.Equal(t, GPUs{}, gpusOnBus(bus))
	add("accelerator", "0x030200", "0x10de")
	assert.Equal(t, GPUs{nvidia: true}, gpusOnBus(bus))
}
