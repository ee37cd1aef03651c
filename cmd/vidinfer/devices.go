package main

import (
	"cmp"
	"io"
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

type machine struct {
	FFmpeg   string            `json:"ffmpeg"`
	Decoders []decoderEntry    `json:"decoders"`
	Devices  []discover.Entry  `json:"devices"`
	Engines  []engines.Entry   `json:"engines"`
	System   string            `json:"system,omitempty"`
	Selftest []selftest.Result `json:"selftest,omitempty"`
}

func devicesCommand() *cobra.Command {
	command := &cobra.Command{Use: "devices", Short: "List decoders, compute devices and engines, and why any is unusable", Args: cobra.NoArgs}
	command.Example = "  vidinfer devices\n  vidinfer devices --selftest > report.txt"
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	test := command.Flags().Bool("selftest", false, "also check every route against the Go reference, for a report to send")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		m, problems := machine{FFmpeg: ffmpeg.Version(), Devices: discover.List(), Engines: engines.List()}, source.Decoders()
		for _, name := range []source.Decoder{source.NVDEC, source.VAAPI, source.Software} {
			entry := decoderEntry{Name: name, Usable: problems[name] == nil}
			if !entry.Usable {
				entry.Reason = problems[name].Error()
			}
			m.Decoders = append(m.Decoders, entry)
		}
		if !*asJSON {
			err = m.print()
		}
		if *test && err == nil {
			err = m.runSelftest(command.Context(), map[bool]io.Writer{false: os.Stdout, true: os.Stderr}[*asJSON])
		}
		if *asJSON {
			return cmp.Or(printJSON(m), err)
		}
		return err
	}
	return command
}

func (m *machine) print() error {
	state := map[bool]string{true: "ready", false: "unusable"}
	var t table
	t.row("Decoders (FFmpeg " + m.FFmpeg + ")")
	for _, d := range m.Decoders {
		t.row("  "+d.Name, state[d.Usable], d.Reason)
	}
	t.row("Devices")
	for _, d := range m.Devices {
		t.row("  "+d.Name, state[d.Usable], details(d.Model, d.Driver, d.Reason))
	}
	t.row("Engines")
	for _, e := range m.Engines {
		t.row("  "+e.Name+" "+e.Device, state[e.Usable], details(e.Model, e.Version, e.Reason))
	}
	return t.print()
}

func details(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "; ")
}
