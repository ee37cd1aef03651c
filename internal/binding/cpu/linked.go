//go:build cgo && (amd64 || arm64)

package cpu

/*
#include <stdint.h>
#include <string.h>

typedef void Run(uint32_t kernel, const uint64_t *args, const uint32_t *grid, uint32_t first, uint32_t end);
typedef struct { const char *name, *kernels; Run *run; } Program;

// internal/tools/cpugen has written these symbols into the assembly files.
#ifdef __x86_64__
#define EACH_SET(F, program) F(program##_sse2) F(program##_avx2) F(program##_avx512)
#else
#define EACH_SET(F, program) F(program##_neon)
#endif
#define EACH_PROGRAM(F) EACH_SET(F, convert) EACH_SET(F, convert_any) EACH_SET(F, motion)

#define DECLARE(name) extern Run vidinfer_##name; extern const char vidinfer_##name##_kernels[];
#define LIST(name) {#name, vidinfer_##name##_kernels, vidinfer_##name},
EACH_PROGRAM(DECLARE)

static const Program *find_program(_GoString_ name) {
	static const Program programs[] = {EACH_PROGRAM(LIST) {0}};
	size_t length = _GoStringLen(name);
	for (const Program *p = programs; p->name; p++)
		if (strlen(p->name) == length && memcmp(p->name, _GoStringPtr(name), length) == 0) return p;
	return 0;
}

static void run_program(const Program *p, uint32_t kernel, const uint64_t *args, const uint32_t *grid,
                        uint32_t first, uint32_t end) {
	p->run(kernel, args, grid, first, end);
	// The fence makes the kernel's non-temporal stores visible before another thread learns that the kernel has finished.
	__sync_synchronize();
}
*/
import "C"

import (
	"fmt"
	"runtime"
	"strings"

	features "golang.org/x/sys/cpu"
)

// InstructionSets lists the compiled instruction sets that the processor supports, the fastest first.
func InstructionSets() []string {
	x86 := &features.X86
	hasAVX2 := x86.HasAVX2 && x86.HasFMA && x86.HasBMI2
	hasAVX512 := x86.HasAVX512F && x86.HasAVX512BW && x86.HasAVX512CD && x86.HasAVX512DQ && x86.HasAVX512VL
	switch {
	case runtime.GOARCH == "arm64":
		return []string{"neon"}
	case hasAVX2 && hasAVX512:
		return []string{"avx512", "avx2", "sse2"}
	case hasAVX2:
		return []string{"avx2", "sse2"}
	}
	return []string{"sse2"}
}

func findProgram(name, instructionSet string) (*program, error) {
	found := C.find_program(name + "_" + instructionSet)
	if found == nil {
		return nil, fmt.Errorf("the program %q has not been compiled for this device", name)
	}
	run := func(kernel int, args []uint64, grid *[3]uint32, first, end int) {
		C.run_program(found, C.uint32_t(kernel), (*C.uint64_t)(&args[0]), (*C.uint32_t)(&grid[0]),
			C.uint32_t(first), C.uint32_t(end))
	}
	return &program{kernels: strings.Fields(C.GoString(found.kernels)), run: run}, nil
}
