package cl

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

const (
	programContext     = 0x1161
	programKernels     = 0x1167
	programKernelNames = 0x1168
	programBuildStatus = 0x1181
)

// userAPI holds what only users' programs need.
type userAPI struct {
	RetainProgram          func(program uintptr) status                                                                 `slot:"28"`
	GetProgramInfo         func(program uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status       `slot:"32"`
	GetKernelInfo          func(kernel uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status        `slot:"39"`
	GetKernelWorkGroupInfo func(kernel, on uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status    `slot:"40"`
	GetKernelArgInfo       func(kernel uintptr, index, name uint32, size int, value unsafe.Pointer, needed *int) status `slot:"101"`
}

// about turns a clGet…Info function that asks about two things into one that asks about the first.
func about[T any](get func(uintptr, T, uint32, int, unsafe.Pointer, *int) status, second T) infoFunc {
	return func(object uintptr, name uint32, size int, value unsafe.Pointer, needed *int) status {
		return get(object, second, name, size, value, needed)
	}
}

// UserProgram is a program that is not vidinfer's own, so nothing is known of it but what the driver says.
type UserProgram struct {
	context *Context
	api     *userAPI
	program *program
}

// BuildUser compiles source text. No binary is cached, since binaries forget their kernels' arguments.
func (c *Context) BuildUser(source, options string) (*UserProgram, error) {
	api, err := bind[userAPI](c.platform)
	if err != nil {
		return nil, err
	}
	defer dynlib.KeepSignalHandlers()()
	keep := func() {}
	if c.CPU && poclFolder != "" {
		keep = restorePoCLFiles(cacheEntryFor("user", c.Platform, c.Model, c.Version, options, source))
	}
	var (
		s      status
		pinner runtime.Pinner
	)
	bytes := []byte(source + "\n")
	pinner.Pin(&bytes[0])
	defer pinner.Unpin()
	handle := c.api.CreateProgramWithSource(c.handle, 1, new(&bytes[0]), new(len(bytes)), &s)
	if err := s.err("clCreateProgramWithSource"); err != nil {
		return nil, err
	}
	if err := c.api.BuildProgram(handle, 1, new(c.id), options, 0, 0).err("clBuildProgram"); err != nil {
		defer c.api.ReleaseProgram(handle)
		log := text(about(c.api.GetProgramBuildInfo, c.id), handle, programBuildLog)
		return nil, fmt.Errorf("%w\n%s", err, strings.TrimSpace(log))
	}
	defer keep()
	return c.ownUser(api, handle), nil
}

// AdoptUser retains a caller's cl_program, which must have been built in this context for its device.
func (c *Context) AdoptUser(handle uintptr) (*UserProgram, error) {
	// The program's own table is asked, since it may belong to another driver.
	api, err := bind[userAPI](handle)
	if err != nil {
		return nil, err
	}
	if value[uintptr](api.GetProgramInfo, handle, programContext) != c.handle {
		return nil, errors.New("the program is not in the device's context")
	}
	if !slices.Equal(list[int32](about(c.api.GetProgramBuildInfo, c.id), handle, programBuildStatus), []int32{0}) {
		return nil, errors.New("the program has not been built for the device")
	}
	if err := api.RetainProgram(handle).err("clRetainProgram"); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignalHandlers()()
	return c.ownUser(api, handle), nil
}

func (c *Context) ownUser(api *userAPI, handle uintptr) *UserProgram {
	p := &program{api: c.api, handle: handle, kernels: map[string]uintptr{}}
	if c.CPU {
		// This makes PoCL generate its code now, while the signal handlers are guarded, and not at the first launch.
		p.binary(c.id)
	}
	return &UserProgram{context: c, api: api, program: p}
}

// Handle returns the cl_program.
func (u *UserProgram) Handle() uintptr { return u.program.handle }

// Names lists the program's kernels.
func (u *UserProgram) Names() []string {
	if value[int](u.api.GetProgramInfo, u.program.handle, programKernels) == 0 {
		return nil // NVIDIA's driver crashes when asked for no names
	}
	names := strings.FieldsFunc(text(u.api.GetProgramInfo, u.program.handle, programKernelNames), func(r rune) bool { return r == ';' })
	slices.Sort(names)
	return names
}

// Release frees the program and its kernels.
func (u *UserProgram) Release() { u.program.release() }
