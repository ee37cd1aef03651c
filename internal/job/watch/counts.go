package watch

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/vidinfer/vidinfer/stages/events"
)

// lineStatus and zoneStatus are what the page is told of a source's lines and zones.
type lineStatus struct {
	Name     string `json:"line"`
	Forward  int    `json:"forward"`
	Backward int    `json:"backward"`
}

type zoneStatus struct {
	Name    string `json:"zone"`
	Inside  int    `json:"inside"`
	Entered int    `json:"entered"`
}

// SetCounts replaces an input's lines and zones. The metrics of any that are gone go with them.
func (w *Watch) SetCounts(input int, counts events.Counts) {
	if w == nil {
		return
	}
	var lines []lineStatus
	for _, line := range counts.Lines {
		lines = append(lines, lineStatus{line.Name, line.Forward, line.Backward})
	}
	var zones []zoneStatus
	for _, zone := range counts.Zones {
		zones = append(zones, zoneStatus{zone.Name, zone.Inside, zone.Entered})
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.byInput[input]; s != nil {
		s.Lines, s.Zones = lines, zones
	}
}

var (
	lineCrossings = describe("line_crossings_total", "Tracks that crossed a line.", "line", "direction")
	zoneObjects   = describe("zone_objects", "Tracks that are in a zone now.", "zone")
	zoneEntries   = describe("zone_entries_total", "Times that a track entered a zone.", "zone")
)

func (s status) collectCounts(out chan<- prometheus.Metric) {
	send := func(desc *prometheus.Desc, kind prometheus.ValueType, count int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, kind, float64(count), labels...)
	}
	for _, line := range s.Lines {
		send(lineCrossings, prometheus.CounterValue, line.Forward, s.Name, line.Name, string(events.Forward))
		send(lineCrossings, prometheus.CounterValue, line.Backward, s.Name, line.Name, string(events.Backward))
	}
	for _, zone := range s.Zones {
		send(zoneObjects, prometheus.GaugeValue, zone.Inside, s.Name, zone.Name)
		send(zoneEntries, prometheus.CounterValue, zone.Entered, s.Name, zone.Name)
	}
}
