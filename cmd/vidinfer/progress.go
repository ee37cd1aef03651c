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

var (
	stderrIsTerminal = term.IsTerminal(int(os.Stderr.Fd()))
	stdoutIsTerminal = term.IsTerminal(int(os.Stdout.Fd()))
)

// barDelay keeps the bar from flashing up in a short job.
const barDelay = time.Second / 4

// progress counts a job's results, and draws a bar if standard error is a terminal.
type progress struct {
	start   time.Time
	results int
	// unit names the results, in the plural. A result stands for framesPerResult selected frames.
	unit            string
	framesPerResult int
	// bar is atomic because any goroutine that prints a message clears the bar first.
	bar atomic.Pointer[progressbar.ProgressBar]

	// mu guards the remaining fields, which the inputs' goroutines update.
	mu sync.Mutex
	// inputs counts the inputs that the job will read.
	inputs int
	// expected holds the frames of each input that has been opened, and expectedSum is their sum.
	expected    map[int]int
	expectedSum int
	// unknownLengths holds the open inputs that do not say how many frames they have.
	unknownLengths map[int]bool
}

func newProgress(inputs int) *progress {
	return &progress{
		start: time.Now(), unit: "frames", framesPerResult: 1,
		inputs: inputs, expected: map[int]int{}, unknownLengths: map[int]bool{},
	}
}

// restart leaves the time so far, such as the loading of a model, out of the rate.
func (p *progress) restart() { p.start = time.Now() }

// skipInput takes an input that will not be read out of the estimate of the total.
func (p *progress) skipInput() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inputs--
}

// addInput adds an input to the estimate of the total.
func (p *progress) addInput() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.inputs++
}

func (p *progress) opened(input int, info source.Info) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expect(input, info.Selected)
	if info.Selected == 0 {
		p.unknownLengths[input] = true
	}
}

func (p *progress) ended(report vidinfer.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expect(report.Input, report.Frames)
}

// expect sets the number of an input's frames. The caller holds mu.
func (p *progress) expect(input, frames int) {
	p.expectedSum += frames - p.expected[input]
	p.expected[input] = frames
	delete(p.unknownLengths, input)
}

// total estimates the job's results, taking each unopened input to be as long as the average of the others. It returns
// -1 if no length is known. isKnown is false while any open input has an unknown length.
func (p *progress) total() (total int, isKnown bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expectedSum == 0 {
		return -1, false
	}
	total = p.expectedSum * p.inputs / len(p.expected) / p.framesPerResult
	isKnown = len(p.unknownLengths) == 0 && total >= p.results
	// A full bar stops drawing, so the total stays ahead of the results.
	return max(total, p.results+1), isKnown
}

func (p *progress) add(results int) {
	p.results += results
	elapsed := time.Since(p.start)
	if !stderrIsTerminal || elapsed < barDelay {
		return
	}
	total, _ := p.total()
	bar := p.bar.Load()
	if bar == nil {
		bar = newBar(total)
		p.bar.Store(bar)
	} else if total > 0 && total != bar.GetMax() {
		bar.ChangeMax(total)
	}
	bar.Describe(p.describe(elapsed))
	_ = bar.Set(p.results) // a bar that cannot be drawn is no reason to stop
}

func newBar(total int) *progressbar.ProgressBar {
	return progressbar.NewOptions(total,
		progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(), progressbar.OptionSetWidth(25),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false),
		progressbar.OptionThrottle(time.Second/10), progressbar.OptionSetSpinnerChangeInterval(0))
}

// describe gives the rate and the time left. The bar's own figures would be wrong, since they would count the results
// from before barDelay as having come all at once.
func (p *progress) describe(elapsed time.Duration) string {
	rate := float64(p.results) / elapsed.Seconds()
	text := fmt.Sprintf("%.0f %s/s", rate, p.unit)
	total, isKnown := p.total()
	if !isKnown || p.results == 0 {
		return text
	}
	left := time.Duration(float64(total-p.results) / rate * float64(time.Second))
	return fmt.Sprintf("%s, %s left", text, left.Round(time.Second))
}

func (p *progress) clear() {
	if bar := p.bar.Load(); bar != nil {
		_ = bar.Clear()
	}
}

func (p *progress) summary() string {
	seconds := time.Since(p.start).Seconds()
	counted := p.unit
	if p.results == 1 {
		counted = strings.TrimSuffix(p.unit, "s")
	}
	return fmt.Sprintf("%d %s in %.2f s (%.0f %s/s)", p.results, counted, seconds, float64(p.results)/seconds, p.unit)
}
