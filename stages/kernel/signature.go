package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// cTypes spells each element type in OpenCL C.
var cTypes = map[interop.DType]string{
	interop.Bool: "uchar",
	interop.U8:   "uchar",
	interop.I8:   "char",
	interop.U16:  "ushort",
	interop.I16:  "short",
	interop.I32:  "int",
	interop.I64:  "long",
	interop.F16:  "half",
	interop.BF16: "vi_bf16",
	interop.F32:  "float",
	interop.F64:  "double",
}

// isWideUnsigned reports whether a C type is one of the unsigned types that tensors lack.
func isWideUnsigned(cType string) bool { return cType == "uint" || cType == "ulong" }

// dtypeOf is the inverse of cTypes, and returns "" for an unknown C type. The signed types stand in for uint and ulong.
func dtypeOf(cType string) interop.DType {
	if isWideUnsigned(cType) {
		cType = strings.TrimPrefix(cType, "u")
	}
	for dtype, name := range cTypes {
		if name == cType && dtype != interop.Bool {
			return dtype
		}
	}
	return ""
}

// isCompatible reports whether a kernel may use a C type for elements of a dtype.
func isCompatible(cType string, dtype interop.DType) bool {
	return cType == cTypes[dtype] || dtypeOf(cType) == dtype
}

// signature formats a kernel's argument list for an error.
func signature(kernel *cl.UserKernel) string {
	words := make([]string, len(kernel.Arguments))
	for i, argument := range kernel.Arguments {
		words[i] = argument.String()
	}
	return "(" + strings.Join(words, ", ") + ")"
}

// declaration returns the OpenCL C that would declare the parameter, for an error.
func (p Param) declaration() string {
	cType := cmp.Or(cTypes[p.DType], "TYPE")
	qualifier := ""
	if p.Direction == In {
		qualifier = "const "
	}
	switch {
	case p.byValue():
		return cType + " " + p.Name
	case p.Kind == Scalar:
		return "global " + cType + " *" + p.Name
	case fixedTypes[p.Kind] != "":
		return fmt.Sprintf("%sVI_%s(%s)", qualifier, strings.ToUpper(string(p.Kind)), p.Name)
	}
	return fmt.Sprintf("%sVI_%s(%s, %s)", qualifier, strings.ToUpper(string(p.Kind)), cType, p.Name)
}

// matchArguments checks the parameters against the kernel's arguments. A parameter without a DType gets the type of its
// argument.
func matchArguments(params []Param, kernel *cl.UserKernel) error {
	next := 0
	for i := range params {
		p := &params[i]
		if err := p.match(kernel, next); err != nil {
			return p.named(fmt.Errorf("%w: want %q at argument %d of %s", err, p.declaration(), next+1, signature(kernel)))
		}
		next += p.argumentCount()
	}
	if next < len(kernel.Arguments) {
		return fmt.Errorf("no parameter is declared for argument %d of %s", next+1, signature(kernel))
	}
	return nil
}

// argumentCount returns how many kernel arguments the parameter takes. Every kind but a scalar is a pointer, followed
// by its NAME_info.
func (p Param) argumentCount() int {
	if p.Kind == Scalar {
		return 1
	}
	return 2
}

// match checks the parameter against the kernel's arguments that start at index. An argument's Type is empty if the
// program was built without -cl-kernel-arg-info.
func (p *Param) match(kernel *cl.UserKernel, index int) error {
	if index+p.argumentCount() > len(kernel.Arguments) {
		return errors.New("there are too few arguments")
	}
	argument := kernel.Arguments[index]
	mayBePointer := argument.Type == "" || strings.HasSuffix(argument.Type, "*")
	switch {
	case p.byValue() && argument.Space != cl.Private:
		return errors.New("an input scalar is passed by value")
	case !p.byValue() && (argument.Space != cl.Global || !mayBePointer):
		return errors.New("it is not a global pointer")
	case p.Kind != Scalar && !takesInfo(kernel, index+1, p.Kind):
		return fmt.Errorf("it is not declared as a vi_%s", p.Kind)
	}
	if err := p.matchType(argument); err != nil {
		return err
	}
	switch {
	case p.byValue() && (p.DType == interop.F16 || p.DType == interop.BF16):
		return errors.New("a scalar of 16-bit floats cannot be passed by value")
	case p.byValue() && !kernel.Takes(index, p.DType.ByteSize()):
		return errors.New("it has another size")
	}
	return nil
}

func (p *Param) matchType(argument cl.Argument) error {
	cType := strings.TrimSuffix(argument.Type, "*")
	switch {
	case cType == "" && p.DType == "":
		return errors.New("it needs a DType, since the program was built without -cl-kernel-arg-info")
	case cType == "":
		return nil
	case dtypeOf(cType) == "":
		return fmt.Errorf("%s is not one of OpenCL's plain number types", cType)
	case p.DType != "" && !isCompatible(cType, p.DType):
		return fmt.Errorf("%s is not %s", cType, p.DType)
	case !p.byValue() && p.Direction == In && !argument.Const:
		return errors.New("an input must be const")
	case !p.byValue() && p.Direction != In && argument.Const:
		return errors.New("an output cannot be const")
	}
	p.DType = cmp.Or(p.DType, dtypeOf(cType))
	p.unsigned = isWideUnsigned(cType)
	return nil
}

// takesInfo reports whether the argument at index is the header's struct for a kind, such as vi_matrix.
func takesInfo(kernel *cl.UserKernel, index int, kind Kind) bool {
	argument := kernel.Arguments[index]
	typeFits := argument.Type == "" || argument.Type == "vi_"+string(kind)
	return argument.Space == cl.Private && typeFits && kernel.Takes(index, len(kind.describe(Format{})))
}
