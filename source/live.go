package source

import (
	"errors"
	"time"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
	"github.com/vidinfer/vidinfer/source/internal/decode"
	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/live"
	"github.com/vidinfer/vidinfer/source/internal/plan"
)

// liveHost adapts a [Reader] to [live.Host].
type liveHost struct {
	*Reader
	emit emitFunc
}

func (r *Reader) newPlayer(emit emitFunc) *live.Player {
	return &live.Player{
		Host: liveHost{r, emit}, Input: r.input, Selector: plan.NewSelector(r.config.forPlan(), feedSlack),
		Threads: r.config.Threads, NoRetry: r.config.NoRetry,
	}
}

func (r *Reader) readLive(emit emitFunc) error {
	player := r.newPlayer(emit)
	if recorder := r.config.Recorder; recorder != nil {
		ring := recorder.core.AddRing(r.Input, true)
		defer ring.End()
		player.Tap = live.NewTap(ring)
	}
	err := player.Play(r.ctx, r.demuxer, r.firstFault)
	if errors.Is(err, live.ErrIsFile) {
		return r.readFile(emit)
	}
	return err
}

func (h liveHost) Connect(limit time.Duration) (*demux.Demuxer, error) {
	if err := h.connect(limit); err != nil {
		return nil, err
	}
	if err := h.startSession(); err != nil {
		return nil, avio.Permanent{Err: err}
	}
	return h.demuxer, nil
}

func (h liveHost) Disconnect() { h.disconnect() }

func (h liveHost) OpenDecoder(threads int) (decode.Decoder, error) {
	return h.session.OpenDecoder(threads)
}

func (h liveHost) Emit(picture *decode.Picture, stamp interop.Stamp) error {
	stamp.Source = h.name
	frame, err := h.wrap(picture, stamp, h.session)
	if err != nil {
		return err
	}
	return h.emit(frame)
}

func (h liveHost) NoteDamage(what string) error {
	h.noteDamage(what)
	return h.strictDamage()
}

func (h liveHost) OnFirstPicture(first *decode.Picture) {
	h.fallBack(first.Fallback)
	h.notify(nil)
}

func (h liveHost) OnRetry(fault error) { h.notify(fault) }
