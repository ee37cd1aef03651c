package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/vidinfer/vidinfer/internal/frontend/selftest"
)

// runSelftest fails if a route does. One that the machine lacks is no failure. Each result is printed at once, since a
// driver may crash in the next.
func (m *machine) runSelftest(ctx context.Context, out io.Writer) error {
	failed, device := 0, ""
	m.System = runtime.GOOS + "/" + runtime.GOARCH
	for result := range selftest.Run(ctx) {
		if result.Device != device {
			device = result.Device
			_, _ = fmt.Fprintf(out, "Self-test of %s on %s\n", device, m.System) // the next write fails too
		}
		if _, err := fmt.Fprintln(out, strings.TrimRight(fmt.Sprintf("  %-31s %-12s %s", result.Route, result.Status, result.Detail), " ")); err != nil {
			return err
		}
		if m.Selftest = append(m.Selftest, result); result.Status == selftest.Failed {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d routes failed", failed, len(m.Selftest))
	}
	return context.Cause(ctx)
}
