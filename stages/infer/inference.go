package infer

import (
	"slices"

	"github.com/vidinfer/vidinfer/interop"
)

// Inference is a frame, and what a model found in it. It owns one reference to the frame.
type Inference struct {
	// Frame is the frame that the model saw. For a video model it is the clip's first frame, and Frames has the
	// numbers of all the clip's frames.
	Frame  *interop.Frame
	Frames []int
	// Device is a device whose kernels can read the frame.
	Device *interop.Device
	// Inferred is false where the gate carried the result over from an earlier frame.
	Inferred bool
	// Cut is set where the gate's motion search found a cut before this frame.
	Cut bool
	Result
	// Weak holds the detections that score below the threshold, best first. They are there only for a tracker, which
	// keeps partly hidden objects alive with them and then removes them.
	Weak []Detection
	// Ended holds the numbers of the tracks that the tracker gave up at this frame, in rising order. None of them is in
	// this result or a later one. The tracks that are left at an input's end are not listed.
	Ended []int
	// Motion is what the gate's search found, in a form that only the job's tracker reads. The tracker then need not
	// search again, and removes it.
	Motion any

	released bool
}

// Stamp returns the frame's stamp.
func (i Inference) Stamp() interop.Stamp { return i.Frame.Stamp }

// Position returns the frame's input and number, by which pipeline.Join matches results.
func (i *Inference) Position() (input, number int) { return i.Frame.Position() }

// Retain returns a copy for another owner. The copy shares only the frame and the masks, so each owner may change
// its results.
func (i *Inference) Retain() *Inference {
	copied := *i
	copied.Frame = i.Frame.Retain()
	copied.Frames = slices.Clone(i.Frames)
	copied.Result = i.Clone()
	copied.Weak = CloneDetections(i.Weak)
	copied.Ended = slices.Clone(i.Ended)
	return &copied
}

// Release gives up the frame. The results stay valid. Release may be repeated.
func (i *Inference) Release() {
	if !i.released {
		i.released = true
		i.Frame.Release()
	}
}

// Clone returns a copy that shares no memory with the result, except for masks, which never change.
func (r Result) Clone() Result {
	r.Detections = CloneDetections(r.Detections)
	r.Classes = slices.Clone(r.Classes)
	r.Outputs = slices.Clone(r.Outputs)
	for i, output := range r.Outputs {
		r.Outputs[i].Shape = slices.Clone(output.Shape)
		r.Outputs[i].Data = slices.Clone(output.Data)
	}
	return r
}

// CloneDetections returns a copy that shares no memory with the detections, except for masks, which never change.
func CloneDetections(detections []Detection) []Detection {
	detections = slices.Clone(detections)
	for i, d := range detections {
		detections[i] = d.clone()
	}
	return detections
}

func (d Detection) clone() Detection {
	d.Corners = slices.Clone(d.Corners)
	d.Landmarks = slices.Clone(d.Landmarks)
	d.Keypoints = slices.Clone(d.Keypoints)
	if d.Then != nil {
		d.Then = new(d.Then.Clone())
	}
	return d
}
