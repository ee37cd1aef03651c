package source

import (
	"errors"
	"strings"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// dashSlack is how much shorter than its manifest says a whole video may be, as when its sound goes on.
const dashSlack = 500 * time.Millisecond

// pastDASHsEnd is what FFmpeg logs once it has asked a whole video for one segment more.
const pastDASHsEnd = "Error when loading first fragment of playlist"

var errCutShort = errors.New("the download was cut short")

// checkFetching follows each read, and is given what that returned and logged. Bytes that could not be had fail a
// download, which may do better another time, and are damage to a camera's stream or to files.
func (d *demuxer) checkFetching(result error, logged string) error {
	isDownload := d.location.remote != nil && !*d.location.live
	if isDownload && strings.HasSuffix(logged, "partial file") && d.holdsItsIndexedPackets() {
		return errCutShort
	}
	if !d.isPlaylist() {
		return nil
	}
	played := d.reached - d.began + time.Duration(float64(time.Second)/d.rate.Float64())
	loss := d.notes.TakeLoss(errors.Is(result, astiav.ErrEof) && played < d.info.Duration-dashSlack)
	if d.notes.TakeCut() {
		loss = errCutShort
	}
	switch {
	case loss == nil:
	case isDownload:
		return d.location.remote.sortFailure(loss, 0)
	default:
		d.damaged(loss.Error())
	}
	return nil
}

// holdsItsIndexedPackets tells a failure to seek from a file that is truly short, of which FFmpeg says the same.
func (d *demuxer) holdsItsIndexedPackets() bool {
	for i := range ffmpeg.IndexLength(d.stream) {
		if ffmpeg.Entry(d.stream, i).End > d.downloadBytes {
			return false
		}
	}
	return d.isMP4()
}
