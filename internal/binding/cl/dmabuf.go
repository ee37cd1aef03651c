package cl

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const externalDMABuf, deviceImportableHandles = 0x2067, 0x204F

// DMABuf is one to import. The descriptor and the mapping stay the caller's, and must outlive the import.
type DMABuf struct {
	FD, Size int
	// Mapping is nil if the host cannot map it. Cached says that the host's caches hold it.
	Mapping []byte
	Cached  bool
}

// DMABufImport names the extension by which the device imports dma-bufs.
func (c *Context) DMABufImport() (string, error) {
	switch {
	// Intel's driver imports them without listing cl_khr_external_memory_dma_buf.
	case c.Has("cl_khr_external_memory") && slices.Contains(list[uint32](c.api.GetDeviceInfo, c.id, deviceImportableHandles), externalDMABuf):
		return "cl_khr_external_memory", nil
	case c.Has("cl_arm_import_memory_dma_buf"):
		return "cl_arm_import_memory", nil
	case c.hasQcomImport():
		return "cl_qcom_ext_host_ptr", nil
	}
	return "", errors.New("the OpenCL driver imports no dma-buf")
}

// ImportDMABuf makes a buffer of a linear one, without a copy.
func (c *Context) ImportDMABuf(b DMABuf) (*compute.Object, error) {
	var s status
	object := &compute.Object{Buffer: compute.Buffer{Size: b.Size}}
	switch way, err := c.DMABufImport(); way {
	case "":
		return nil, err
	case "cl_khr_external_memory":
		external, err := c.external()
		if err != nil {
			return nil, err
		}
		fd, err := unix.FcntlInt(uintptr(b.FD), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return nil, err
		}
		return external.importFD(externalDMABuf, memReadOnly, fd, b.Size)
	case "cl_arm_import_memory":
		const importType, typeDMABuf = 0x40B2, 0x40B4
		arm, err := extension[struct {
			Import func(context uintptr, flags uint64, properties *[3]uintptr, fd *int32, size int, err *status) uintptr `c:"clImportMemoryARM"`
		}](c.Device)
		if err != nil {
			return nil, err
		}
		object.Handle = arm.Import(c.handle, memReadOnly, &[3]uintptr{importType, typeDMABuf}, new(int32(b.FD)), b.Size, &s)
	default:
		var pointer unsafe.Pointer
		if pointer, object.Size, err = c.qcomPointer(b); err != nil {
			return nil, err
		}
		object.Handle = c.api.CreateBuffer(c.handle, memReadOnly|memUseHostPtr|memQcomHostPointer, max(object.Size, 0), pointer, &s)
	}
	if err := s.err("importing a dma-buf"); err != nil {
		return nil, err
	}
	object.Free = func() { c.Release(object.Handle) }
	return object, nil
}
