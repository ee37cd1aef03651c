package ov

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
)

// Context is a GPU plugin's remote context.
type Context struct {
	handle uintptr
	// OpenCL is the cl_context that the plugin works in.
	OpenCL uintptr
}

// Share makes the GPU plugin work in our cl_context. Sharing works only on Intel's drivers.
func (c *Core) Share(opencl uintptr) (*Context, error) {
	context := &Context{OpenCL: opencl}
	parameters := []any{"CONTEXT_TYPE", "OCL", "OCL_CONTEXT", opencl}
	if err := api.CreateContext(c.handle, "GPU", len(parameters), &context.handle, parameters...).err(); err != nil {
		return nil, err
	}
	return context, nil
}

var openclParameter = regexp.MustCompile(`OCL_CONTEXT:0x([0-9a-f]+)`)

// DefaultContext returns the context that the plugin makes for a device.
func (c *Core) DefaultContext(device string) (*Context, error) {
	context := new(Context)
	if err := api.DefaultContext(c.handle, device, &context.handle).err(); err != nil {
		return nil, err
	}
	// Text is the only way in which the C API gives the cl_context.
	var text *byte
	err := api.ContextParams(context.handle, new(int), &text).err()
	parameters := takeString(text)
	found := openclParameter.FindStringSubmatch(parameters)
	if found == nil {
		context.Close()
		return nil, cmp.Or(err, fmt.Errorf("no OpenCL context among %q", parameters))
	}
	address, err := strconv.ParseUint(found[1], 16, 64)
	context.OpenCL = uintptr(address)
	return context, err
}

// Close frees the context. It does nothing if the context is nil.
func (c *Context) Close() {
	if c != nil {
		api.FreeContext(c.handle)
	}
}
