package main

import (
	"fmt"
	"regexp"
	"strings"
)

// kernel holds what a kernel's declaration says.
type kernel struct {
	name string
	// threads is the work-group size, as source text.
	threads    string
	parameters []string
}

var declaration = regexp.MustCompile(`\bkernel\s+__attribute__\(\(reqd_work_group_size\((\w+), 1, 1\)\)\)` +
	`[^;{]*?\bvoid\s+(\w+)\(([^)]*)\)`)

// makeCallable turns each kernel of preprocessed source into a plain function, whose first parameter is the Item that
// builtins.cl defines.
func makeCallable(source string) (string, []kernel) {
	var kernels []kernel
	for _, found := range declaration.FindAllStringSubmatch(source, -1) {
		kernels = append(kernels, kernel{name: found[2], threads: found[1], parameters: strings.Split(found[3], ",")})
	}
	const function = "static inline __attribute__((always_inline)) void $2(Item item, $3)"
	return declaration.ReplaceAllString(source, function), kernels
}

// groupRunner is the template of a function that runs a range of a kernel's work-groups. Its verbs take the kernel's
// name, the arguments of a call, and the work-group size. Its parameters match the type Run in
// internal/binding/cpu/linked.go.
const groupRunner = `
static __attribute__((noinline)) void run_%[1]s(const ulong *restrict args, const uint *restrict grid,
                                                uint first, uint end) {
    _Pragma("nounroll") for (uint group = first; group < end; group++) {
        Item item = {{group %% grid[0], group / grid[0] %% grid[1], group / grid[0] / grid[1]}, 0};
        _Pragma("nounroll") for (; item.thread < %[3]s; item.thread++) %[1]s(item, %[2]s);
    }
}
`

// entryPoints returns the source of a program's two exported symbols: a list of its kernels' names, and a function that
// runs a kernel by its index in that list.
func entryPoints(program string, kernels []kernel) string {
	var runners, cases, names strings.Builder
	for index, k := range kernels {
		fmt.Fprintf(&runners, groupRunner, k.name, strings.Join(k.arguments(), ", "), k.threads)
		fmt.Fprintf(&cases, "    if (which == %d) run_%s(args, grid, first, end);\n", index, k.name)
		names.WriteString(k.name + " ")
	}
	return fmt.Sprintf(`%[2]s
constant char vidinfer_%[1]s_kernels[] = "%[4]s";
void vidinfer_%[1]s(uint which, const ulong *args, const uint *grid, uint first, uint end) {
%[3]s}
`, program, &runners, &cases, &names)
}

var lastWord = regexp.MustCompile(`\w+\s*$`)

// arguments returns an expression for each parameter, which casts a word of the launch's arguments to the parameter's
// type.
func (k kernel) arguments() (casts []string) {
	for i, parameter := range k.parameters {
		typeName := strings.TrimSpace(lastWord.ReplaceAllString(parameter, ""))
		casts = append(casts, fmt.Sprintf("(%s)args[%d]", typeName, i))
	}
	return casts
}
