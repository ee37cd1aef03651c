package cl

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	deviceMaxGroupSize = 0x1004
	deviceLocalMemory  = 0x1023

	kernelArguments     = 0x1191
	kernelRequiredGroup = 0x11B1
	kernelLocalMemory   = 0x11B2

	argumentSpace      = 0x1196
	argumentType       = 0x1198
	argumentQualifiers = 0x1199
	argumentName       = 0x119A

	qualifierConst = 1 << 0
)

// The address spaces that users' kernels take their arguments in.
const (
	Global  = "global"
	Private = "private"
)

var addressSpaces = map[uint32]string{0x119B: Global, 0x119C: "local", 0x119D: "constant", 0x119E: Private}

// Argument describes a parameter of a kernel. If the program was built without -cl-kernel-arg-info, only Space is
// known.
type Argument struct {
	// Type is in its shortest spelling, such as "uchar*".
	Name, Type, Space string
	Const             bool
}

// String returns the declaration, such as "global const uchar *in", or as much as is known of the argument.
func (a Argument) String() string {
	if a.Type == "" {
		if a.Space == Global {
			return "a pointer"
		}
		return "a value"
	}
	declaration := a.Type + " " + a.Name
	if a.Const && a.Space == Global {
		declaration = "const " + declaration
	}
	if a.Space != Private {
		declaration = a.Space + " " + declaration
	}
	return strings.Replace(strings.TrimSpace(declaration), "* ", " *", 1)
}

// UserKernel is a kernel of a [UserProgram]. It is valid until the program is released.
type UserKernel struct {
	Name      string
	Arguments []Argument
	// Group is the work-group size that the kernel requires, or zero.
	Group [3]int

	program *program
	handle  uintptr
}

// Kernel finds and describes a kernel.
func (u *UserProgram) Kernel(name string) (*UserKernel, error) {
	handle, err := u.program.kernel(name)
	if err != nil {
		return nil, err
	}
	c := u.context
	onDevice := about(u.api.GetKernelWorkGroupInfo, c.id)
	// Some drivers abort the process when a launch needs more local memory than the device has.
	needs := value[uint64](onDevice, handle, kernelLocalMemory)
	has := value[uint64](c.api.GetDeviceInfo, c.id, deviceLocalMemory)
	if needs > has {
		return nil, fmt.Errorf("%s needs %d bytes of local memory, and %s has %d", name, needs, c.Name, has)
	}
	group := value[[3]int](onDevice, handle, kernelRequiredGroup)
	maxItems := value[int](c.api.GetDeviceInfo, c.id, deviceMaxGroupSize)
	if group[0]*group[1]*group[2] > maxItems {
		return nil, fmt.Errorf("%s requires groups of %v work-items, and %s allows %d in all", name, group, c.Name, maxItems)
	}
	k := &UserKernel{Name: name, Group: group, program: u.program, handle: handle}
	for i := range value[uint32](u.api.GetKernelInfo, handle, kernelArguments) {
		k.Arguments = append(k.Arguments, k.describe(about(u.api.GetKernelArgInfo, i), i))
	}
	return k, nil
}

func (k *UserKernel) describe(get infoFunc, index uint32) Argument {
	if space, known := addressSpaces[value[uint32](get, k.handle, argumentSpace)]; known {
		return Argument{
			Name:  text(get, k.handle, argumentName),
			Type:  shortestSpelling(text(get, k.handle, argumentType)),
			Space: space,
			Const: value[uint64](get, k.handle, argumentQualifiers)&qualifierConst != 0,
		}
	}
	// The driver has no argument information, so the argument is probed. Only a buffer accepts both a null value and a
	// null handle.
	const handleSize = int(unsafe.Sizeof(k.handle))
	if k.program.api.SetKernelArg(k.handle, index, handleSize, nil) == 0 && k.Takes(int(index), handleSize) {
		return Argument{Space: Global}
	}
	return Argument{Space: Private}
}

// shortestSpelling normalises the name of a type, because drivers spell types differently.
func shortestSpelling(name string) string {
	words := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(name, "*", " * ")), func(word string) bool {
		return slices.Contains([]string{"const", "volatile", "restrict", "struct", "signed", "global", "__global"}, word)
	})
	return strings.Replace(strings.Join(words, ""), "unsigned", "u", 1)
}

// Takes reports whether the driver accepts a value of the given size for an argument. It overwrites the argument
// without a lock, so it must be called before any launch.
func (k *UserKernel) Takes(index, size int) bool {
	zeros := make([]byte, size)
	return k.program.api.SetKernelArg(k.handle, uint32(index), size, unsafe.Pointer(&zeros[0])) == 0
}

// localSize is an extra last argument of [Queue.Launch]. It replaces the one-dimensional work-group size of the
// launch's grid. A nil localSize lets the driver choose the size.
type localSize *[3]int

// Launch queues the kernel. If the kernel requires a work-group size, the counts of work-items are rounded up to whole
// groups. An argument may also be a []byte, which is passed by value.
func (k *UserKernel) Launch(w *compute.Work, items [3]int, args []any) {
	var group localSize
	if k.Group[0] > 0 {
		group = new(k.Group)
		for axis, n := range k.Group {
			items[axis] = compute.RoundUp(items[axis], n)
		}
	}
	w.Launch(k.program, k.Name, compute.Grid{Groups: items, Threads: 1}, append(slices.Clip(args), group)...)
}
