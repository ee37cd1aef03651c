package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/vidinfer/vidinfer/source/internal/demux"
	"github.com/vidinfer/vidinfer/source/internal/index"
	"github.com/vidinfer/vidinfer/source/internal/schedule"
)

// tableIndex returns the index that a container's tables give, or nil. The demuxer stays at its start.
func (o *opened) tableIndex(ctx context.Context, d *demux.Demuxer) *index.Index {
	if parser, _ := index.NewParser(d); parser == nil {
		return nil
	}
	x := index.FromTable(ctx, o.input, d)
	if x != nil {
		indexes.Put(o.input, x)
	}
	return x
}

// scanIndex reads a demuxer from its start to its end, or with a limit above 0 up to the first frame from that time on.
// It decodes only where packets cannot be matched to frames.
func (o *opened) scanIndex(d *demux.Demuxer, limit time.Duration) (x *index.Index, err error) {
	isWhole := false
	if parser, reason := index.NewParser(d); parser != nil {
		x, isWhole, err = index.Scan(d, parser, schedule.Trial(d.Stream, o.config.Threads), limit)
	} else {
		x, isWhole, err = o.decodeIndex(d, reason, limit)
	}
	if isWhole {
		indexes.Put(o.input, x)
	}
	return x, err
}

func (o *opened) decodeIndex(d *demux.Demuxer, reason string, limit time.Duration) (x *index.Index, isWhole bool, _ error) {
	session := o.opener.pool.Open(schedule.Request{Stream: d.Stream, Threads: o.config.Threads})
	defer session.Close()
	through, err := session.DecodeThrough(d)
	if err != nil {
		return nil, false, err
	}
	defer through.Close()
	x = &index.Index{Stream: d.Stream, Method: index.Decoded, Reason: reason}
	for {
		out, err := through.Next()
		switch {
		case errors.Is(err, io.EOF):
			return x, true, nil
		case err != nil:
			return nil, false, err
		case out.Damage != nil:
			o.firstFailure = cmp.Or(o.firstFailure, out.Damage)
			continue
		}
		out.Picture.Release()
		if x.Add(out.Frame); limit > 0 && out.Time >= limit {
			return x, false, nil
		}
	}
}

// rescan replaces an index whose table has proved inexact.
func (o *opened) rescan(ctx context.Context) (*index.Index, error) {
	d, err := o.input.Open(ctx, o.input.Timeout())
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return o.scanIndex(d, 0)
}
