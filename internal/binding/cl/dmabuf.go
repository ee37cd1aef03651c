package cl

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const deviceImportableHandles = 0x204F

// These extensions can import a dma-buf.
const (
	khronosImport = "cl_khr_external_memory"
	armImport     = "cl_arm_import_memory"
	qcomImport    = "cl_qcom_ext_host_ptr"
)

// DMABuf is a dma-buf to import. The caller still owns the descriptor and the mapping, and both must outlive the
// imported object.
type DMABuf struct {
	FD, Size int
	// Mapping is nil if the host cannot map the dma-buf.
	Mapping []byte
	// Cached is set if the mapping goes through the CPU's caches.
	Cached bool
}

// DMABufImport names the extension by which the device imports dma-bufs.
func (c *Context) DMABufImport() (string, error) {
	switch {
	case c.hasKhronosImport():
		return khronosImport, nil
	case c.Has("cl_arm_import_memory_dma_buf"):
		return armImport, nil
	case c.hasQcomImport():
		return qcomImport, nil
	}
	return "", errors.New("the OpenCL driver imports no dma-buf")
}

// hasKhronosImport asks for the importable handle types, because Intel's driver imports dma-bufs without listing
// cl_khr_external_memory_dma_buf.
func (c *Context) hasKhronosImport() bool {
	return c.Has(khronosImport) &&
		slices.Contains(list[uint32](c.api.GetDeviceInfo, c.id, deviceImportableHandles), externalDMABuf)
}

// ImportDMABuf wraps a linear dma-buf in a read-only buffer, without a copy.
func (c *Context) ImportDMABuf(b DMABuf) (*compute.Object, error) {
	extension, err := c.DMABufImport()
	if err != nil {
		return nil, err
	}
	switch extension {
	case khronosImport:
		return c.importKhronos(b)
	case armImport:
		return c.importArm(b)
	}
	return c.importQcom(b)
}

func (c *Context) importKhronos(b DMABuf) (*compute.Object, error) {
	external, err := c.external()
	if err != nil {
		return nil, err
	}
	// The driver takes ownership of the descriptor, so it gets a duplicate.
	fd, err := unix.FcntlInt(uintptr(b.FD), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return external.importFD(externalDMABuf, memReadOnly, fd, b.Size)
}

type armAPI struct {
	Import func(context uintptr, flags uint64, properties *[3]uintptr, fd *int32, size int,
		err *status) uintptr `c:"clImportMemoryARM"`
}

func (c *Context) importArm(b DMABuf) (*compute.Object, error) {
	const importType, typeDMABuf = 0x40B2, 0x40B4
	arm, err := bindExtension[armAPI](c.Device)
	if err != nil {
		return nil, err
	}
	var s status
	handle := arm.Import(c.handle, memReadOnly, &[3]uintptr{importType, typeDMABuf}, new(int32(b.FD)), b.Size, &s)
	return c.importedBuffer(handle, b.Size, s)
}

func (c *Context) importQcom(b DMABuf) (*compute.Object, error) {
	pointer, usable, err := c.qcomPointer(b)
	if err != nil {
		return nil, err
	}
	var s status
	handle := c.api.CreateBuffer(c.handle, qcomImportFlags, max(usable, 0), pointer, &s)
	return c.importedBuffer(handle, usable, s)
}

// importedBuffer turns the results of an import call into an object that owns the buffer.
func (c *Context) importedBuffer(handle uintptr, size int, s status) (*compute.Object, error) {
	if err := s.err("importing a dma-buf"); err != nil {
		return nil, err
	}
	return &compute.Object{Buffer: compute.Buffer{Handle: handle, Size: size, Free: func() { c.Release(handle) }}}, nil
}
