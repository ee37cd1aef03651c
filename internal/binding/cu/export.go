package cu

import "github.com/vidinfer/vidinfer/internal/compute"

const (
	allocationPinned = 1
	handlePosixFD    = 1
	locationDevice   = 1
	accessReadWrite  = 3
)

// allocationProp is CUmemAllocationProp.
type allocationProp struct {
	kind, handleTypes uint32
	location          location
	_                 [2]uint64
}

// location is CUmemLocation.
type location struct {
	kind uint32
	id   int32
}

// accessDesc is CUmemAccessDesc.
type accessDesc struct {
	location location
	flags    uint32
}

// AllocExported allocates device memory that another API can import through a file descriptor. The caller owns the
// descriptor.
func (c *Context) AllocExported(size int) (buffer *compute.Buffer, fd int, err error) {
	here := location{kind: locationDevice, id: c.device}
	prop := &allocationProp{kind: allocationPinned, handleTypes: handlePosixFD, location: here}
	var (
		address    uintptr
		descriptor int32
	)
	free := func() {
		c.tryCall(func() result {
			api.MemUnmap(address, size)
			return api.MemAddressFree(address, size)
		})
	}
	err = c.Do(func() error {
		var granularity int
		if err := api.MemGranularity(&granularity, prop, 0).err("cuMemGetAllocationGranularity"); err != nil {
			return err
		}
		size = compute.RoundUp(size, granularity)
		var handle uint64
		if err := api.MemCreate(&handle, size, prop, 0).err("cuMemCreate"); err != nil {
			return err
		}
		defer api.MemRelease(handle) // the mapping keeps the memory alive
		if err := api.MemAddressReserve(&address, size, 0, 0, 0).err("cuMemAddressReserve"); err != nil {
			return err
		}
		if err := api.MemMap(address, size, 0, handle, 0).err("cuMemMap"); err != nil {
			return err
		}
		access := &accessDesc{here, accessReadWrite}
		if err := api.MemSetAccess(address, size, access, 1).err("cuMemSetAccess"); err != nil {
			return err
		}
		return api.MemExport(&descriptor, handle, handlePosixFD, 0).err("cuMemExportToShareableHandle")
	})
	if err != nil {
		if address != 0 {
			free()
		}
		return nil, -1, err
	}
	return &compute.Buffer{Handle: address, Size: size, Free: free}, int(descriptor), nil
}
