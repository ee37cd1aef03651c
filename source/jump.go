package source

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/asticode/go-astiav"

	"github.com/vidinfer/vidinfer/internal/ffmpeg"
)

// reorderMargin is more than the most packets by which any codec shows a picture early or late.
const reorderMargin = 40

// containerIndex is an MP4's list of its packets. It tells how many pictures lie before a keyframe without their
// being read. Other containers list only some packets, so there every packet is read and few are decoded.
type containerIndex struct {
	stream *astiav.Stream
	// keys holds the keyframes that are inside the file.
	keys []indexKey
}

type indexKey struct {
	// packet is its place among the packets, and shown counts the pictures among those before it.
	packet, shown int
	dts, position int64
}

// readIndex returns nil unless the index lists every packet, in one unbroken run of time.
func readIndex(d *demuxer) *containerIndex {
	if !d.isMP4() || d.tape != nil || !ffmpeg.Seekable(d.format) || d.stream.NbFrames() == 0 {
		return nil
	}
	index, size := &containerIndex{stream: d.stream}, ffmpeg.Size(d.format)
	shown, cut, last := 0, false, ffmpeg.IndexEntry{DTS: math.MinInt64}
	length := ffmpeg.IndexLength(d.stream)
	if length < 2 {
		return nil
	}
	usualStep := (ffmpeg.Entry(d.stream, length-1).DTS - ffmpeg.Entry(d.stream, 0).DTS) / int64(length-1)
	for i := range length {
		e := ffmpeg.Entry(d.stream, i)
		// Where files were joined with overlapping times, the muxer has squeezed the decoding times to keep them rising.
		if i > 0 && 8*(e.DTS-last.DTS) < usualStep {
			index.keys = slices.DeleteFunc(index.keys, func(key indexKey) bool { return key.packet+reorderMargin >= i })
			break
		}
		// Near the end of an edit, hidden and shown packets mingle.
		if cut = cut || e.Hidden && shown > reorderMargin; cut || e.End > size {
			break
		}
		if e.DTS <= last.DTS || e.Position < last.End {
			return nil
		}
		if e.Key && shown > reorderMargin {
			index.keys = append(index.keys, indexKey{packet: i, shown: shown, dts: e.DTS, position: e.Position})
		}
		if last = e; !e.Hidden {
			shown++
		}
	}
	return index
}

// jump seeks past the groups that lie wholly before the selector's horizon. It makes the group that it lands in
// the current one.
func (s *skipper) jump() error {
	if s.index == nil || s.current == nil || s.ahead == nil || s.clock.count == 0 {
		return nil
	}
	horizon, keys := s.selector.horizon(), s.index.keys
	// Containers may shift every decoding time by a constant.
	shift := s.ahead.pts - ffmpeg.Entry(s.index.stream, min(s.pass.demuxer.packets, ffmpeg.IndexLength(s.index.stream))-1).DTS
	end := sort.Search(len(keys), func(i int) bool {
		past := min(keys[i].packet+reorderMargin, ffmpeg.IndexLength(s.index.stream)-1)
		return keys[i].shown+reorderMargin >= horizon.number && s.clock.at(ffmpeg.Entry(s.index.stream, past).DTS+shift) >= horizon.time
	})
	here, listed := slices.BinarySearchFunc(keys, s.ahead.Pos(), func(key indexKey, position int64) int {
		return cmp.Compare(key.position, position)
	})
	if !listed || here+1 >= end {
		return nil
	}

	if err := cmp.Or(s.feedHeaders(s.previous), s.feedHeaders(s.current)); err != nil {
		return err
	}
	// A keyframe may turn out to be no entry. The last resort is the one that was about to be read.
	for _, key := range slices.Backward(keys[here:end]) {
		landed, err := s.landAt(key)
		if landed || err != nil {
			return err
		}
	}
	return errors.New("seeking: the file does not match its index")
}

func (s *skipper) landAt(key indexKey) (landed bool, err error) {
	d := s.pass.demuxer
	s.dropAhead()
	s.ended = false
	if err := d.seek(key.dts); err != nil {
		return false, fmt.Errorf("seeking: %w", err)
	}
	for s.ahead == nil || s.ahead.Pos() < key.position {
		if s.ahead != nil && s.ahead.headers { // a new sample description is announced only once
			if err := s.feedHeaders(&group{packets: []*coded{s.ahead}}); err != nil {
				return false, err
			}
		}
		s.dropAhead()
		if s.ahead, err = s.packet(); err != nil || s.ahead == nil {
			return false, err
		}
	}
	if s.ahead.Pos() != key.position || !s.ahead.entry.exact() {
		return false, nil
	}
	d.packets = key.packet + 1
	g, err := s.group()
	if err != nil {
		return false, err
	}
	s.previous.free()
	s.current.free()
	s.previous, s.current, s.clock.count = nil, g, key.shown
	// The pictures that lead g have lost their references, so they are only counted. None of them is wanted.
	for _, c := range g.shown() {
		if g.leads(c) {
			c.hidden, s.decided = true, c.pts
			s.clock.count++
		}
	}
	return true, nil
}
