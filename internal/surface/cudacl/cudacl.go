// Package cudacl lets OpenCL kernels on an NVIDIA GPU read surfaces that CUDA owns, such as NVDEC's, without
// passing through the host.
//
// Surfaces are copied on the GPU into memory that both APIs have mapped. The GPU takes about 0.3 ms to change from
// one API's context to the other's, so a whole batch is handed over at a time.
package cudacl

import (
	"errors"
	"fmt"
	"sync"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/internal/binding/cu"
	"github.com/vidinfer/vidinfer/internal/compute"
	"github.com/vidinfer/vidinfer/interop"
)

// Link lets an OpenCL device read a CUDA device's surfaces from now on. Both must be the same GPU. The OpenCL device
// then keeps the CUDA device's resources alive for as long as its own. Link may be repeated.
func Link(cuda, opencl *interop.Device) error {
	from, to := (*compute.Device)(cuda), (*compute.Device)(opencl)
	cudaContext, isCUDA := from.Driver().(*cu.Context)
	openclContext, isOpenCL := to.Driver().(*cl.Context)
	switch {
	case !isCUDA || !isOpenCL:
		return errors.New("cudacl: Link takes a CUDA device and an OpenCL device")
	case from.Traits().UUID != to.Traits().UUID:
		return fmt.Errorf("%s and %s are not the same GPU", cuda.Name(), opencl.Name())
	case to.Reach(from) == compute.DeviceCopy:
		return nil
	}
	external, err := openclContext.External()
	if err != nil {
		return err
	}
	if err := from.Hold(); err != nil {
		return err
	}
	stream, err := cudaContext.NewStream()
	if err != nil {
		from.Drop()
		return err
	}
	b := &bridge{from: from, context: cudaContext, stream: stream, external: external}
	b.pool = compute.NewPool(b.alloc)
	if !to.SetBridge(b) {
		b.Close()
	}
	return nil
}

// bridge implements [compute.Bridge].
type bridge struct {
	from     *compute.Device
	context  *cu.Context
	stream   *cu.Stream
	external *cl.External
	// pool holds the OpenCL buffer of each shared allocation, and blocks maps each *compute.Buffer to its block.
	pool   *compute.Pool
	blocks sync.Map
}

// block is a shared allocation's CUDA address, and the guard that hands the allocation over to OpenCL.
type block struct {
	address uintptr
	guard   *compute.Guard
}

func (b *bridge) alloc(size int) (*compute.Buffer, error) {
	exported, fd, err := b.context.AllocExported(size)
	if err != nil {
		return nil, err
	}
	object, err := b.external.Import(fd, exported.Size)
	if err != nil {
		exported.Free()
		return nil, err
	}
	imported := &object.Buffer
	b.blocks.Store(imported, block{exported.Handle, object.Guard})
	release := imported.Free
	imported.Free = func() {
		b.blocks.Delete(imported)
		release()
		exported.Free()
	}
	return imported, nil
}

func (b *bridge) From() *compute.Device { return b.from }

func (b *bridge) Import(w *compute.Work, regions []compute.Region, places []compute.Placed, size int) *compute.Buffer {
	shared := w.Borrow(b.pool, size)
	if shared == nil {
		return nil
	}
	found, _ := b.blocks.Load(shared)
	own := found.(block)
	w.Do(func(compute.Queue) error {
		for i, region := range regions {
			if err := b.stream.CopyRegion(own.address+uintptr(places[i].Offset), places[i].Pitch, region); err != nil {
				return err
			}
		}
		// The two APIs share no events, so the host waits for CUDA's copies before OpenCL's kernels are queued.
		copied, err := b.stream.Mark()
		if err != nil {
			return err
		}
		defer copied.Free()
		return copied.Wait()
	})
	own.guard.Use(w)
	return shared
}

func (b *bridge) Close() {
	b.pool.Trim()
	b.stream.Close()
	b.from.Drop()
}
