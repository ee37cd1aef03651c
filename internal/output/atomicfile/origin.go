package atomicfile

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Origin is the kind of input that an output was made from, and so says whether the output could be made again. It is
// stored in an extended attribute, for later jobs to read.
type Origin string

const (
	// Unmarked is the origin of another program's file, and of every file where there are no extended attributes.
	Unmarked Origin = ""
	// FromFiles marks an output whose inputs can all be read again.
	FromFiles Origin = "files"
	// FromPipe marks an output with an input that may not give the same data again.
	FromPipe Origin = "pipe"
	// FromLive marks an output with a live input.
	FromLive Origin = "live"
)

const originAttribute = "user.vidinfer.origin"

// precedence orders the origins. An output with several inputs has the last origin that applies.
var precedence = []Origin{Unmarked, FromFiles, FromPipe, FromLive}

// OriginOfFile reads the origin that a job has stored with a file.
func OriginOfFile(path string) Origin {
	var value [16]byte
	n, err := unix.Getxattr(path, originAttribute, value[:])
	if err != nil {
		return Unmarked
	}
	return Origin(value[:n])
}

// Origin returns the origin of the data that the file has been given so far.
func (f *File) Origin() Origin { return f.origin }

// AddOrigin says that the file is about to get data of the given origin.
func (f *File) AddOrigin(origin Origin) {
	if slices.Index(precedence, origin) > slices.Index(precedence, f.origin) {
		f.origin = origin
		f.markOrigin()
	}
}

func (f *File) markOrigin() {
	if !f.IsStream {
		// A failure is safe: a later job treats an unmarked partial file as a recording, and keeps it.
		_ = unix.Fsetxattr(int(f.Handle.Fd()), originAttribute, []byte(f.origin), 0)
	}
}
