package cpu

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// helpers counts the goroutines that are sharing in other goroutines' launches. Go does not count a thread that is in C, so
// without a bound many launches at once would each start a thread for every core.
var helpers atomic.Int32

// program is one instruction set's build of some kernels.
type program struct {
	kernels []string
	// run runs a kernel's work-groups from first up to end.
	run func(kernel int, args []uint64, grid *[3]uint32, first, end int)
}

// launch returns once the kernel has finished. The caller's goroutine takes part.
func (p *program) launch(name string, grid compute.Grid, args []any) error {
	kernel := slices.Index(p.kernels, name)
	if kernel < 0 {
		return fmt.Errorf("there is no kernel %s", name)
	}
	words, err := compute.ArgumentWords(name, args)
	if err != nil {
		return err
	}
	size := &[3]uint32{uint32(grid.Groups[0]), uint32(grid.Groups[1]), uint32(grid.Groups[2])}
	inParallel(grid.Groups[0]*grid.Groups[1]*grid.Groups[2], func(first, end int) { p.run(kernel, words, size, first, end) })
	return nil
}

// inParallel hands out long runs first, since neighbouring work-groups share rows, and ever shorter ones, so that the
// cores finish together. It waits for the work and not for the helpers, so a helper that never gets a core delays nothing.
func inParallel(count int, run func(first, end int)) {
	cores := runtime.GOMAXPROCS(0)
	var (
		taken      atomic.Int64
		unfinished sync.WaitGroup
	)
	unfinished.Add(count)
	work := func() {
		for {
			length := max((count-int(taken.Load()))/(3*cores), 1)
			first := int(taken.Add(int64(length))) - length
			if first >= count {
				return
			}
			end := min(first+length, count)
			run(first, end)
			unfinished.Add(first - end)
		}
	}
	for range min(count, cores) - 1 {
		// The last launch's helpers may not have returned yet.
		if int(helpers.Add(1)) > 2*cores {
			helpers.Add(-1)
			break
		}
		go func() {
			defer helpers.Add(-1)
			work()
		}()
	}
	work()
	unfinished.Wait()
}
