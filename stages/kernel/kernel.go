// Package kernel runs users' OpenCL kernels on frames and tensors, on the device that already holds them.
//
// A [Transform] is the short way: it runs one kernel from a batch tensor to another tensor, with nothing to declare. A
// [Kernel] can have any parameters, and validators for them. docs/kernels.md describes the OpenCL C helpers that both
// kinds of kernel can call.
package kernel

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// Config describes a kernel and its parameters.
type Config struct {
	// Source is compiled with [Header] in front of it.
	Source Source
	// Options are passed to the compiler, such as "-D RADIUS=2".
	Options string
	// Program can replace Source. It is a cl_program that is already built for the device, in the device's context. The
	// kernel retains it. If it was built without -cl-kernel-arg-info, the parameters need a DType, and their types cannot
	// be checked.
	Program uintptr
	// Name is the name of the kernel function. It may be empty if the program has only one kernel.
	Name string
	// Params declares the function's parameters, in order.
	Params []Param
	// Work returns the number of work-items along each of one to three axes. It is called after the validators.
	//
	// The default is the width and height of the first image. Without an image, the default has one axis, with a
	// work-item for each element of the first parameter that is not a scalar. If the kernel has a reqd_work_group_size,
	// the numbers are rounded up to whole work-groups.
	Work func(Formats) []int
}

// Kernel is a user's kernel on one device. It is safe for concurrent use.
type Kernel struct {
	entry  *entry
	params []Param
	work   func(Formats) []int

	// mu guards verified, and lets only one validator run at a time.
	mu sync.Mutex
	// verified caches the plan for the most recent formats that passed the validators.
	verified *plan
}

// New builds a kernel, and checks the declared parameters against the function's arguments. If the source does not
// compile, the error holds the compiler's log. The caller must close the kernel.
func New(device *interop.Device, config Config) (*Kernel, error) {
	if config.Program != 0 && (config.Source.Text != "" || config.Options != "") {
		return nil, errors.New("a built program takes neither a source nor options")
	}
	params := slices.Clone(config.Params)
	if err := resolveParams(params); err != nil {
		return nil, fmt.Errorf("%s: %w", config.label(), err)
	}
	entry, err := openEntry(device, config.Name, config.load)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", config.label(), err)
	}
	k := &Kernel{entry: entry, params: params, work: config.Work}
	if err := matchArguments(k.params, entry.UserKernel); err != nil {
		k.Close()
		return nil, fmt.Errorf("%s: %w", config.label(), k.named(err))
	}
	return k, nil
}

// label names the program in errors.
func (c Config) label() string {
	if c.Program != 0 {
		return "the built program"
	}
	return c.Source.name()
}

// load builds the source, or retains the built program.
func (c Config) load(context *cl.Context) (*cl.UserProgram, error) {
	if c.Program != 0 {
		return context.AdoptUser(c.Program)
	}
	return c.Source.build(context, c.Options)
}

// Close waits for the queued runs, and frees the program. The outputs of earlier runs stay valid. Close may be called
// more than once.
func (k *Kernel) Close() { k.entry.close() }

// named puts the kernel's name in front of an error.
func (k *Kernel) named(err error) error { return fmt.Errorf("kernel %s: %w", k.entry.Name, err) }
