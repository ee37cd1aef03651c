package cu

import (
	"runtime"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	streamNonBlocking = 1
	memoryTypeDevice  = 2
)

// Stream is a CUDA stream, and a compute.Queue.
type Stream struct {
	context *Context
	handle  uintptr
}

// NewStream returns a stream that does not synchronise with the legacy default stream.
func (c *Context) NewStream() (*Stream, error) {
	s := &Stream{context: c}
	err := c.call("cuStreamCreate", func() result { return api.StreamCreate(&s.handle, streamNonBlocking) })
	if err != nil {
		return nil, err
	}
	return s, nil
}

// NewQueue implements compute.Driver.
func (c *Context) NewQueue() (compute.Queue, error) {
	s, err := c.NewStream()
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Handle is the CUstream.
func (s *Stream) Handle() uintptr { return s.handle }

// After implements compute.Queue.
func (s *Stream) After(e compute.Event) error {
	return s.context.call("cuStreamWaitEvent", func() result {
		return api.StreamWaitEvent(s.handle, e.(*event).handle, 0)
	})
}

// Upload implements compute.Queue.
func (s *Stream) Upload(device, pinned *compute.Buffer, size int) error {
	return s.context.call("cuMemcpyHtoDAsync", func() result {
		return api.MemcpyHtoD(device.Handle, pinned.Handle, size, s.handle)
	})
}

// Download implements compute.Queue.
func (s *Stream) Download(pinned, device *compute.Buffer, size int) error {
	return s.context.call("cuMemcpyDtoHAsync", func() result {
		return api.MemcpyDtoH(pinned.Handle, device.Handle, size, s.handle)
	})
}

// Clear implements compute.Queue.
func (s *Stream) Clear(device *compute.Buffer, size int) error {
	return s.context.call("cuMemsetD8Async", func() result { return api.Memset(device.Handle, 0, size, s.handle) })
}

// memcpy2D is CUDA_MEMCPY2D.
type memcpy2D struct {
	from, to       memcpy2DSide
	rowBytes, rows int
}

type memcpy2DSide struct {
	_          [2]int // the x and y of the first byte
	memoryType uint32
	_          uintptr // a host pointer
	address    uintptr
	_          uintptr // an array
	pitch      int
}

// deviceRows describes rows in device memory, as the source or the destination of a copy.
func deviceRows(address uintptr, pitch int) memcpy2DSide {
	return memcpy2DSide{memoryType: memoryTypeDevice, address: address, pitch: pitch}
}

// CopyRegion queues a copy within the device's memory. The copy waits until the source region is ready.
func (s *Stream) CopyRegion(to uintptr, pitch int, from compute.Region) error {
	if ready := from.Memory.Ready(); ready != nil {
		if err := s.After(ready); err != nil {
			return err
		}
	}
	description := &memcpy2D{
		from:     deviceRows(from.Memory.Address()+uintptr(from.Offset), from.Pitch),
		to:       deviceRows(to, pitch),
		rowBytes: from.RowBytes, rows: from.Rows,
	}
	return s.context.call("cuMemcpy2DAsync", func() result { return api.Memcpy2D(description, s.handle) })
}

// Launch implements compute.Queue.
func (s *Stream) Launch(module compute.Module, kernel string, grid compute.Grid, args []any) error {
	values, err := compute.ArgumentWords(kernel, args)
	if err != nil {
		return err
	}
	params := make([]unsafe.Pointer, len(args))
	for i := range values {
		params[i] = unsafe.Pointer(&values[i])
	}
	var pinner runtime.Pinner
	pinner.Pin(&values[0])
	defer pinner.Unpin()
	return s.context.Do(func() error {
		var function uintptr
		if err := api.ModuleGetFunction(&function, module.(uintptr), kernel).err("finding " + kernel); err != nil {
			return err
		}
		return api.LaunchKernel(function, uint32(grid.Groups[0]), uint32(grid.Groups[1]), uint32(grid.Groups[2]),
			uint32(grid.Threads), 1, 1, 0, s.handle, &params[0], 0).err("launching " + kernel)
	})
}

// Mark implements compute.Queue.
func (s *Stream) Mark() (compute.Event, error) {
	e, err := s.context.newEvent()
	if err != nil {
		return nil, err
	}
	err = s.context.call("cuEventRecord", func() result { return api.EventRecord(e.handle, s.handle) })
	if err != nil {
		e.Free()
		return nil, err
	}
	return e, nil
}

// Close implements compute.Queue. Queued work still finishes.
func (s *Stream) Close() { s.context.tryCall(func() result { return api.StreamDestroy(s.handle) }) }

// AwaitDefaultStream waits for the work that has been queued on the legacy default stream so far.
func (c *Context) AwaitDefaultStream() error {
	const streamLegacy = 1
	legacy := &Stream{context: c, handle: streamLegacy}
	return legacy.await()
}

// await sleeps until the work that has been queued so far is done.
func (s *Stream) await() error {
	marked, err := s.Mark()
	if err != nil {
		return err
	}
	defer marked.Free()
	return marked.Wait()
}

// AwaitAll waits for the work that has been queued on all of the context's streams so far.
//
// It waits on an event, which sleeps. cuCtxSynchronize spins unless the context's flags say otherwise, and PyTorch
// shares those flags. A driver from before CUDA 12.5 has no other way.
func (c *Context) AwaitAll() error {
	if recentAPI.CtxRecordEvent == nil {
		return c.call("cuCtxSynchronize", api.CtxSynchronize)
	}
	e, err := c.newEvent()
	if err != nil {
		return err
	}
	defer e.Free()
	err = c.call("cuCtxRecordEvent", func() result { return recentAPI.CtxRecordEvent(c.handle, e.handle) })
	if err != nil {
		return err
	}
	return e.Wait()
}

// Copy copies bytes within the device's memory, and waits for the copy alone.
func (c *Context) Copy(to, from uintptr, size int) error {
	s, err := c.NewStream()
	if err != nil {
		return err
	}
	defer s.Close()
	if err := c.call("cuMemcpyDtoDAsync", func() result { return api.MemcpyDtoD(to, from, size, s.handle) }); err != nil {
		return err
	}
	return s.await()
}
