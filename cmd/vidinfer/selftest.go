package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"

	"github.com/vidinfer/vidinfer/internal/frontend/selftest"
)

// runSelftest returns an error if any route fails. A route that the machine lacks is not a failure. Each result is
// printed at once, since a driver may crash in the next test.
func (m *machine) runSelftest(ctx context.Context, out io.Writer) error {
	failed := 0
	device := ""
	m.System = runtime.GOOS + "/" + runtime.GOARCH
	for result := range selftest.Run(ctx) {
		if result.Device != device {
			device = result.Device
			_, _ = fmt.Fprintf(out, "Self-test of %s on %s\n", device, m.System) // the next write would fail too
		}
		result.Detail = asFlags(result.Detail)
		line := fmt.Sprintf("  %-31s %-12s %s", result.Route, result.Status, result.Detail)
		if _, err := fmt.Fprintln(out, strings.TrimRight(line, " ")); err != nil {
			return err
		}
		m.Selftest = append(m.Selftest, result)
		if result.Status == selftest.Failed {
			failed++
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d routes failed", failed, len(m.Selftest))
	}
	return context.Cause(ctx)
}
