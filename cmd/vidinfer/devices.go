package main

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/frontend/selftest"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
	"github.com/vidinfer/vidinfer/stages/infer/engines"
)

type decoderEntry struct {
	Name   source.Decoder `json:"name"`
	Usable bool           `json:"usable"`
	Reason string         `json:"reason,omitempty"`
}

// machine is the output of devices --json.
type machine struct {
	FFmpeg   string            `json:"ffmpeg"`
	Decoders []decoderEntry    `json:"decoders"`
	Devices  []discover.Entry  `json:"devices"`
	Engines  []engines.Entry   `json:"engines"`
	System   string            `json:"system,omitempty"`
	Selftest []selftest.Result `json:"selftest,omitempty"`
}

func devicesCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "devices", Short: "List decoders, compute devices and engines, and why any is unusable", Args: cobra.NoArgs,
		Example: "  vidinfer devices\n  vidinfer devices --selftest > report.txt",
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	test := command.Flags().Bool("selftest", false,
		"also check every route against the Go reference, and print a report that you can send")
	command.RunE = func(command *cobra.Command, _ []string) error {
		m := describeMachine()
		if *asJSON {
			var testErr error
			if *test {
				testErr = m.runSelftest(command.Context(), os.Stderr)
			}
			return cmp.Or(printJSON(m), testErr)
		}
		if err := m.print(); err != nil || !*test {
			return err
		}
		return m.runSelftest(command.Context(), os.Stdout)
	}
	return command
}

func describeMachine() *machine {
	m := &machine{FFmpeg: ffmpeg.Version(), Devices: discover.List(), Engines: engines.List()}
	problems := source.Decoders()
	for _, name := range []source.Decoder{source.NVDEC, source.VAAPI, source.Software} {
		entry := decoderEntry{Name: name, Usable: problems[name] == nil}
		if !entry.Usable {
			entry.Reason = asFlags(problems[name].Error())
		}
		m.Decoders = append(m.Decoders, entry)
	}
	for i, device := range m.Devices {
		m.Devices[i].Reason = asFlags(device.Reason)
	}
	for i, engine := range m.Engines {
		m.Engines[i].Reason = asFlags(engine.Reason)
	}
	return m
}

func (m *machine) print() error {
	var t table
	t.row("Decoders (FFmpeg " + m.FFmpeg + ")")
	for _, d := range m.Decoders {
		t.row("  "+d.Name, state(d.Usable), d.Reason)
	}
	t.row("Devices")
	for _, d := range m.Devices {
		t.row("  "+d.Name, state(d.Usable), details(d.Model, d.Driver, d.Reason))
	}
	t.row("Engines")
	for _, e := range m.Engines {
		t.row("  "+e.Name+" "+e.Device, state(e.Usable), details(e.Model, e.Version, e.Reason))
	}
	return t.print()
}

func state(isUsable bool) string {
	if isUsable {
		return "ready"
	}
	return "unusable"
}

func details(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}
