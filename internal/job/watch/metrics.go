package watch

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

type metrics struct {
	registry              *prometheus.Registry
	latency, stageSeconds *prometheus.HistogramVec
	stageFrames           *prometheus.CounterVec
}

func newMetrics(w *Watch) *metrics {
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		buckets := []float64{0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5}
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	m := &metrics{
		registry: prometheus.NewRegistry(),
		latency:  histogram("vidinfer_source_latency_seconds", "From a live frame's arrival to its result.", "source"),
		stageSeconds: histogram("vidinfer_stage_seconds",
			"The time that a stage takes over a batch, or the decoder over a frame.", "stage"),
		stageFrames: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "vidinfer_stage_frames_total", Help: "Frames that a stage has worked on.",
		}, []string{"stage"}),
	}
	m.registry.MustRegister(m.latency, m.stageSeconds, m.stageFrames, sourceCollector{w},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("vidinfer_source_"+name, help, append([]string{"source"}, labels...), nil)
}

var (
	sourceUp      = describe("up", "1 while pictures flow.")
	sourceInfo    = describe("info", "The source's state and route.", "state", "route")
	sourceFrames  = describe("frames_total", "Frames that reached the results.")
	sourceDropped = describe("dropped_total", "Selected frames that were lost to keep up.")
	sourceFaults  = describe("faults_total", "Connections that failed and were retried.")
	sourceLast    = describe("last_frame_timestamp_seconds", "When a frame last reached the results.")
)

type sourceCollector struct{ watch *Watch }

// Describe names no metric, since there may be no source yet.
func (sourceCollector) Describe(chan<- *prometheus.Desc) {}

func (c sourceCollector) Collect(out chan<- prometheus.Metric) {
	for _, s := range c.watch.statuses() {
		up := 0.0
		if s.State == streaming {
			up = 1
		}
		out <- prometheus.MustNewConstMetric(sourceUp, prometheus.GaugeValue, up, s.Name)
		out <- prometheus.MustNewConstMetric(sourceInfo, prometheus.GaugeValue, 1, s.Name, s.State, s.Route)
		counters := map[*prometheus.Desc]int{sourceFrames: s.Frames, sourceDropped: s.Dropped, sourceFaults: s.Faults}
		for desc, count := range counters {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(count), s.Name)
		}
		s.collectCounts(out)
		if s.Frames > 0 {
			out <- prometheus.MustNewConstMetric(sourceLast, prometheus.GaugeValue, s.Last, s.Name)
		}
	}
}
