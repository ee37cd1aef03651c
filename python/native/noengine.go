package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/binding/dynlib"
	engines "github.com/vidinfer/vidinfer/internal/job/inference"
)

// adviseOnEngines leads with what pip can install, and then gives each engine's reason on a line.
func adviseOnEngines(failure *engines.NoEngineError) string {
	var commands, reasons []string
	for _, err := range failure.Reasons {
		reason := err.Error()
		if missing, ok := errors.AsType[*dynlib.MissingError](err); ok {
			reason = strings.Replace(reason, missing.Advice+": ", "", 1)
			commands = append(commands, missing.Pip)
		}
		reason, _, _ = strings.Cut(reason, ": cannot open shared object file")
		reasons = append(reasons, "\n  "+reason)
	}
	if commands == nil {
		return "no engine can be used:" + strings.Join(reasons, "")
	}
	slices.Sort(commands)
	return "install an engine, with " + strings.Join(slices.Compact(commands), " or ") + ". These failed to load:" +
		strings.Join(reasons, "")
}
