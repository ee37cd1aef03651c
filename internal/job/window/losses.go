// Package window groups each input's consecutive frames: into pairs for motion search, and into clips for video models.
// It also keeps count of the live frames that went missing between the frames that a stage sees.
package window

import "github.com/vidinfer/vidinfer/interop"

// Losses remembers, for each input, how many dropped frames and gaps a stage has told of. Frames that an earlier stage
// removed took their Dropped and Gap with them, and Losses restores those from the running totals in the stamps.
type Losses map[int]totals

type totals struct{ dropped, gaps int }

// Restore returns the stamp with the Dropped and Gap of everything since the input's last restored stamp.
func (l Losses) Restore(stamp interop.Stamp) interop.Stamp { return l.restoreUpTo(stamp, stamp) }

// restoreUpTo is Restore for the first frame of a clip, which also tells of the losses up to the clip's last frame.
func (l Losses) restoreUpTo(stamp, last interop.Stamp) interop.Stamp {
	told, now := l[stamp.Input], totals{last.DroppedSoFar, last.GapsSoFar}
	stamp.Dropped = max(now.dropped-told.dropped, 0)
	stamp.Gap = stamp.Gap || now.gaps > told.gaps
	if now != told {
		l[stamp.Input] = now
	}
	return stamp
}

// RestoreFrame is Restore for a frame, which it owns. The caller owns the result.
func (l Losses) RestoreFrame(frame *interop.Frame) *interop.Frame {
	return Restamp(frame, l.Restore(frame.Stamp))
}

// Restamp returns the frame with another stamp. It owns the frame, and the caller owns the result. A frame may be
// shared, so a change makes a view of it.
func Restamp(frame *interop.Frame, stamp interop.Stamp) *interop.Frame {
	if frame.Stamp == stamp {
		return frame
	}
	defer frame.Release()
	view := frame.View(frame.ROI)
	view.Stamp = stamp
	return view
}

// GapBetween reports whether a live input started afresh between two of its frames.
func GapBetween(earlier, later interop.Stamp) bool {
	return later.Gap || later.GapsSoFar != earlier.GapsSoFar
}
