package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/vidinfer/vidinfer"
	"github.com/vidinfer/vidinfer/source"
)

// progress counts frames, and draws a bar if standard error is a terminal.
type progress struct {
	start  time.Time
	frames int
	// Any goroutine may clear the bar.
	bar atomic.Pointer[progressbar.ProgressBar]

	mu sync.Mutex
	// expected holds each input's frames, as far as known. Inputs not yet open are taken to be like the rest.
	expected map[int]int
	sum      int
	inputs   int
}

func newProgress(inputs int) *progress {
	return &progress{start: time.Now(), inputs: inputs, expected: map[int]int{}}
}

// restart leaves what came before, such as the loading of a model, out of the rate.
func (p *progress) restart() { p.start = time.Now() }

func (p *progress) opened(input int, info source.Info) { p.expect(input, info.Selected) }

func (p *progress) ended(r vidinfer.Report) { p.expect(r.Input, r.Frames) }

func (p *progress) expect(input, frames int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sum += frames - p.expected[input]
	p.expected[input] = frames
}

// total is -1 if unknown, and otherwise more than the frames so far, since a full bar stops drawing.
func (p *progress) total() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sum == 0 {
		return -1
	}
	return max(p.sum*p.inputs/len(p.expected), p.frames+1)
}

var onTerminal, resultsOnTerminal = term.IsTerminal(int(os.Stderr.Fd())), term.IsTerminal(int(os.Stdout.Fd()))

func (p *progress) add(frames int) {
	if p.frames += frames; !onTerminal || time.Since(p.start) < time.Second/4 {
		return
	}
	total := p.total()
	bar := p.bar.Load()
	if bar == nil {
		bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionSetWidth(25), progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
			progressbar.OptionThrottle(time.Second/10), progressbar.OptionSetSpinnerChangeInterval(0))
		p.bar.Store(bar)
	} else if total > 0 && total != bar.GetMax() {
		bar.ChangeMax(total)
	}
	// The bar's own rate would count the frames from before it was made.
	bar.Describe(fmt.Sprintf("%.0f frames/s", float64(p.frames)/time.Since(p.start).Seconds()))
	_ = bar.Set(p.frames) // a bar that cannot be drawn is no reason to stop
}

func (p *progress) clear() {
	if bar := p.bar.Load(); bar != nil {
		_ = bar.Clear()
	}
}

func (p *progress) summary(unit string) string {
	seconds := time.Since(p.start).Seconds()
	counted := unit
	if p.frames == 1 {
		counted = strings.TrimSuffix(unit, "s")
	}
	return fmt.Sprintf("%d %s in %.2f s (%.0f %s/s)", p.frames, counted, seconds, float64(p.frames)/seconds, unit)
}
