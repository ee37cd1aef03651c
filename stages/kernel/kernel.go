// Package kernel runs users' OpenCL kernels on frames and tensors, where those lie.
//
// A [Transform] is the short way: one kernel from a batch to another tensor, with nothing to declare. A [Kernel] has any
// parameters, and validators for them. docs/kernels.md describes the helpers that both can call.
package kernel

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// Config registers a kernel.
type Config struct {
	// Source is compiled after [Header], with the compiler's Options, such as "-D RADIUS=2".
	Source  Source
	Options string
	// Program, in place of Source, is a cl_program built for the device in its context. The kernel retains it. If it
	// was built without -cl-kernel-arg-info, parameters need a DType, and their types cannot be checked.
	Program uintptr
	// Name is the kernel function's. The default is the program's only one.
	Name string
	// Params declares the function's parameters, in order.
	Params []Param
	// Work gives the work-items along one to three axes, and is called after the validators. The default is the first
	// image's width and height, or with no image the elements of the first parameter that is not a scalar, in a line.
	// A kernel with a reqd_work_group_size gets whole groups, and so perhaps more work-items.
	Work func(Formats) []int
}

// Kernel is a user's kernel on one device. It is safe for concurrent use.
type Kernel struct {
	entry  *entry
	params []Param
	work   func(Formats) []int

	// mu keeps the validators to one call at a time.
	mu       sync.Mutex
	verified *plan
}

// New builds a kernel, and checks the declared parameters against its arguments. The error for a source that does not
// compile holds the compiler's log. Close must follow.
func New(device *interop.Device, config Config) (*Kernel, error) {
	label, load := config.Source.name(), func(c *cl.Context) (*cl.UserProgram, error) { return config.Source.build(c, config.Options) }
	if config.Program != 0 {
		if config.Source.Text != "" || config.Options != "" {
			return nil, errors.New("a built program takes neither a source nor options")
		}
		label, load = "the built program", func(c *cl.Context) (*cl.UserProgram, error) { return c.AdoptUser(config.Program) }
	}
	k := &Kernel{params: slices.Clone(config.Params), work: config.Work}
	err := checkParams(k.params)
	if err == nil {
		k.entry, err = openEntry(device, config.Name, load)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	if err := matchArguments(k.params, k.entry.UserKernel); err != nil {
		k.Close()
		return nil, fmt.Errorf("%s: %w", label, k.named(err))
	}
	return k, nil
}

// Close waits for the queued runs, and frees the program. Outputs stay valid. It may be repeated.
func (k *Kernel) Close() { k.entry.close() }

func (k *Kernel) named(err error) error { return fmt.Errorf("kernel %s: %w", k.entry.Name, err) }
