package video

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"image"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/binding/ffmpeg"
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
)

const (
	// A live playlist lists liveSegments segments. As many more stay on disk, for the players that have an older list (RFC
	// 8216, section 6.2.2).
	liveSegments = 6
	// minSegmentSeconds keeps a keyframe that comes soon after a late one from making a tiny segment.
	minSegmentSeconds = 0.5
)

// playlist is a destination that writes HLS, with a segment of MPEG-TS for each GOP.
//
// The playlist of a file or a pipe is written at the end, and gets its name as any output does. A live playlist is
// replaced after each segment, and its partial file is only a lock.
type playlist struct {
	*atomicfile.File
	video  *File
	isLive bool
	// run starts the names of the segments, so that the playlist of an earlier job stays valid until it is replaced.
	run string

	muxer          *ffmpeg.Muxer
	secondsPerTick float64
	// muxed holds the muxer's bytes until they go to current, the segment that is being written. That segment starts at
	// the time start, and its last picture is on show until the time until.
	muxed              bytes.Buffer
	current            *os.File
	start, last, until float64
	// segments holds the durations of the whole segments that are on disk. The first has the number first.
	segments []float64
	first    int
	// longest is the longest duration so far.
	longest float64
}

func beginPlaylist(output *atomicfile.File) (*File, error) {
	if output.IsStream {
		_, _ = output.End(atomicfile.Discard, nil) // discarding never fails
		return nil, output.WrapError(errors.New("a playlist must be a file"))
	}
	var run [4]byte
	_, _ = rand.Read(run[:]) // it never fails
	p := &playlist{File: output, run: fmt.Sprintf("%x", run)}
	p.video = &File{output: p, lastFrame: -1}
	return p.video, nil
}

// AddOrigin does not mark a live playlist as a recording, since it holds only the last few seconds.
func (p *playlist) AddOrigin(origin atomicfile.Origin) {
	if origin == atomicfile.FromLive {
		// Players would wait out a gap, and its length would stay the playlist's target duration.
		p.video.closesGaps = true
		return
	}
	p.File.AddOrigin(origin)
}

func (p *playlist) openEncoder(size image.Point, rate float64, isLive bool) (*ffmpeg.Encoder, error) {
	p.isLive = isLive
	if isLive { // the numbers go on rising when a job is started again, as players need
		p.first = int(time.Now().Unix())
	}
	if err := os.MkdirAll(segmentFolder(p.Path), 0o777); err != nil {
		return nil, err
	}
	open := func(parameters *astiav.CodecParameters, timeBase astiav.Rational) (_ ffmpeg.PacketWriter, err error) {
		p.secondsPerTick = timeBase.Float64()
		p.muxer, err = ffmpeg.OpenMuxer(ffmpeg.MuxerConfig{
			Format: "mpegts", To: &p.muxed, Options: map[string]string{"flush_packets": "1"},
			Parameters: parameters, TimeBase: timeBase,
		})
		return segmenter{p}, err
	}
	return ffmpeg.NewStreamEncoder(open, size, rate)
}

// segmenter is a playlist's [ffmpeg.PacketWriter].
type segmenter struct{ *playlist }

func (s segmenter) Write(packet *astiav.Packet) (err error) {
	at := float64(packet.Pts()) * s.secondsPerTick
	if s.current != nil && packet.Flags().Has(astiav.PacketFlagKey) && at-s.start >= minSegmentSeconds {
		if err := s.endSegment(at); err != nil {
			return err
		}
	}
	if s.current == nil {
		if s.current, err = os.Create(s.segmentPath(s.first + len(s.segments))); err != nil {
			return err
		}
		s.start = at
	}
	s.until = at + cmp.Or(at-s.last, float64(packet.Duration())*s.secondsPerTick)
	s.last = at
	if err := s.muxer.Write(packet); err != nil {
		return err
	}
	_, err = s.muxed.WriteTo(s.current)
	return err
}

func (s segmenter) Close() error {
	err := s.muxer.Close()
	if s.current == nil {
		return err
	}
	_, writeErr := s.muxed.WriteTo(s.current)
	if err = cmp.Or(err, writeErr); err != nil {
		_ = s.current.Close() // err is the failure that matters
		return err
	}
	return s.endSegment(s.until)
}

func (p *playlist) segmentPath(number int) string {
	return filepath.Join(segmentFolder(p.Path), fmt.Sprintf("%s-%06d.ts", p.run, number))
}

func (p *playlist) endSegment(at float64) error {
	err := p.current.Close()
	p.current = nil
	if err != nil {
		return err
	}
	p.segments = append(p.segments, at-p.start)
	p.longest = max(p.longest, at-p.start)
	if !p.isLive {
		return nil
	}
	if err := p.replaceLive(false); err != nil {
		return err
	}
	if len(p.segments) == 1 {
		removeUnlistedSegments(p.Path)
	}
	if len(p.segments) > 2*liveSegments {
		_ = os.Remove(p.segmentPath(p.first)) // it may have been removed by hand
		p.segments = p.segments[1:]
		p.first++
	}
	return nil
}

// text returns the playlist.
func (p *playlist) text(hasEnded bool) []byte {
	skipped := 0
	if p.isLive {
		skipped = max(len(p.segments)-liveSegments, 0)
	}
	text := fmt.Appendf(nil, "#EXTM3U\n#EXT-X-VERSION:3\n#EXT-X-TARGETDURATION:%d\n#EXT-X-MEDIA-SEQUENCE:%d\n",
		max(int(math.Round(p.longest)), 2), p.first+skipped)
	if !p.isLive {
		text = append(text, "#EXT-X-PLAYLIST-TYPE:VOD\n"...)
	}
	for i := skipped; i < len(p.segments); i++ {
		relative, _ := filepath.Rel(filepath.Dir(p.Path), p.segmentPath(p.first+i)) // the segments lie in that folder
		text = fmt.Appendf(text, "#EXTINF:%.3f,\n%s\n", p.segments[i], relative)
	}
	if hasEnded {
		text = append(text, "#EXT-X-ENDLIST\n"...)
	}
	return text
}

// replaceLive replaces the playlist in one step, because players read it at any moment.
func (p *playlist) replaceLive(hasEnded bool) error {
	next := filepath.Join(segmentFolder(p.Path), "next-playlist")
	if err := os.WriteFile(next, p.text(hasEnded), 0o666); err != nil {
		return err
	}
	return os.Rename(next, p.Path)
}

func (p *playlist) end(ending atomicfile.Ending, encodeErr error) (err error) {
	if p.isLive {
		if len(p.segments) > 0 {
			encodeErr = cmp.Or(encodeErr, p.replaceLive(true))
		}
		ending, err = atomicfile.Discard, p.WrapError(encodeErr)
	}
	_, endErr := p.End(ending, func() (valid bool, _ error) {
		_, writeErr := p.Handle.Write(p.text(true))
		return writeErr == nil && len(p.segments) > 0, cmp.Or(encodeErr, writeErr)
	})
	removeUnlistedSegments(p.Path)
	return cmp.Or(err, endErr)
}
