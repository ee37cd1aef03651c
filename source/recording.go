package source

import (
	"context"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/record"
)

// recordFile tells the recorder, if there is one, where the clips of an input that is not live come from. It returns a
// ring if the reading must supply the packets, and otherwise nil.
func (r *Reader) recordFile() *record.Ring {
	recorder := r.config.Recorder
	if recorder == nil {
		return nil
	}
	canBeOpenedAgain := r.asked.ReaderAt != nil || !r.asked.IsPipe()
	isCheapToReread := r.stream.IsSeekable || r.stream.Container == "sequence"
	readsByIndex := r.index != nil || r.config.Count > 0
	switch {
	case canBeOpenedAgain && (isCheapToReread || readsByIndex):
		config, in := r.config, r.asked
		locate := func(ctx context.Context) (*demux.Input, error) { return config.locate(ctx, in) }
		recorder.core.AddFile(r.Input, &record.File{Stream: r.stream, Locate: locate, Indexes: indexes})
		return nil
	case readsByIndex: // the reading skips packets, and nothing else may touch the caller's reader
		recorder.EndInput(r.Input)
		return nil
	}
	ring := recorder.core.AddRing(r.Input, false)
	ring.Begin(r.stream)
	return ring
}

// noteIn returns an emitFunc that also tells a ring how far the consumer has come.
func (emit emitFunc) noteIn(ring *record.Ring) emitFunc {
	return func(frame *interop.Frame) error {
		ring.NoteEmitted(frame.Time)
		return emit(frame)
	}
}

// copyPackets gives a ring the packets that are read from a demuxer, until stop is called.
func copyPackets(d *demux.Demuxer, ring *record.Ring) (stop func()) {
	follower := index.NewFollower(d, ring)
	d.OnRead = follower.Add
	return func() {
		d.OnRead = nil
		follower.Finish()
	}
}
