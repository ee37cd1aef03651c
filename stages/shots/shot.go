// Package shots splits a video into shots. It finds cuts, dissolves and fades, and passes over flashes, changes of
// light, and the motion of the camera and of things.
//
// A [Detector] reads a thumbnail of each frame, and what the motion stage says of that frame. It runs on the host, and
// needs no device. vidinfer.Job.Shots joins it to the stages that make its samples.
package shots

import (
	"image"
	"time"

	"github.com/vidinfer/vidinfer/internal/surface/jsonline"
	"github.com/vidinfer/vidinfer/interop"
)

// Transition says how a shot began.
type Transition string

// The transitions.
const (
	// Start begins an input's first shot, and the first shot after a gap in a live input.
	Start Transition = "start"
	// Cut is a change from one frame to the next.
	Cut Transition = "cut"
	// Dissolve mixes one shot into the next.
	Dissolve Transition = "dissolve"
	// Fade goes to, from or through a blank picture, such as black or white.
	Fade Transition = "fade"
)

// Shot is a run of frames between two changes. An input's shots follow each other without holes.
type Shot struct {
	// First is the stamp of the shot's first frame. Its Dropped counts the live frames that the whole shot has lost.
	First interop.Stamp
	// EndFrame and EndTime are those of the first frame after the shot.
	EndFrame int
	EndTime  time.Duration
	// Transition says how the shot began. After a dissolve or a fade, the shot begins in the middle of it.
	Transition Transition
	// Activity is the fraction of the picture that moves against the camera, on average.
	Activity float64
	// CameraMotion is the mean speed at which pans, zooms and turns move the picture, in widths of the picture a second.
	CameraMotion float64
	// Picture is nil unless pictures were asked for. It shows the frame that has the number PictureFrame.
	Picture      *image.RGBA
	PictureFrame int
	// PictureFile is where a sink has written the picture.
	PictureFile string
}

// Stamp returns the stamp of the shot's first frame.
func (s Shot) Stamp() interop.Stamp { return s.First }

// MarshalJSON returns the line that the command writes for the shot.
func (s Shot) MarshalJSON() ([]byte, error) {
	return jsonline.Marshal(&jsonline.Shot{
		FrameFields:  jsonline.FieldsOf(s.First),
		EndFrame:     s.EndFrame,
		EndTime:      float64(s.EndTime) / 1e9,
		Transition:   string(s.Transition),
		Activity:     jsonline.Round(s.Activity, 5),
		CameraMotion: jsonline.Round(s.CameraMotion, 5),
		Picture:      s.PictureFile,
	})
}
