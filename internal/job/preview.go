package job

import (
	"github.com/vidinfer/vidinfer/internal/job/watch"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/sink"
)

// previewSide is the longest side of the monitor's pictures.
const previewSide = 640

// Detail ranks what stages can draw. The monitor shows the pictures of the stage that draws the most.
type Detail int

// The ranks.
const (
	MotionDetail Detail = iota
	DetectionDetail
	TrackDetail
	EventDetail
)

// Annotator offers a stage's results to the monitor.
type Annotator struct {
	job    *Job
	detail Detail
}

// NewAnnotator is called for a stage before the job runs.
func (j *Job) NewAnnotator(detail Detail) *Annotator {
	a := &Annotator{j, detail}
	if j.annotator == nil || detail >= j.annotator.detail {
		j.annotator = a
	}
	return a
}

// Show makes a picture of the frame, with what draw puts on it, if a browser is waiting for that input's picture.
func (a *Annotator) Show(frame *interop.Frame, draw func(*sink.Canvas)) {
	if a.job.annotator == a {
		a.job.show(a.job.Watch.Wanted(frame.Input), frame, draw)
	}
}

// showPlain shows a decoded frame where no stage draws, or where a filter keeps the input's frames from that stage.
func (j *Job) showPlain(frame *interop.Frame) {
	if j.annotator == nil {
		j.show(j.Watch.Wanted(frame.Input), frame, nil)
	} else {
		j.show(j.Watch.Neglected(frame.Input), frame, nil)
	}
}

func (j *Job) show(viewed *watch.Source, frame *interop.Frame, draw func(*sink.Canvas)) {
	if viewed == nil {
		return
	}
	canvas, err := sink.NewCanvas(j.Device, frame, previewSide)
	if err != nil { // it is no reason to stop the job, and the page says that the picture is missing
		return
	}
	if draw != nil {
		draw(canvas)
	}
	viewed.Show(canvas.RGBA)
}
