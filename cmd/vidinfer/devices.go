package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/interop/discover"
	"github.com/vidinfer/vidinfer/source"
)

type decoderEntry struct {
	Name   source.Decoder `json:"name"`
	Usable bool           `json:"usable"`
	Reason string         `json:"reason,omitempty"`
}

type machine struct {
	FFmpeg   string           `json:"ffmpeg"`
	Decoders []decoderEntry   `json:"decoders"`
	Devices  []discover.Entry `json:"devices"`
}

func devicesCommand() *cobra.Command {
	command := &cobra.Command{Use: "devices", Short: "List decoders and compute devices, and why any is unusable", Args: cobra.NoArgs}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	command.RunE = func(*cobra.Command, []string) error {
		m, problems := machine{FFmpeg: ffmpeg.Version(), Devices: discover.List()}, source.Decoders()
		for _, name := range []source.Decoder{source.NVDEC, source.Software} {
			entry := decoderEntry{Name: name, Usable: problems[name] == nil}
			if !entry.Usable {
				entry.Reason = problems[name].Error()
			}
			m.Decoders = append(m.Decoders, entry)
		}
		if *asJSON {
			return printJSON(m)
		}
		return m.print()
	}
	return command
}

func (m machine) print() error {
	state := map[bool]string{true: "ready", false: "unusable"}
	var t table
	t.row("Decoders (FFmpeg " + m.FFmpeg + ")")
	for _, d := range m.Decoders {
		t.row("  "+d.Name, state[d.Usable], d.Reason)
	}
	t.row("Devices")
	for _, d := range m.Devices {
		details := slices.DeleteFunc([]string{d.Model, d.Driver, d.Reason}, func(s string) bool { return s == "" })
		t.row("  "+d.Name, state[d.Usable], strings.Join(details, "; "))
	}
	return t.print()
}
