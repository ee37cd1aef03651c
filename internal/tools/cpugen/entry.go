package main

import (
	"fmt"
	"regexp"
	"strings"
)

// kernel is what its declaration says.
type kernel struct {
	name string
	// threads is the size of its work-group, as source text.
	threads    string
	parameters []string
}

var declaration = regexp.MustCompile(`\bkernel\s+__attribute__\(\(reqd_work_group_size\((\w+), 1, 1\)\)\)[^;{]*?\bvoid\s+(\w+)\(([^)]*)\)`)

// makeCallable turns the kernels of preprocessed source into plain functions of an Item.
func makeCallable(source string) (string, []kernel) {
	var kernels []kernel
	for _, found := range declaration.FindAllStringSubmatch(source, -1) {
		kernels = append(kernels, kernel{name: found[2], threads: found[1], parameters: strings.Split(found[3], ",")})
	}
	return declaration.ReplaceAllString(source, "static inline __attribute__((always_inline)) void $2(Item item, $3)"), kernels
}

// groupRunner has a name, a call's arguments, and the threads. Its own parameters are those of Run in cpu.go.
const groupRunner = `
static __attribute__((noinline)) void run_%[1]s(const ulong *restrict args, const uint *restrict grid, uint first, uint end) {
    _Pragma("nounroll") for (uint group = first; group < end; group++) {
        Item item = {{group %% grid[0], group / grid[0] %% grid[1], group / grid[0] / grid[1]}, 0};
        _Pragma("nounroll") for (; item.thread < %[3]s; item.thread++) %[1]s(item, %[2]s);
    }
}
`

// entryPoints returns the source of a program's two symbols: the names of its kernels, and a function that runs one by its place
// among those.
func entryPoints(program string, kernels []kernel) string {
	var runners, cases, names strings.Builder
	for place, k := range kernels {
		fmt.Fprintf(&runners, groupRunner, k.name, strings.Join(k.arguments(), ", "), k.threads)
		fmt.Fprintf(&cases, "    if (which == %d) run_%s(args, grid, first, end);\n", place, k.name)
		names.WriteString(k.name + " ")
	}
	return fmt.Sprintf(`%[2]s
constant char vidinfer_%[1]s_kernels[] = "%[4]s";
void vidinfer_%[1]s(uint which, const ulong *args, const uint *grid, uint first, uint end) {
%[3]s}
`, program, &runners, &cases, &names)
}

var lastWord = regexp.MustCompile(`\w+\s*$`)

// arguments casts each word of a launch to its parameter's type.
func (k kernel) arguments() (casts []string) {
	for i, parameter := range k.parameters {
		casts = append(casts, fmt.Sprintf("(%s)args[%d]", strings.TrimSpace(lastWord.ReplaceAllString(parameter, "")), i))
	}
	return casts
}
