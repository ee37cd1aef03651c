package main

import (
	"cmp"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

type reportLine struct {
	Source   string          `json:"source"`
	Status   vidinfer.Status `json:"status"`
	Frames   int             `json:"frames"`
	Dropped  int             `json:"dropped,omitempty"`
	Faults   int             `json:"faults,omitempty"`
	Route    *source.Route   `json:"route"`
	Error    *string         `json:"error"`
	Warnings []string        `json:"warnings,omitempty"`
}

func (t *ledger) write(r vidinfer.Report) {
	t.ended[r.Input] = true
	if t.report == nil {
		return
	}
	line := reportLine{Source: r.Source, Status: r.Status, Frames: r.Frames, Dropped: r.Dropped, Faults: r.Faults, Warnings: r.Warnings}
	if r.Route.Decoder != "" {
		line.Route = &r.Route
	}
	if r.Err != nil {
		line.Error = new(r.Err.Error())
	}
	t.err = cmp.Or(t.err, t.report.Write(line))
}
