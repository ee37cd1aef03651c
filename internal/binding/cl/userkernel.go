package cl

import (
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/vidinfer/vidinfer/internal/compute"
)

const (
	deviceLargestGroup = 0x1004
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

var spaces = map[uint32]string{0x119B: Global, 0x119C: "local", 0x119D: "constant", 0x119E: Private}

// Argument is one of a kernel's. Only its Space is known if the program was built without -cl-kernel-arg-info.
type Argument struct {
	// Type is in its shortest spelling, such as "uchar*".
	Name, Type, Space string
	Const             bool
}

func (a Argument) String() string {
	words := []string{a.Space, "", a.Type, a.Name}
	if a.Const && a.Space == Global {
		words[1] = "const"
	}
	if a.Space == Private {
		words[0] = ""
	}
	switch {
	case a.Type != "":
		return strings.Replace(strings.Join(strings.Fields(strings.Join(words, " ")), " "), "* ", " *", 1)
	case a.Space == Global:
		return "a pointer"
	}
	return "a value"
}

// UserKernel is a kernel of a user's program, and lives as long as that.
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
	// Some drivers abort the process at such a launch.
	needs, has := value[uint64](onDevice, handle, kernelLocalMemory), value[uint64](c.api.GetDeviceInfo, c.id, deviceLocalMemory)
	if needs > has {
		return nil, fmt.Errorf("%s needs %d bytes of local memory, and %s has %d", name, needs, c.Name, has)
	}
	k := &UserKernel{Name: name, Group: value[[3]int](onDevice, handle, kernelRequiredGroup), program: u.program, handle: handle}
	if most := value[int](c.api.GetDeviceInfo, c.id, deviceLargestGroup); k.Group[0]*k.Group[1]*k.Group[2] > most {
		return nil, fmt.Errorf("%s requires groups of %v work-items, and %s allows %d in all", name, k.Group, c.Name, most)
	}
	for i := range value[uint32](u.api.GetKernelInfo, handle, kernelArguments) {
		k.Arguments = append(k.Arguments, k.describe(about(u.api.GetKernelArgInfo, i), i))
	}
	return k, nil
}

func (k *UserKernel) describe(get infoFunc, index uint32) Argument {
	if space, known := spaces[value[uint32](get, k.handle, argumentSpace)]; known {
		return Argument{
			Name: text(get, k.handle, argumentName), Type: shortestSpelling(text(get, k.handle, argumentType)), Space: space,
			Const: value[uint64](get, k.handle, argumentQualifiers)&qualifierConst != 0,
		}
	}
	// Only a buffer can be set both from no value and from a null handle.
	const handleSize = int(unsafe.Sizeof(k.handle))
	if k.program.api.SetKernelArg(k.handle, index, handleSize, nil) == 0 && k.Takes(int(index), handleSize) {
		return Argument{Space: Global}
	}
	return Argument{Space: Private}
}

// shortestSpelling hides how drivers differ in writing a type.
func shortestSpelling(name string) string {
	words := slices.DeleteFunc(strings.Fields(strings.ReplaceAll(name, "*", " * ")), func(word string) bool {
		return slices.Contains([]string{"const", "volatile", "restrict", "struct", "signed", "global", "__global"}, word)
	})
	return strings.Replace(strings.Join(words, ""), "unsigned", "u", 1)
}

// Takes reports whether the driver accepts a value of that size for an argument. It must come before any launch.
func (k *UserKernel) Takes(index, size int) bool {
	return k.program.api.SetKernelArg(k.handle, uint32(index), size, unsafe.Pointer(&make([]byte, size)[0])) == 0
}

// groupShape follows a launch's arguments, and replaces its line of threads. Nil lets the driver choose.
type groupShape *[3]int

// Launch queues the kernel on that many work-items, rounded up to whole groups if it requires a group size. An
// argument may also be a []byte, which is passed by value.
func (k *UserKernel) Launch(w *compute.Work, items [3]int, args []any) {
	var group groupShape
	if k.Group[0] > 0 {
		group = new(k.Group)
		for axis, n := range k.Group {
			items[axis] = compute.RoundUp(items[axis], n)
		}
	}
	w.Launch(k.program, k.Name, compute.Grid{Groups: items, Threads: 1}, append(slices.Clip(args), group)...)
}
