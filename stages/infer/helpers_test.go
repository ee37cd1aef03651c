package infer_test

import (
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/internal/testutil/testmodel"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/infer"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

func TestMain(m *testing.M) { os.Exit(testmodel.Main(m.Run)) }

// bench is an engine, and a device that suits it.
type bench struct {
	engine infer.Engine
	device *interop.Device
}

func openBench(t *testing.T, config engines.Config) bench {
	t.Helper()
	engine, err := engines.Open(config)
	require.NoError(t, err)
	device, err := engine.OpenDevice()
	require.NoError(t, err)
	if device == nil {
		return bench{engine, devicetest.Open(t, "go")}
	}
	t.Cleanup(func() {
		assert.Zero(t, (*compute.Device)(device).BuffersInUse())
		device.Close()
	})
	return bench{engine, device}
}

func onCPU(t *testing.T) bench {
	return openBench(t, engines.Config{Name: "onnxruntime", Device: "cpu"})
}

// eachEngine runs a subtest on every engine and device. Set-up provides both for the CPU.
func eachEngine(t *testing.T, test func(t *testing.T, b bench)) {
	for _, entry := range engines.List() {
		t.Run(entry.Name+" "+entry.Device, func(t *testing.T) {
			if !entry.Usable && entry.Device != "cpu" {
				t.Skip("needs its hardware: ", entry.Reason)
			}
			test(t, openBench(t, engines.Config{Name: entry.Name, Device: entry.Device}))
		})
	}
}

func (b bench) try(t *testing.T, path string, config infer.Config) (*infer.Runner, error) {
	model, err := infer.Open(t.Context(), path, nil)
	if err != nil {
		return nil, err
	}
	runner, err := infer.New(b.engine, b.device, model, config)
	if err == nil {
		t.Cleanup(runner.Close)
	}
	return runner, err
}

func (b bench) load(t *testing.T, path string, config infer.Config) *infer.Runner {
	t.Helper()
	runner, err := b.try(t, path, config)
	require.NoError(t, err)
	return runner
}

func results(t *testing.T, runner *infer.Runner, frames ...*interop.Frame) []infer.Result {
	t.Helper()
	all, err := runner.Infer(frames...)
	require.NoError(t, err)
	require.Len(t, all, len(frames)/max(runner.Plan().Spec.ClipLength, 1))
	return all
}

func noise(seed byte, width, height int) *interop.Frame {
	pixels := make([]byte, 3*width*height)
	_, _ = rand.NewChaCha8([32]byte{seed, 1}).Read(pixels)
	frame := &interop.Frame{Surface: interop.Surface{Format: interop.RGB24, Width: width, Height: height}}
	frame.Planes[0] = interop.Plane{Memory: interop.HostMemory(pixels), Pitch: 3 * width}
	return frame
}

func values(a infer.Array) []float32 { return a.DType.Float32s(a.Data) }
