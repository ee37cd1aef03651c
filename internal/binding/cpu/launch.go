package cpu

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/vidinfer/vidinfer/internal/compute"
)

// workers counts the extra goroutines of all launches in the process. GOMAXPROCS does not limit threads that are in C,
// so without this bound each concurrent launch would start a thread for every core.
var workers atomic.Int32

// program is a set of kernels, compiled for one instruction set.
type program struct {
	kernels []string
	// run runs a kernel's work-groups from first up to, but not including, end.
	run func(kernel int, args []uint64, grid *[3]uint32, first, end int)
}

// launch returns once the kernel has finished. The calling goroutine runs work-groups too.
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
	groups := grid.Groups[0] * grid.Groups[1] * grid.Groups[2]
	inParallel(groups, func(first, end int) { p.run(kernel, words, size, first, end) })
	return nil
}

// inParallel splits the indices from 0 to count into ranges, and runs the ranges on several cores. The first ranges are
// long, because neighbouring work-groups share rows. Later ranges are ever shorter, so that the cores finish together.
// inParallel waits for the ranges and not for the workers, so a worker that never gets a core delays nothing.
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
		// The bound is twice the cores, because the workers of the previous launch may not have returned yet.
		running := workers.Add(1)
		if int(running) > 2*cores {
			workers.Add(-1)
			break
		}
		go func() {
			defer workers.Add(-1)
			work()
		}()
	}
	work()
	unfinished.Wait()
}
