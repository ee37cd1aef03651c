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

// tableIndex returns an index made from the container's sample tables, or nil if they are missing or inexact. The
// demuxer stays at its start.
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

// scanIndex builds an index by reading a demuxer from its start to its end. With a limit above 0, it stops at the first
// frame at or after that time. It decodes only if packets cannot be matched to frames.
func (o *opened) scanIndex(d *demux.Demuxer, limit time.Duration) (x *index.Index, err error) {
	isWhole := false
	if parser, reason := index.NewParser(d); parser != nil {
		x, isWhole, err = index.Scan(d, parser, schedule.NewProbe(d.Stream, o.config.Threads), limit)
	} else {
		x, isWhole, err = o.decodeIndex(d, reason, limit)
	}
	if isWhole {
		indexes.Put(o.input, x)
	}
	return x, err
}

// decodeIndex builds an index by decoding every frame. reason says why the packets alone are not enough.
func (o *opened) decodeIndex(
	d *demux.Demuxer, reason string, limit time.Duration,
) (x *index.Index, isWhole bool, _ error) {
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
		x.Add(out.Frame)
		if limit > 0 && out.Time >= limit {
			return x, false, nil
		}
	}
}

// rescan builds an index from the packets, to replace an index whose sample table has proved inexact.
func (o *opened) rescan(ctx context.Context) (*index.Index, error) {
	d, err := o.input.Open(ctx, o.input.Timeout())
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return o.scanIndex(d, 0)
}
