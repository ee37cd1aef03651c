package demux

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/asticode/go-astiav"
)

const (
	// A camera may start with a burst of its last GOP. An answer that gets this far ahead of real time is a file's.
	maxBurst, maxBurstBytes = 30 * time.Second, 64 << 20
	// An answer is a camera's once it has brought no more than maxLiveSpeed seconds of video a second, for paceWindow.
	paceWindow, maxLiveSpeed = time.Second, 1.5
)

// seemsEndless guesses from what a web server has sent so far.
func (d *Demuxer) seemsEndless() bool {
	switch {
	case d.IsPlaylist():
		return d.format.Duration() <= 0
	case d.isMultipart():
		return true
	}
	return !d.isImage() && d.format.Duration() <= 0 && d.connection.Web.Size <= 0 &&
		!slices.ContainsFunc(d.format.Streams(), func(s *astiav.Stream) bool { return s.NbFrames() > 0 })
}

func (d *Demuxer) isMultipart() bool { return d.formatName() == "mpjpeg" }

// MayBeSlowFile is true of a web server's answer that only its pace can tell from a file.
func (d *Demuxer) MayBeSlowFile() bool {
	return d.connection.Web != nil && !d.IsPlaylist() && !d.isMultipart()
}

// comesInRealTime tells a camera from a file that is sent without a length, by reading ahead.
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
			// A camera's bytes come steadily. After a long pause, what follows tells more.
			isSteady := waited < MinTimeout || time.Since(start) > d.input.Timeout()
			if isSteady && float64(played-windowBegan) <= maxLiveSpeed*float64(waited) {
				return true
			}
			windowStart, windowBegan = time.Now(), played
		}
	}
}
