// Package watch keeps the state of a job's inputs, and serves it as metrics, a health check and a page.
//
// A nil Watch or Source does nothing.
package watch

import (
	"cmp"
	"fmt"
	"image"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vidinfer/vidinfer/interop"
)

// The states of a source.
const (
	connecting = "connecting"
	streaming  = "streaming"
	retrying   = "retrying"
	failed     = "failed"
)

// Watch is an [http.Handler].
type Watch struct {
	http.Handler
	metrics *metrics

	mu sync.Mutex
	// A source stays in byName after it has failed, if it is live. Files leave, since there may be millions.
	byName  map[string]*Source
	byInput map[int]*Source
}

// New returns a watch with no sources.
func New() *Watch {
	w := &Watch{byName: map[string]*Source{}, byInput: map[int]*Source{}}
	w.metrics = newMetrics(w)
	w.Handler = w.routes()
	return w
}

// Source is one input of the job. The watch's lock guards it.
type Source struct {
	status
	watch *Watch
	input int
	// viewers wait for a picture.
	viewers map[chan image.Image]bool
	// offeredAt is when a stage last had a picture to offer.
	offeredAt time.Time
}

// status is what the page is told.
type status struct {
	Name    string `json:"source"`
	State   string `json:"state"`
	Route   string `json:"route"`
	Error   string `json:"error"`
	Frames  int    `json:"frames"`
	Dropped int    `json:"dropped"`
	Faults  int    `json:"faults"`
	// Last is when the loop last got a frame, in Unix seconds.
	Last float64 `json:"last"`
	// Lines and Zones are replaced whole, so copies of a status may share them.
	Lines []lineStatus `json:"lines,omitempty"`
	Zones []zoneStatus `json:"zones,omitempty"`
}

// Add starts an input, whose name may be any bytes. A name that is in use gets a number.
func (w *Watch) Add(input int, name string) *Source {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	name = strings.ToValidUTF8(name, "\uFFFD")
	s := &Source{
		status: status{Name: name, State: connecting},
		watch:  w, input: input, viewers: map[chan image.Image]bool{}, offeredAt: time.Now(),
	}
	for n := 2; w.byName[s.Name] != nil && w.byName[s.Name].State != failed; n++ {
		s.Name = fmt.Sprintf("%s~%d", name, n)
	}
	w.byName[s.Name] = s
	w.byInput[input] = s
	return s
}

func (s *Source) change(do func()) {
	if s != nil {
		s.watch.mu.Lock()
		defer s.watch.mu.Unlock()
		do()
	}
}

// Flow says that pictures are coming.
func (s *Source) Flow(route string) {
	s.change(func() { s.State, s.Route, s.Error = streaming, route, "" })
}

// Retry says that pictures have stopped, and that the input will be opened again.
func (s *Source) Retry(fault error) {
	s.change(func() {
		s.State, s.Error = retrying, fault.Error()
		s.Faults++
	})
}

// End removes the source, unless it is live and has failed.
func (s *Source) End(live bool, failure error) {
	s.change(func() {
		delete(s.watch.byInput, s.input)
		if live && failure != nil {
			s.State, s.Error = failed, failure.Error()
			s.Lines, s.Zones = nil, nil
		} else {
			s.watch.remove(s.Name)
		}
	})
}

// Forget removes a source that has failed.
func (w *Watch) Forget(name string) {
	if s := w.named(name); s != nil {
		s.change(func() {
			if s.State == failed {
				w.remove(name)
			}
		})
	}
}

func (w *Watch) remove(name string) {
	delete(w.byName, name)
	w.metrics.latency.DeleteLabelValues(name)
}

func (w *Watch) named(name string) *Source {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.byName[name]
}

func (w *Watch) statuses() []status {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := make([]status, 0, len(w.byName))
	byInput := func(a, b *Source) int { return cmp.Compare(a.input, b.input) }
	for _, s := range slices.SortedFunc(maps.Values(w.byName), byInput) {
		all = append(all, s.status)
	}
	return all
}

// Count notes a frame, and the dropped frames before it. For a live frame, at is when its results reached the loop.
func (w *Watch) Count(stamp interop.Stamp, at time.Time) {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.byInput[stamp.Input]
	if s == nil {
		return
	}
	s.Frames++
	s.Dropped += stamp.Dropped
	s.Last = float64(at.UnixMilli()) / 1e3
	if !stamp.Received.IsZero() {
		w.metrics.latency.WithLabelValues(s.Name).Observe(at.Sub(stamp.Received).Seconds())
	}
}

// Stage notes that a stage has worked on some frames since start.
func (w *Watch) Stage(name string, frames int, start time.Time) {
	if w != nil && frames > 0 {
		w.metrics.stageFrames.WithLabelValues(name).Add(float64(frames))
		w.metrics.stageSeconds.WithLabelValues(name).Observe(time.Since(start).Seconds())
	}
}

// Wanted offers a picture of an input. It returns the input's source if a viewer is waiting, and otherwise nil.
func (w *Watch) Wanted(input int) *Source {
	return w.viewed(input, func(s *Source) bool {
		s.offeredAt = time.Now()
		return true
	})
}

// Neglected is Wanted for a fallback picture, which is taken only if no other has been offered for a while.
func (w *Watch) Neglected(input int) *Source {
	const maxSilence = 5 * time.Second
	return w.viewed(input, func(s *Source) bool { return time.Since(s.offeredAt) > maxSilence })
}

// viewed calls isEligible under the lock.
func (w *Watch) viewed(input int, isEligible func(*Source) bool) *Source {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if s := w.byInput[input]; s != nil && isEligible(s) && len(s.viewers) > 0 {
		return s
	}
	return nil
}

// Show gives a picture to the viewers who are waiting.
func (s *Source) Show(picture image.Image) {
	s.change(func() {
		for viewer := range s.viewers {
			viewer <- picture
		}
		clear(s.viewers)
	})
}
