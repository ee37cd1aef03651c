package main

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"github.com/vidinfer/vidinfer/internal/selftest"
)

// runSelftest fails if a route does. One that the machine lacks is no failure.
func (m *machine) runSelftest(ctx context.Context) error {
	failed, device := 0, ""
	m.System = runtime.GOOS + "/" + runtime.GOARCH
	for result := range selftest.Run(ctx) {
		if result.Device != device {
			device = result.Device
			fmt.Fprintf(os.Stderr, "vidinfer: testing %s\n", device)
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

func (m *machine) printSelftest() error {
	var t table
	for i, result := range m.Selftest {
		if i == 0 || result.Device != m.Selftest[i-1].Device {
			t.row(fmt.Sprintf("Self-test of %s on %s", result.Device, m.System))
		}
		t.row("  "+result.Route, result.Status, result.Detail)
	}
	return t.print()
}
