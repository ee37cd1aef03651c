// Package compute runs kernels on a device. It has the interface that back ends implement ([Driver]), pooled memory
// ([Pool], [Array]), and runs of commands that are ordered by events ([Work]).
//
// interop's Device, Tensor and Memory are defined as this package's Device, Array and Memory. Other packages of the
// module reach the methods here by converting a value's type, and users cannot.
package compute

import "fmt"

// Driver is a back end, such as CUDA or OpenCL, that is bound to one device. It is safe for concurrent use.
type Driver interface {
	// Alloc returns device memory.
	Alloc(size int) (*Buffer, error)
	// AllocPinned returns page-locked host memory, which transfers can use without a further copy.
	AllocPinned(size int) (*Buffer, error)
	// NewQueue returns an in-order queue. Commands in different queues may run at the same time.
	NewQueue() (Queue, error)
	// Build compiles a program. The device keeps the result, so a driver needs no cache in memory.
	Build(program *Program) (Module, error)
	Close()
}

// Queue takes commands, and returns without waiting for them to run. It is safe for concurrent use.
type Queue interface {
	// After makes later commands wait for an event of the same driver.
	After(event Event) error
	// Upload and Download copy the first size bytes between device memory and pinned memory.
	Upload(device, pinned *Buffer, size int) error
	Download(pinned, device *Buffer, size int) error
	// Clear sets the first size bytes of device memory to zero.
	Clear(device *Buffer, size int) error
	// Launch runs a kernel. Each argument is an int32 or a *Buffer, and a nil *Buffer is a null pointer.
	Launch(module Module, kernel string, grid Grid, args []any) error
	// Mark returns an event that completes after all the commands queued so far.
	Mark() (Event, error)
	Close()
}

// Event is a point in a queue.
type Event interface {
	// Wait blocks until the commands before the event have run.
	Wait() error
	// Done reports whether Wait would return at once.
	Done() bool
	// Handle returns the CUevent or cl_event, or 0 if the back end has none.
	Handle() uintptr
	Free()
}

// Buffer is an allocation.
type Buffer struct {
	// Handle is a cl_mem, a CUDA pointer or a host address.
	Handle uintptr
	// Pointer is set if an OpenCL Handle is an address in unified shared memory, and not a cl_mem.
	Pointer bool
	// Host is the buffer's memory if the host can use it directly, and otherwise nil.
	Host []byte
	Size int
	Free func()
}

// Grid is the shape of a launch: the number of work-groups along three axes, and the threads in each work-group.
type Grid struct {
	Groups  [3]int
	Threads int
}

// ArgumentWords returns a launch's arguments as 64-bit words, for a back end whose buffers are plain addresses.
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
