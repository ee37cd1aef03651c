package demux

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/asticode/go-astiav"
)

const (
	// A camera may start with a burst of its last GOP. A response that gets further ahead of real time than these limits
	// is a file.
	maxBurst, maxBurstBytes = 30 * time.Second, 64 << 20
	// A response is live if, over paceWindow, it delivers at most maxLiveSpeed seconds of video each second.
	paceWindow, maxLiveSpeed = time.Second, 1.5
)

// seemsEndless guesses whether a web server's response is endless, from what the server has sent so far.
func (d *Demuxer) seemsEndless() bool {
	switch {
	case d.IsPlaylist():
		return d.format.Duration() <= 0
	case d.isMultipart():
		return true
	}
	if d.isImage() || d.format.Duration() > 0 || d.connection.Web.Size > 0 {
		return false
	}
	return !slices.ContainsFunc(d.format.Streams(), func(s *astiav.Stream) bool { return s.NbFrames() > 0 })
}

func (d *Demuxer) isMultipart() bool { return d.formatName() == "mpjpeg" }

// MayBeSlowFile reports whether the input is a web response that could be either a file or a live stream. Only its pace
// can tell them apart.
func (d *Demuxer) MayBeSlowFile() bool {
	return d.connection.Web != nil && !d.IsPlaylist() && !d.isMultipart()
}

// comesInRealTime reads ahead to measure the pace of a response that has no length. It reports true for a camera, and
// false for a file.
func (d *Demuxer) comesInRealTime() bool {
	start, bytes := time.Now(), 0
	windowStart, windowBegan := start, time.Duration(0)
	for {
		packet, err := d.readAhead()
		if err != nil {
			return !errors.Is(err, io.EOF)
		}
		bytes += packet.Size()
		played := d.reached - d.began
		if played-time.Since(start) > maxBurst || bytes > maxBurstBytes {
			return false
		}
		if waited := time.Since(windowStart); waited >= paceWindow {
			// A camera's bytes come steadily. A window with a long pause in it proves nothing, so the next window decides.
			isSteady := waited < MinTimeout || time.Since(start) > d.input.Timeout()
			if isSteady && float64(played-windowBegan) <= maxLiveSpeed*float64(waited) {
				return true
			}
			windowStart, windowBegan = time.Now(), played
		}
	}
}
