package cl

import (
	"errors"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
)

const (
	programContext     = 0x1161
	programKernels     = 0x1167
	programKernelNames = 0x1168
	programBuildStatus = 0x1181
)

// userAPI holds the functions that only users' programs need.
type userAPI struct {
	RetainProgram          func(program uintptr) status `slot:"28"`
	GetProgramInfo         infoFunc                     `slot:"32"`
	GetKernelInfo          infoFunc                     `slot:"39"`
	GetKernelWorkGroupInfo pairInfoFunc[uintptr]        `slot:"40"`
	GetKernelArgInfo       pairInfoFunc[uint32]         `slot:"101"`
}

// UserProgram is a program that a user supplied. All that is known about its kernels comes from the driver.
type UserProgram struct {
	context *Context
	api     *userAPI
	program *program
}

// BuildUser compiles a user's source text. The binary is not cached, because a binary loses the argument information
// of its kernels. PoCL's own files are cached instead.
func (c *Context) BuildUser(source, options string) (*UserProgram, error) {
	api, err := bind[userAPI](c.platform)
	if err != nil {
		return nil, err
	}
	defer dynlib.KeepSignalHandlers()()
	savePoCLFiles := func() {}
	if c.CPU && poclFolder != "" {
		savePoCLFiles = restorePoCLFiles(cacheEntryFor("user", c.Platform, c.Model, c.Version, options, source))
	}
	p, err := c.buildSource(source+"\n", options)
	if err != nil {
		return nil, err
	}
	user := c.newUserProgram(api, p)
	savePoCLFiles()
	return user, nil
}

// AdoptUser retains a caller's cl_program, which must have been built in this context for its device.
func (c *Context) AdoptUser(handle uintptr) (*UserProgram, error) {
	// The program may belong to another driver, so the calls go through the program's own dispatch table.
	api, err := bind[userAPI](handle)
	if err != nil {
		return nil, err
	}
	if value[uintptr](api.GetProgramInfo, handle, programContext) != c.handle {
		return nil, errors.New("the program is not in the device's context")
	}
	const buildSuccess = 0
	buildStatus := list[int32](about(c.api.GetProgramBuildInfo, c.id), handle, programBuildStatus)
	if !slices.Equal(buildStatus, []int32{buildSuccess}) {
		return nil, errors.New("the program has not been built for the device")
	}
	if err := api.RetainProgram(handle).err("clRetainProgram"); err != nil {
		return nil, err
	}
	defer dynlib.KeepSignalHandlers()()
	return c.newUserProgram(api, c.newProgram(handle)), nil
}

// newUserProgram must be called within dynlib.KeepSignalHandlers.
func (c *Context) newUserProgram(api *userAPI, p *program) *UserProgram {
	if c.CPU {
		// Asking for the binary makes PoCL generate its code now. At the first launch, nothing would restore the signal
		// handlers that its compiler installs.
		p.binary(c.id)
	}
	return &UserProgram{context: c, api: api, program: p}
}

// Handle returns the cl_program.
func (u *UserProgram) Handle() uintptr { return u.program.handle }

// Names lists the program's kernels.
func (u *UserProgram) Names() []string {
	if value[int](u.api.GetProgramInfo, u.program.handle, programKernels) == 0 {
		return nil // NVIDIA's driver crashes when asked for the names of a program without kernels
	}
	joined := text(u.api.GetProgramInfo, u.program.handle, programKernelNames)
	names := strings.FieldsFunc(joined, func(r rune) bool { return r == ';' })
	slices.Sort(names)
	return names
}

// Release frees the program and its kernels.
func (u *UserProgram) Release() { u.program.release() }
