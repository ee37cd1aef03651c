package source

import (
	"cmp"
	"slices"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/planes"
)

// leastToSplit is about the pictures that one decoder gets through while several more would open.
const leastToSplit = 1000

// outlay is what more decoders for a file cost to get, as a share of leastToSplit.
type outlay float64

const (
	severalOpenings outlay = 1
	oneOpening      outlay = 0.5
	// startingOver is all that a helper or idle decoders cost: the file's own must be drained.
	startingOver outlay = 0.25
)

// paysFor reports whether so many pictures left to decode repay an outlay.
func (o *Opener) paysFor(cost outlay, pictures int) bool {
	return float64(pictures) >= float64(cost)*float64(cmp.Or(o.leastToSplit, leastToSplit))
}

func (r *Reader) considerSplitting() {
	info, parameters := r.Info(), r.demuxer.parameters
	splits := slices.Contains([]string{"h264", "hevc", "vp9", "av1"}, info.Codec) && r.opener.spares.engines > 0
	r.work, r.selected = r.config.estimateWork(info), info.Selected
	r.maySplit = splits && !r.live && r.opener.paysFor(severalOpenings, r.work)
	r.frameBytes = 1
	if layout := planes.Layout(formatOf(ffmpeg.FrameFacts{Format: parameters.PixelFormat()})); layout == nil {
		r.maySplit = false
	} else {
		for plane := range layout.Planes() {
			rowBytes, rows := layout.PlaneSize(plane, parameters.Width(), parameters.Height())
			r.frameBytes += rowBytes * rows
		}
	}
}
