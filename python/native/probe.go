package main

import (
	"cmp"
	"strings"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// prepareProbe opens no GPU, since a probe decodes only the first picture.
func prepareProbe(c *call, j *job) error {
	j.Config.Device = string(interop.Go)
	j.Config.Source.Decoder = source.Software
	j.Config.Source.Threads = 1
	j.Config.Source.Exact = j.Exact
	return openDevice(c, j)
}

func (c *call) probe(j *job) error {
	j.Config.OnDone = nil
	return forward(c, vidinfer.Probe(c.ctx, j.inputs, j.Config), describe)
}

func describe(d *vidinfer.Description) (event, error) { return descriptionOf(d), nil }

// descriptionOf gives the fields of Python's Info.
func descriptionOf(d *vidinfer.Description) event {
	rotation, mirrored := d.Rotation()
	return event{Kind: "result", Value: map[string]any{
		"width": d.Size.X, "height": d.Size.Y, "pixel_aspect": d.PixelAspect, "codec": d.Codec, "frame_rate": d.FrameRate,
		"duration": d.Duration.Seconds(), "frame_count": d.Frames, "live": d.Live, "exact": d.Exact,
		"container": d.Container, "profile": d.Profile, "pixel_format": cmp.Or(d.PixelFormat, string(d.Format)),
		"bit_rate": d.BitRate, "rotation": rotation, "mirrored": mirrored,
		"color_matrix": d.Color.Matrix, "color_range": d.Color.Range,
		"color_transfer": d.Color.Transfer, "color_primaries": d.Color.Primaries,
		"route": asKeywords(strings.Join(append([]string{d.Route.String()}, d.Route.Reasons...), "; ")),
	}}
}
