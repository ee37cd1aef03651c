package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/spf13/pflag"

	"github.com/vidinfer/vidinfer/internal/testutil/testapi"
)

func TestCommandAPI(t *testing.T) {
	lines := slices.Concat(
		testapi.JSONFields("report", reportLine{}), testapi.JSONFields("probe", probeLine{}),
		testapi.JSONFields("bench", benchResult{}), testapi.JSONFields("devices", machine{}),
	)
	for _, command := range newRoot().Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			takes := map[bool]string{true: " VALUE"}[flag.NoOptDefVal == ""]
			lines = append(lines, fmt.Sprintf("%s --%s%s, default %q", command.Name(), flag.Name, takes, flag.DefValue))
			if flag.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", command.Name(), flag.Shorthand, flag.Name))
			}
		})
	}
	testapi.Check(t, "command.txt", lines)
}
