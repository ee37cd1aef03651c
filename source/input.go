package source

import (
	"cmp"
	"context"
	"image"
	"io"
	"io/fs"
	"iter"
	"os"
	"time"

	"github.com/vidinfer/vidinfer/internal/base/redact"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// Input is one video or image.
type Input struct {
	// Path is a file, a URL, a V4L2 device, a pattern of numbered pictures such as frame_%04d.png, or "-" for standard
	// input. It is ignored if Reader, ReaderAt or OwnFrames is set.
	Path string
	// Reader supplies the bytes. If it is also an [io.Seeker], selections can seek.
	Reader io.Reader
	// ReaderAt supplies Size bytes, in any order.
	ReaderAt io.ReaderAt
	Size     int64
	// OwnFrames, if set, supplies frames that the caller makes, on the host or on the job's device. The caller sets each
	// frame's Time and hands over its reference; the reader numbers the frames. The sequence must end when the context
	// does.
	//
	// In a job, an input whose first frame has Received set is live, so its frames are dropped when the job falls behind.
	// For frames without Received, [Config.Live] says that the input is live.
	OwnFrames func(context.Context) iter.Seq2[*interop.Frame, error]
	// Name is what results call the input. The default is Path, without any password.
	Name string
	// Selection, Start, End and ROI override the Config for this input, where they are set. Start and End also override
	// the Start and End of Selection.
	Selection  *Selection
	Start, End time.Duration
	ROI        image.Rectangle
	// Lines and Zones, unless they are nil, replace those of a job's events for this input. Each has the form
	// NAME=X,Y,X,Y,…. Classes, unless it is nil, replaces the classes that a job's first model reports.
	Lines, Zones, Classes []string

	// Folder is the folder in which [Inputs] found the input, or empty.
	Folder string
	// zeroStart is set if a list gave a start of 0, which overrides the config's start although Start looks unset.
	zeroStart bool
	// err says why [Inputs] could not make a usable input. Open returns it.
	err error
}

// Source returns what results call the input.
func (in Input) Source() string {
	if in.Name == "" && in.IsURL() {
		return redact.URL(in.Path)
	}
	return cmp.Or(in.Name, in.Path, "reader")
}

// For returns the config with an input's overrides applied. The error says why the input cannot be read.
func (c Config) For(in Input) (Config, error) {
	if in.Selection != nil {
		c.Selection = *in.Selection
	}
	c.End = cmp.Or(in.End, c.End)
	if in.Start != 0 || in.zeroStart {
		c.Start = in.Start
	}
	c.ROI = cmp.Or(in.ROI, c.ROI)
	return c, cmp.Or(in.err, c.Validate())
}

// IsURL reports whether Path is a URL.
func (in Input) IsURL() bool {
	return in.hasPath() && avio.IsURL(in.Path)
}

func (in Input) hasPath() bool { return in.Reader == nil && in.ReaderAt == nil && in.OwnFrames == nil }

// remote returns nil unless the input is a valid URL or a camera.
func (in Input) remote() *avio.Remote {
	if !in.hasPath() {
		return nil
	}
	r, _ := avio.ParseRemote(in.Path) // opening the input reports a bad URL
	return r
}

// NamesPicture reports whether Path has the extension of a picture.
func (in Input) NamesPicture() bool { return avio.PictureExtension.MatchString(in.Path) }

// IsPipe reports whether the input's bytes or frames can be read only once.
func (in Input) IsPipe() bool {
	if !in.hasPath() || in.Path == "-" {
		return true
	}
	info, err := os.Stat(in.Path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}
