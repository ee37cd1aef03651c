package selftest

import (
	"errors"
	"fmt"
	"math"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// compare runs the kernels on frames with the device under test, and on onHost with the Go reference device. It returns
// an error if the results differ.
func (t *routeTest) compare(frames, onHost []*interop.Frame) error {
	reference, _, err := discover.Open(string(interop.Go))
	if err != nil {
		return err
	}
	defer reference.Close()
	for _, kernel := range []struct {
		name      string
		run       func(*interop.Device, []*interop.Frame) ([]float32, error)
		tolerance float64
	}{{"tensor", tensorOf, 0.5}, {"motion cost", costsOf, 0}} {
		got, err := kernel.run(t.device, frames)
		want, wantErr := kernel.run(reference, onHost)
		if err := errors.Join(err, wantErr); err != nil {
			return err
		}
		for i := range want {
			if !(math.Abs(float64(got[i]-want[i])) <= kernel.tolerance) {
				return fmt.Errorf("%s %d is %g, not %g", kernel.name, i, got[i], want[i])
			}
		}
	}
	return nil
}

func tensorOf(device *interop.Device, frames []*interop.Frame) ([]float32, error) {
	converter, err := convert.New(device)
	if err != nil {
		return nil, err
	}
	spec := convert.Spec{Width: 100, Height: 64, Fit: convert.Letterbox, Scale: []float64{255}}
	tensor, err := converter.Convert(spec, frames...)
	if err != nil {
		return nil, err
	}
	defer tensor.Release()
	return tensor.Float32s()
}

func costsOf(device *interop.Device, frames []*interop.Frame) ([]float32, error) {
	estimator, err := motion.New(device)
	if err != nil {
		return nil, err
	}
	request := motion.Request{Current: motion.Picture{Frame: frames[1]}, Forward: []motion.Picture{{Frame: frames[0]}}}
	config := motion.Config{Search: motion.Window2x2, Subpel: motion.Integer, NoScenes: true}
	result, err := estimator.Estimate(config, request)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	return result.Costs.Float32s()
}
