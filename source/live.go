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

// liveHost is a reader as a live player sees it.
type liveHost struct {
	*Reader
	give giver
}

func (r *Reader) newPlayer(give giver) *live.Player {
	return &live.Player{
		Host: liveHost{r, give}, Input: r.input, Selector: plan.NewSelector(r.config.forPlan(), feedSlack),
		Threads: r.config.Threads, NoRetry: r.config.NoRetry,
	}
}

func (r *Reader) readLive(give giver) error {
	err := r.newPlayer(give).Play(r.ctx, r.demuxer, r.firstFault)
	if errors.Is(err, live.ErrIsFile) {
		return r.readFile(give)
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

func (h liveHost) Give(picture *decode.Picture, stamp interop.Stamp) error {
	stamp.Source = h.name
	frame, err := h.wrap(picture, stamp, h.session)
	if err != nil {
		return err
	}
	return h.give(frame)
}

func (h liveHost) NoteDamage(what string) error {
	h.noteDamage(what)
	return h.strictDamage()
}

func (h liveHost) Flowing(first *decode.Picture) {
	h.fallBack(first.Fallback)
	h.tell(nil)
}

func (h liveHost) Retrying(fault error) { h.tell(fault) }
