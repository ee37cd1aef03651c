package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

type probeLine struct {
	Source      string         `json:"source"`
	Container   string         `json:"container"`
	Live        bool           `json:"live"`
	Stream      int            `json:"stream"`
	Codec       string         `json:"codec"`
	Profile     string         `json:"profile,omitempty"`
	Width       int            `json:"width"`
	Height      int            `json:"height"`
	PixelAspect float64        `json:"pixel_aspect"`
	Rotation    int            `json:"rotation"`
	Mirrored    bool           `json:"mirrored"`
	FirstField  interop.Field  `json:"first_field,omitempty"`
	Format      interop.Format `json:"format"`
	Color       interop.Color  `json:"color"`
	FrameRate   float64        `json:"frame_rate"`
	Duration    float64        `json:"duration,omitempty"`
	Frames      int            `json:"frames,omitempty"`
	Exact       bool           `json:"exact,omitempty"`
	BitRate     int64          `json:"bit_rate,omitempty"`
	Timecode    string         `json:"timecode,omitempty"`
	Route       source.Route   `json:"route"`
}

func probeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "probe INPUT...", Short: "Show what a video holds, and the route its frames would take", Args: needInputs,
		Example: "  vidinfer probe clip.mp4\n  vidinfer probe videos/ --json",
	}
	asJSON := command.Flags().Bool("json", false, "print a JSON line for each input")
	in := addInputFlags(command.Flags(), source.Weave)
	command.Flags().BoolVar(&in.Config.Source.Exact, "exact", false, "count the frames, rather than trust the headers; it may read the whole file")
	command.RunE = func(command *cobra.Command, args []string) error {
		inputs, err := in.inputs(args)
		if err != nil {
			return err
		}
		t, err := in.follow(command.Context(), inputs)
		if err != nil {
			return err
		}
		for d, err := range vidinfer.Probe(command.Context(), inputs, in.Config) {
			if d != nil && *asJSON {
				err = printJSON(newProbeLine(d))
			} else if d != nil {
				err = newProbeLine(d).print()
			}
			if err := t.fatal(err); err != nil {
				return t.close(err)
			}
		}
		return t.close(nil)
	}
	return command
}

func newProbeLine(d *vidinfer.Description) probeLine {
	line := probeLine{
		Source: d.Source, Container: d.Container, Live: d.Live, Stream: d.Stream, Codec: d.Codec, Profile: d.Profile,
		Width: d.Size.X, Height: d.Size.Y, PixelAspect: d.PixelAspect, FirstField: d.FirstField, Format: d.Format, Color: d.Color,
		FrameRate: d.FrameRate, Duration: d.Duration.Seconds(), Frames: d.Frames, Timecode: d.Timecode, Route: d.Route,
		Exact: d.Exact, BitRate: d.BitRate,
	}
	line.Rotation, line.Mirrored = d.Rotation()
	return line
}

func (l probeLine) print() error {
	var t table
	t.row(l.Source)
	t.row("  container", l.Container)
	t.row("  stream", fmt.Sprintf("%d: %s %s, %s", l.Stream, l.Codec, cmp.Or(l.Profile, "video"), l.Format))
	picture := fmt.Sprintf("%dx%d", l.Width, l.Height)
	for _, note := range []struct {
		applies bool
		text    string
	}{
		{l.PixelAspect != 1, fmt.Sprintf("pixel aspect %.4g", l.PixelAspect)},
		{l.Rotation != 0, fmt.Sprintf("turned %d° clockwise", l.Rotation)},
		{l.Mirrored, "mirrored"},
		{l.FirstField != interop.Progressive, fmt.Sprintf("interlaced, %s field first", l.FirstField)},
	} {
		if note.applies {
			picture += ", " + note.text
		}
	}
	t.row("  picture", picture)
	t.row("  colour", fmt.Sprintf("%s, %s range, %s, chroma sited %s", l.Color.Matrix, l.Color.Range, l.Color.Transfer, l.Color.Siting))
	length := fmt.Sprintf("%.5g frames/s", l.FrameRate)
	if l.Duration > 0 {
		length += fmt.Sprintf(", %.3f s", l.Duration)
	}
	if l.Frames > 0 {
		length += fmt.Sprintf(", %d frames", l.Frames)
	}
	if l.Exact {
		length += " (exact)"
	}
	if l.Live {
		length += ", live"
	}
	t.row("  length", length)
	if l.BitRate > 0 {
		t.row("  bit rate", fmt.Sprintf("%.0f kbit/s", float64(l.BitRate)/1000))
	}
	if l.Timecode != "" {
		t.row("  timecode", l.Timecode)
	}
	t.row("  route", l.Route)
	for _, reason := range l.Route.Reasons {
		t.row("", reason)
	}
	return t.print()
}
