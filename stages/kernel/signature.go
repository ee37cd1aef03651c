package kernel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/cl"
	"github.com/vidinfer/vidinfer/interop"
)

// cTypes spells each element type in OpenCL C.
var cTypes = map[interop.DType]string{
	interop.U8: "uchar", interop.I8: "char", interop.Bool: "uchar", interop.U16: "ushort", interop.I16: "short", interop.I32: "int",
	interop.I64: "long", interop.F16: "half", interop.BF16: "vi_bf16", interop.F32: "float", interop.F64: "double",
}

// dtypeOf is the inverse of cTypes. Tensors have no wide unsigned types, so the signed ones stand in.
func dtypeOf(cType string) interop.DType {
	if cType == "uint" || cType == "ulong" {
		cType = cType[1:]
	}
	for dtype, name := range cTypes {
		if name == cType && dtype != interop.Bool {
			return dtype
		}
	}
	return ""
}

// spells reports whether a kernel that names the C type reads elements of the dtype.
func spells(cType string, dtype interop.DType) bool {
	return cType == cTypes[dtype] || dtypeOf(cType) == dtype
}

func signature(kernel *cl.UserKernel) string {
	words := make([]string, len(kernel.Arguments))
	for i, argument := range kernel.Arguments {
		words[i] = argument.String()
	}
	return "(" + strings.Join(words, ", ") + ")"
}

// declaration is how a kernel's source would declare the parameter.
func (p Param) declaration() string {
	cType, qualifier := cmp.Or(cTypes[p.DType], "TYPE"), ""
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

// matchArguments checks the parameters against the kernel, and gives them its types.
func matchArguments(params []Param, kernel *cl.UserKernel) error {
	next := 0
	for i := range params {
		p := &params[i]
		count := 2
		if p.Kind == Scalar {
			count = 1
		}
		err := errors.New("there are too few arguments")
		if next+count <= len(kernel.Arguments) {
			err = p.match(kernel, next)
		}
		if err != nil {
			return p.named(fmt.Errorf("%w: want %q at argument %d of %s", err, p.declaration(), next+1, signature(kernel)))
		}
		next += count
	}
	if next < len(kernel.Arguments) {
		return fmt.Errorf("no parameter is declared for argument %d of %s", next+1, signature(kernel))
	}
	return nil
}

func (p *Param) match(kernel *cl.UserKernel, index int) error {
	argument := kernel.Arguments[index]
	switch {
	case p.byValue() && argument.Space != cl.Private:
		return errors.New("an input scalar is passed by value")
	case !p.byValue() && (argument.Space != cl.Global || argument.Type != "" && !strings.HasSuffix(argument.Type, "*")):
		return errors.New("it is not a global pointer")
	case p.Kind != Scalar && !takesValue(kernel, index+1, "vi_"+string(p.Kind), len(p.Kind.describe(Format{}))):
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
	case p.DType != "" && !spells(cType, p.DType):
		return fmt.Errorf("%s is not %s", cType, p.DType)
	case !p.byValue() && p.Direction == In && !argument.Const:
		return errors.New("an input must be const")
	case !p.byValue() && p.Direction != In && argument.Const:
		return errors.New("an output cannot be const")
	}
	p.DType, p.unsigned = cmp.Or(p.DType, dtypeOf(cType)), slices.Contains([]string{"uint", "ulong"}, cType)
	return nil
}

// takesValue reports whether an argument is one of the header's structs.
func takesValue(kernel *cl.UserKernel, index int, cType string, size int) bool {
	argument := kernel.Arguments[index]
	return argument.Space == cl.Private && cmp.Or(argument.Type, cType) == cType && kernel.Takes(index, size)
}
