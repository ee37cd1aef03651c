// Package selftest sends made-up pictures along every route that the machine has, and compares what the kernels make
// of them with what their Go twins do.
package selftest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/pipeline"
	"github.com/vidinfer/vidinfer/stages/motion"
)

// The statuses.
const (
	OK          = "ok"
	Failed      = "failed"
	Unavailable = "unavailable"
)

// Result is one route's on one device.
type Result struct {
	Device string `json:"device"`
	Route  string `json:"route"`
	Status string `json:"status"`
	// Detail is the cause, or the way that was taken.
	Detail string `json:"detail,omitempty"`
}

// unavailable says that the machine lacks a route, which is no fault.
type unavailable struct{ error }

// The width is no multiple of 3 or 16, and both sides suit Intel's planar images.
const width, height = 136, 72

// trial is one route's.
type trial struct {
	ctx context.Context
	// device may be replaced by the route's own.
	device  *interop.Device
	detail  string
	cleanup []func()
}

func (t *trial) later(do func()) { t.cleanup = append(t.cleanup, do) }

// route brings host frames to a device some way. What it returns is released before its clean-up runs.
type route struct {
	name   string
	format interop.Format
	bring  func(t *trial, frames []*interop.Frame) (pipeline.Items[*interop.Frame], error)
}

// each makes a route's bring from one for a single frame.
func each(bring func(*trial, *interop.Frame) (*interop.Frame, error)) func(*trial, []*interop.Frame) (pipeline.Items[*interop.Frame], error) {
	return func(t *trial, frames []*interop.Frame) (brought pipeline.Items[*interop.Frame], err error) {
		for _, frame := range frames {
			one, err := bring(t, frame)
			if err != nil {
				return brought, err
			}
			brought = append(brought, one)
		}
		return brought, nil
	}
}

// Run tries every route of every usable device but the reference. It stops early if the context ends.
func Run(ctx context.Context) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for _, entry := range discover.List() {
			if entry.Usable && entry.Name != string(interop.Go) && !RunOn(ctx, entry.Name, yield) {
				return
			}
		}
	}
}

// RunOn is Run for one device, and reports whether to go on.
func RunOn(ctx context.Context, name string, yield func(Result) bool) bool {
	device, _, err := discover.Open(name)
	if err != nil {
		return yield(Result{name, "opening", Failed, err.Error()})
	}
	defer device.Close()
	routes := slices.Concat(hostRoutes(), map[interop.Kind][]route{interop.CUDA: cudaRoutes(), interop.OpenCL: openclRoutes()}[device.Kind()], importRoutes())
	for _, r := range routes {
		if ctx.Err() != nil || !yield(try(ctx, device, r.name, r.check)) {
			return false
		}
	}
	for _, decoder := range decoders {
		if ctx.Err() != nil || !yield(try(ctx, device, "decode "+string(decoder), func(t *trial) error { return t.decode(decoder) })) {
			return false
		}
	}
	return true
}

func try(ctx context.Context, device *interop.Device, name string, check func(*trial) error) Result {
	t := &trial{ctx: ctx, device: device}
	err := check(t)
	for _, do := range slices.Backward(t.cleanup) {
		do()
	}
	if lack, ok := errors.AsType[unavailable](err); ok {
		return Result{device.Name(), name, Unavailable, lack.Error()}
	}
	if err != nil {
		return Result{device.Name(), name, Failed, err.Error()}
	}
	return Result{device.Name(), name, OK, t.detail}
}

// level is a texture from 16 to 235 that moves from one picture to the next.
func level(picture, component, x, y int) int {
	u, v := float64(x+3*picture+11*component), float64(y-2*picture)
	return int(126 + 60*math.Sin(u/5+math.Sin(v/7)) + 45*math.Cos(v/3+u*u/900))
}

func (r route) check(t *trial) error {
	var frames []*interop.Frame
	for picture := range 2 {
		frames = append(frames, planes.Paint(r.format, width, height, 0, func(component, x, y int) int {
			extra := planes.Layout(r.format).Depth - 8
			return level(picture, component, x, y)<<extra | (x+y)&(1<<extra-1)
		}))
	}
	brought, err := r.bring(t, frames)
	defer brought.Release()
	if err != nil {
		return err
	}
	return t.compare(brought, frames)
}

// compare holds the trial's device, on some frames, to the Go device on others.
func (t *trial) compare(frames, onHost []*interop.Frame) error {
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
	tensor, err := converter.Convert(convert.Spec{Width: 100, Height: 64, Fit: convert.Letterbox, Scale: []float64{255}}, frames...)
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
	result, err := estimator.Estimate(motion.Config{Search: motion.Window2x2, Subpel: motion.Integer, NoScenes: true}, request)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	return result.Costs.Float32s()
}
