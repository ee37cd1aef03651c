// Package compute runs kernels on a device: the interface that back ends implement, pooled memory, and units of
// ordered work.
//
// The public types in package interop are defined as this package's, so the rest of the module reaches their
// insides by a conversion and users cannot.
package compute

import (
	_ "embed"
	"fmt"
	"io/fs"
	"strings"
)

// Driver is a back end bound to one device.
type Driver interface {
	// Alloc returns device memory.
	Alloc(size int) (*Buffer, error)
	// AllocPinned returns host memory that transfers can use without a further copy.
	AllocPinned(size int) (*Buffer, error)
	// NewQueue returns an in-order queue that runs beside the others.
	NewQueue() (Queue, error)
	// Build compiles a program, once.
	Build(program *Program) (Module, error)
	Close()
}

// Queue takes commands and returns without waiting for them. It is safe for concurrent use.
type Queue interface {
	// After makes later commands wait for an event of the same driver.
	After(event Event) error
	// Upload and Download copy the first size bytes between device memory and pinned memory.
	Upload(device, pinned *Buffer, size int) error
	Download(pinned, device *Buffer, size int) error
	Clear(device *Buffer, size int) error
	// Launch takes arguments of type *Buffer (nil is a null pointer) and int32.
	Launch(module Module, kernel string, grid Grid, args []any) error
	// Mark returns an event that completes after the commands so far.
	Mark() (Event, error)
	Close()
}

// ArgumentWords gives a launch's arguments as 64-bit words, for a back end whose buffers are plain addresses.
func ArgumentWords(kernel string, args []any) ([]uint64, error) {
	words := make([]uint64, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case *Buffer:
			if arg != nil {
				words[i] = uint64(arg.Handle)
			}
		case int32:
			words[i] = uint64(uint32(arg))
		default:
			return nil, fmt.Errorf("%s: argument %d is a %T", kernel, i, arg)
		}
	}
	return words, nil
}

// Event is a point in a queue.
type Event interface {
	Wait() error
	// Done reports whether Wait would return at once.
	Done() bool
	// Handle is the back end's name for it, if it has one.
	Handle() uintptr
	Free()
}

// Module is a compiled program, in its driver's own terms.
type Module any

// Grid is the shape of a launch: groups along three axes, each a line of threads.
type Grid struct {
	Groups  [3]int
	Threads int
}

// Program is a set of kernels.
type Program struct {
	// Files holds the OpenCL C sources and the PTX.
	Files fs.FS
	// GPU and CPU name the source files that are joined, in order, for each kind of device.
	GPU, CPU []string
	// PTX names the GPU sources' compiled form.
	PTX string
	// Compiled names the CPU sources' compiled form, in package cpu.
	Compiled string
}

// Samples is the name of the source file that every program may use to read surfaces.
const Samples = "sample.cl"

//go:embed sample.cl
var samplesSource []byte

// Source joins the named files, keeping each one's line numbers for the compiler's messages. -DNAME defines a macro.
func (p *Program) Source(names []string) (string, error) {
	var source string
	for _, name := range names {
		if macro, defines := strings.CutPrefix(name, "-D"); defines {
			source += "#define " + macro + "\n"
			continue
		}
		text := samplesSource
		if name != Samples {
			var err error
			if text, err = fs.ReadFile(p.Files, name); err != nil {
				return "", err
			}
		}
		source += "#line 1 \"" + name + "\"\n" + string(text)
	}
	return source, nil
}

// Buffer is an allocation.
type Buffer struct {
	// Handle is the back end's name for it: a cl_mem, a CUDA pointer or a host address.
	Handle uintptr
	// Pointer is set where an OpenCL Handle is an address in unified shared memory.
	Pointer bool
	// Host is its memory where the host can use that directly, and otherwise nil.
	Host []byte
	Size int
	Free func()
}
