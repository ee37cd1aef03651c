package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// probeLine is an input's line in the output of probe --json.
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
	command.Flags().BoolVar(&in.Config.Source.Exact, "exact", false,
		"count the frames, and do not trust the headers; this may read the whole file")
	command.RunE = func(command *cobra.Command, args []string) error {
		inputs, err := in.inputs(args)
		if err != nil {
			return err
		}
		r, err := in.newReporter(command.Context(), inputs)
		if err != nil {
			return err
		}
		for d, err := range vidinfer.Probe(command.Context(), inputs, in.Config) {
			if d != nil && *asJSON {
				err = printJSON(newProbeLine(d))
			} else if d != nil {
				err = newProbeLine(d).print()
			}
			if err := r.fatal(err); err != nil {
				return r.close(err)
			}
		}
		return r.close(nil)
	}
	return command
}

func newProbeLine(d *vidinfer.Description) probeLine {
	line := probeLine{
		Source: d.Source, Container: d.Container, Live: d.Live, Stream: d.Stream, Codec: d.Codec, Profile: d.Profile,
		Width: d.Size.X, Height: d.Size.Y, PixelAspect: d.PixelAspect, FirstField: d.FirstField,
		Format: d.Format, Color: d.Color, FrameRate: d.FrameRate, Duration: d.Duration.Seconds(), Frames: d.Frames,
		Exact: d.Exact, BitRate: d.BitRate, Timecode: d.Timecode, Route: routeAsFlags(d.Route),
	}
	line.Rotation, line.Mirrored = d.Rotation()
	return line
}

func (l probeLine) print() error {
	var t table
	t.row(l.Source)
	t.row("  container", l.Container)
	t.row("  stream", fmt.Sprintf("%d: %s %s, %s", l.Stream, l.Codec, cmp.Or(l.Profile, "video"), l.Format))
	t.row("  picture", l.picture())
	c := l.Color
	t.row("  colour", fmt.Sprintf("%s, %s range, %s, chroma sited %s", c.Matrix, c.Range, c.Transfer, c.Siting))
	t.row("  length", l.length())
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

func (l probeLine) picture() string {
	text := fmt.Sprintf("%dx%d", l.Width, l.Height)
	if l.PixelAspect != 1 {
		text += fmt.Sprintf(", pixel aspect %.4g", l.PixelAspect)
	}
	if l.Rotation != 0 {
		text += fmt.Sprintf(", turned %d° clockwise", l.Rotation)
	}
	if l.Mirrored {
		text += ", mirrored"
	}
	if l.FirstField != interop.Progressive {
		text += fmt.Sprintf(", interlaced, %s field first", l.FirstField)
	}
	return text
}

func (l probeLine) length() string {
	text := fmt.Sprintf("%.5g frames/s", l.FrameRate)
	if l.Duration > 0 {
		text += fmt.Sprintf(", %.3f s", l.Duration)
	}
	if l.Frames > 0 {
		text += fmt.Sprintf(", %d frames", l.Frames)
	}
	if l.Exact {
		text += " (exact)"
	}
	if l.Live {
		text += ", live"
	}
	return text
}
