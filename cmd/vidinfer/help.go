package main

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
)

// flagGroups orders the help. A command shows the groups in which it has a flag.
var flagGroups = []struct{ heading, flags string }{
	{"Output", "output format index pictures annotate json report"},
	{"Model", "model head labels threshold iou top classes outputs clip clip-step then"},
	{"Engine", "engine engine-device precision"},
	{"Small objects", "tile tile-overlap"},
	{"Tracking and gate", "track max-lost sure-score no-track-motion gate max-age"},
	{"Events", "events line zone snapshots clips around"},
	{"Motion search", "motion shots block search subpel metric penalty cut-threshold"},
	{"A model's processor", "processor min-pixels max-pixels"},
	{
		"Preprocessing",
		"size shorter-side fit crop-fraction filter antialias dtype layout channels scale mean std pad tonemap kernel",
	},
	{"Selecting frames", "start end every fps frames times tolerance count keyframes limit"},
	{"Reading", "exact stream roi fields matrix range strict decode device jobs batch"},
	{"Raw frames", "raw frame-rate pitch plane-rows frame-bytes transfer bayer black-level white-level white-balance"},
	{"Live and network", "live timeout rtsp-transport insecure"},
	{"Long jobs", "resume serve serve-host publish"},
}

const (
	// maxUngroupedFlags is the longest list of flags that the help shows without headings.
	maxUngroupedFlags = 10
	otherFlags        = "Other"
)

func init() { cobra.AddTemplateFunc("flagHelp", flagHelp) }

// groupFlagsInHelp replaces the single list of flags in cobra's help.
func groupFlagsInHelp(command *cobra.Command) {
	const list = "Flags:\n{{.LocalFlags.FlagUsages"
	command.SetUsageTemplate(strings.Replace(command.UsageTemplate(), list, "{{flagHelp .LocalFlags", 1))
}

func flagHelp(flags *pflag.FlagSet) string {
	var shown []*pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			shown = append(shown, flag)
		}
	})
	if len(shown) <= maxUngroupedFlags {
		return helpSection("Flags", shown)
	}
	var sections []string
	for _, group := range flagGroups {
		var members []*pflag.Flag
		for name := range strings.FieldsSeq(group.flags) {
			if i := slices.Index(shown, flags.Lookup(name)); i >= 0 {
				members = append(members, shown[i])
				shown = slices.Delete(shown, i, i+1)
			}
		}
		if len(members) > 0 {
			sections = append(sections, helpSection(group.heading, members))
		}
	}
	return strings.Join(append(sections, helpSection(otherFlags, shown)), "\n")
}

func helpSection(heading string, flags []*pflag.Flag) string {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SortFlags = false
	for _, flag := range flags {
		set.AddFlag(flag)
	}
	// In a pipe the width is 0, and each flag then stays on one line, for grep.
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return heading + ":\n" + set.FlagUsagesWrapped(max(width, 0))
}
