// Package selftest sends synthetic pictures along every route that the machine has. It compares the kernels' results
// with the results of their reference implementations in Go.
package selftest

import (
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/pipeline"
)

// The statuses of a [Result].
const (
	OK          = "ok"
	Failed      = "failed"
	Unavailable = "unavailable"
)

// Result is the outcome of testing one route on one device.
type Result struct {
	Device string `json:"device"`
	Route  string `json:"route"`
	Status string `json:"status"`
	// Detail says why the route failed or is unavailable. For a route that works, it names the method that was used.
	Detail string `json:"detail,omitempty"`
}

// unavailable says that the machine lacks a route, which is not a failure.
type unavailable struct{ error }

// The size of the pictures. The width is not a multiple of 3 or 16, so rows end in a partial TP10 word and a partial
// macroblock. Both sides are valid for Intel's planar images.
const width, height = 136, 72

// routeTest holds the state of the test of one route.
type routeTest struct {
	ctx context.Context
	// device is the device under test. A route that needs special options replaces it with a device of its own.
	device *interop.Device
	// detail becomes Result.Detail if the test passes.
	detail  string
	cleanup []func()
}

// onCleanup registers a function to run when the test ends. The last function to be registered runs first.
func (t *routeTest) onCleanup(do func()) { t.cleanup = append(t.cleanup, do) }

// route is one way for frames to reach a device.
type route struct {
	name   string
	format interop.Format
	load   framesImporter
}

type (
	// framesImporter copies host frames into the route's kind of memory, and imports them from there. The frames that
	// it returns are released before the test's clean-up runs.
	framesImporter func(*routeTest, []*interop.Frame) (pipeline.Items[*interop.Frame], error)
	// frameImporter is a framesImporter for a single frame.
	frameImporter func(*routeTest, *interop.Frame) (*interop.Frame, error)
)

// each applies a frameImporter to each frame.
func each(load frameImporter) framesImporter {
	return func(t *routeTest, frames []*interop.Frame) (imported pipeline.Items[*interop.Frame], err error) {
		for _, frame := range frames {
			loaded, err := load(t, frame)
			if err != nil {
				return imported, err
			}
			imported = append(imported, loaded)
		}
		return imported, nil
	}
}

// Run tries every route of every usable device, except the Go reference device. It stops early if the context ends.
func Run(ctx context.Context) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for _, entry := range discover.List() {
			if !entry.Usable || entry.Name == string(interop.Go) {
				continue
			}
			if !RunOn(ctx, entry.Name, yield) {
				return
			}
		}
	}
}

// RunOn is [Run] for one device. It returns false if the context has ended, or if yield has returned false.
func RunOn(ctx context.Context, name string, yield func(Result) bool) bool {
	device, _, err := discover.Open(name)
	if err != nil {
		return yield(Result{name, "opening", Failed, err.Error()})
	}
	defer device.Close()
	for _, r := range routesOf(device.Kind()) {
		if ctx.Err() != nil || !yield(try(ctx, device, r.name, r.check)) {
			return false
		}
	}
	for _, decoder := range decoders {
		check := func(t *routeTest) error { return t.decode(decoder) }
		if ctx.Err() != nil || !yield(try(ctx, device, "decode "+string(decoder), check)) {
			return false
		}
	}
	return true
}

func routesOf(kind interop.Kind) []route {
	routes := hostRoutes()
	switch kind {
	case interop.CUDA:
		routes = append(routes, cudaRoutes()...)
	case interop.OpenCL:
		routes = append(routes, openclRoutes()...)
	}
	return append(routes, importRoutes()...)
}

func try(ctx context.Context, device *interop.Device, name string, check func(*routeTest) error) Result {
	t := &routeTest{ctx: ctx, device: device}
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

// level returns a sample of the test pattern, from 16 to 235. The pattern moves from one picture to the next.
func level(picture, component, x, y int) int {
	u, v := float64(x+3*picture+11*component), float64(y-2*picture)
	return int(126 + 60*math.Sin(u/5+math.Sin(v/7)) + 45*math.Cos(v/3+u*u/900))
}

func (r route) check(t *routeTest) error {
	var frames []*interop.Frame
	for picture := range 2 {
		frames = append(frames, planes.Paint(r.format, width, height, 0, func(component, x, y int) int {
			extra := planes.Layout(r.format).Depth - 8
			return level(picture, component, x, y)<<extra | (x+y)&(1<<extra-1)
		}))
	}
	imported, err := r.load(t, frames)
	defer imported.Release()
	if err != nil {
		return err
	}
	return t.compare(imported, frames)
}
