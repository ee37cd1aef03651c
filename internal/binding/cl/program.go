package cl

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	programDevices     = 0x1163
	programBinarySizes = 0x1165
	programBinaries    = 0x1166
	programBuildLog    = 0x1183

	buildOptions = "-cl-std=CL1.2 -w"
)

type program struct {
	api    *api
	handle uintptr

	// mu guards kernels, and the arguments that are set on each kernel.
	mu      sync.Mutex
	kernels map[string]uintptr
}

// Build implements compute.Driver. It keeps compiled programs in the disk cache.
func (c *Context) Build(from *compute.Program) (compute.Module, error) {
	files := from.GPU
	if c.CPU {
		files = from.CPU
	}
	source, err := from.Source(files)
	if err != nil {
		return nil, err
	}
	defer dynlib.KeepSignalHandlers()()

	cached := cacheEntryFor(c.Platform, c.Model, c.Version, buildOptions, source)
	p := c.buildBinary(cached.load())
	if p == nil {
		if p, err = c.buildSource(source, buildOptions); err != nil {
			return nil, err
		}
		cached.store(p.binary(c.id))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.programs = append(c.programs, p)
	return p, nil
}

// buildBinary returns nil if the binary is empty, or if the driver no longer accepts it.
func (c *Context) buildBinary(binary []byte) *program {
	if len(binary) == 0 {
		return nil
	}
	var (
		s      status
		pinner runtime.Pinner
	)
	pinner.Pin(&binary[0])
	defer pinner.Unpin()
	handle := c.api.CreateProgramWithBinary(c.handle, 1, new(c.id), new(len(binary)), new(&binary[0]), nil, &s)
	if s != 0 {
		return nil
	}
	p, _ := c.compile(handle, buildOptions)
	return p
}

func (c *Context) buildSource(source, options string) (*program, error) {
	var (
		s      status
		pinner runtime.Pinner
	)
	bytes := []byte(source)
	pinner.Pin(&bytes[0])
	defer pinner.Unpin()
	handle := c.api.CreateProgramWithSource(c.handle, 1, new(&bytes[0]), new(len(bytes)), &s)
	if err := s.err("clCreateProgramWithSource"); err != nil {
		return nil, err
	}
	return c.compile(handle, options)
}

// compile builds a cl_program and takes ownership of it. A build error includes the compiler's log.
func (c *Context) compile(handle uintptr, options string) (*program, error) {
	p := c.newProgram(handle)
	if err := c.api.BuildProgram(handle, 1, new(c.id), options, 0, 0).err("clBuildProgram"); err != nil {
		defer p.release()
		log := text(about(c.api.GetProgramBuildInfo, c.id), handle, programBuildLog)
		return nil, fmt.Errorf("%w\n%s", err, strings.TrimSpace(log))
	}
	return p, nil
}

func (c *Context) newProgram(handle uintptr) *program {
	return &program{api: c.api, handle: handle, kernels: map[string]uintptr{}}
}

// binary returns the program's binary for a device of its context, or nil if the driver gives none.
func (p *program) binary(device uintptr) []byte {
	sizes := list[int](p.api.GetProgramInfo, p.handle, programBinarySizes)
	index := slices.Index(list[uintptr](p.api.GetProgramInfo, p.handle, programDevices), device)
	if index < 0 || index >= len(sizes) || sizes[index] == 0 {
		return nil
	}
	// The driver takes a destination for each device, and skips the null ones.
	binary := make([]byte, sizes[index])
	targets := make([]*byte, len(sizes))
	targets[index] = &binary[0]
	var pinner runtime.Pinner
	pinner.Pin(&binary[0])
	defer pinner.Unpin()
	targetsSize := len(targets) * int(unsafe.Sizeof(targets[0]))
	if p.api.GetProgramInfo(p.handle, programBinaries, targetsSize, unsafe.Pointer(&targets[0]), nil) != 0 {
		return nil
	}
	return binary
}

func (p *program) kernel(name string) (uintptr, error) {
	if p.kernels[name] == 0 {
		var s status
		kernel := p.api.CreateKernel(p.handle, name, &s)
		if err := s.err("finding " + name); err != nil {
			return 0, err
		}
		p.kernels[name] = kernel
	}
	return p.kernels[name], nil
}

func (p *program) release() {
	for _, kernel := range p.kernels {
		p.api.ReleaseKernel(kernel)
	}
	p.api.ReleaseProgram(p.handle)
}
