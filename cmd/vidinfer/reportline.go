package main

import (
	"cmp"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

// reportLine is an input's line in the file of --report.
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

func newReportLine(report vidinfer.Report) reportLine {
	line := reportLine{
		Source: report.Source, Status: report.Status, Frames: report.Frames, Dropped: report.Dropped,
		Faults: report.Faults, Warnings: allAsFlags(report.Warnings),
	}
	if report.Route.Decoder != "" {
		line.Route = new(routeAsFlags(report.Route))
	}
	if report.Err != nil {
		line.Error = new(asFlags(report.Err.Error()))
	}
	return line
}

func (r *reporter) writeReport(report vidinfer.Report) {
	r.ended[report.Input] = true
	if r.report != nil {
		r.err = cmp.Or(r.err, r.report.Write(newReportLine(report)))
	}
}
