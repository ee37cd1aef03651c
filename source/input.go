package source

import (
	"cmp"
	"context"
	"errors"
	"image"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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
	// Reader supplies the bytes. One that can also seek lets selections seek.
	Reader io.Reader
	// ReaderAt supplies Size bytes, in any order.
	ReaderAt io.ReaderAt
	Size     int64
	// OwnFrames, if set, supplies the caller's own, on the host or on the job's device. Each is handed over, with its Time
	// set; its Number is counted. The sequence must end when the context does.
	OwnFrames func(context.Context) iter.Seq2[*interop.Frame, error]
	// Name is what results call the input. The default is Path, without any password.
	Name string
	// Selection, and then Start, End and ROI, replace those of the Config for this input, where they are set.
	Selection  *Selection
	Start, End time.Duration
	ROI        image.Rectangle

	// Folder is the folder that Inputs found the input in, if it did.
	Folder string
	// zeroStart lets a list's start of 0 replace the config's too.
	zeroStart bool
	// err is why Inputs could not make a real input. Open returns it.
	err error
}

// Source returns what results call the input.
func (in Input) Source() string {
	if in.Name == "" && in.IsURL() {
		return redact.URL(in.Path)
	}
	return cmp.Or(in.Name, in.Path, "reader")
}

// For returns the config that an input is read by, or why it cannot be.
func (c Config) For(in Input) (Config, error) {
	if in.Selection != nil {
		c.Selection = *in.Selection
	}
	if c.End = cmp.Or(in.End, c.End); in.Start != 0 || in.zeroStart {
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

// Inputs turns files, URLs, "-", folders and "@LIST" files into inputs.
//
// A folder gives its videos and images, recursively and in natural order (f2 before f10), without hidden ones. A list has an input on each
// line: plain, before its labels, in a table with a header, or as a JSON object with "input" and any of "name", "start",
// "end" and "roi". A leading ~ is the home folder.
//
// Whatever is wrong, such as an empty folder or a bad line, becomes an input that fails to open, so that it is
// reported and the others still run.
func Inputs(paths ...string) []Input { return expandAll(avio.MediaExtension, paths) }

// RawInputs is [Inputs] for headerless frames. In a folder it takes .yuv, .raw and .bin, and formats' names such as .nv12.
func RawInputs(paths ...string) []Input { return expandAll(avio.RawExtension, paths) }

func expandAll(wanted *regexp.Regexp, paths []string) []Input {
	var inputs []Input
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil && strings.HasPrefix(path, "@") {
			inputs = append(inputs, readList(path[1:], wanted)...)
		} else {
			inputs = append(inputs, expand(Input{Path: path}, wanted)...)
		}
	}
	return inputs
}

func expand(in Input, wanted *regexp.Regexp) []Input {
	in.Path = expandHome(in.Path)
	if address, err := url.Parse(in.Path); err == nil && address.Scheme == "file" && in.IsURL() {
		in.Name, in.Path = in.Source(), address.Path
	}
	if info, err := os.Stat(in.Path); in.Path == "-" || err != nil || !info.IsDir() {
		return []Input{in}
	}
	var inputs []Input
	// The trailing separator makes the walk follow a folder that is itself a link.
	root := in.Path + string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != root && strings.HasPrefix(entry.Name(), "."); {
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case err != nil:
			inputs = append(inputs, Input{Path: path, err: err})
		case !hidden && entry.Type()&^fs.ModeSymlink == 0 && wanted.MatchString(path):
			found := in
			found.Path, found.Folder = path, in.Path
			if in.Name != "" {
				inside, _ := filepath.Rel(in.Path, path)
				found.Name = filepath.Join(in.Name, inside)
			}
			inputs = append(inputs, found)
		}
		return nil
	})
	if len(inputs) == 0 {
		in.err = errors.New("the folder holds no video or image")
		return []Input{in}
	}
	slices.SortFunc(inputs, func(a, b Input) int { return compareNaturally(a.Path, b.Path) })
	return inputs
}

// NamesPicture reports whether Path has the extension of a picture.
func (in Input) NamesPicture() bool { return avio.PictureExtension.MatchString(in.Path) }

// IsPipe reports whether the input's bytes or frames cannot be had a second time.
func (in Input) IsPipe() bool {
	if !in.hasPath() || in.Path == "-" {
		return true
	}
	info, err := os.Stat(in.Path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0
}
