//go:build !cgo || !(amd64 || arm64)

package cpu

// InstructionSets is empty, since this build has no compiled kernels.
func InstructionSets() []string { return nil }

func findProgram(_, _ string) (*program, error) { return nil, ErrNoKernels }
