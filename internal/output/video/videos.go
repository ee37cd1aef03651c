// Package video writes annotated videos: each input's pictures, with results drawn on them. A video goes to an MP4
// file, to an HLS playlist or to an RTSP server.
package video

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/source"
)

// The extensions of the files.
const (
	mp4Extension      = "mp4"
	playlistExtension = "m3u8"
)

var urlScheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]+://`)

func isPlaylist(path string) bool {
	return strings.EqualFold(filepath.Ext(path), "."+playlistExtension) && !perinput.IsFolder(path)
}

// playlistsPath returns the path of one input's playlist, or of the folder that has a playlist for each input.
func playlistsPath(path string, inputs []source.Input) string {
	if len(inputs) == 1 {
		return path
	}
	return strings.TrimSuffix(path, filepath.Ext(path)) + "/"
}

// Paths returns the files that the videos at a path would replace. It fails if the path does not suit the inputs.
func Paths(path string, inputs []source.Input, config source.Config) ([]string, error) {
	switch {
	case urlScheme.MatchString(path):
		return nil, checkAddress(path, inputs, config)
	case isPlaylist(path):
		playlists := perinput.Paths(playlistsPath(path, inputs), inputs, playlistExtension)
		return playlists, checkSegments(playlists, inputs)
	case path != "" && !perinput.IsFolder(path) && !strings.EqualFold(filepath.Ext(path), "."+mp4Extension):
		return nil, fmt.Errorf(
			"output %q: want a name that ends in .mp4 or .m3u8, a folder that ends in /, or rtsp://HOST/PATH", path)
	}
	return perinput.UnsharedPaths(path, inputs, mp4Extension)
}

// Videos are a job's annotated videos. The zero value writes nothing.
type Videos struct {
	group *atomicfile.Group
	// At most one of files and streams is set.
	files   *perinput.Files[*File]
	streams *streams
	// journal records which source each video in a folder shows, so that no other source takes the video's name.
	journal *perinput.Journal
	// leftOut holds the inputs that a roster has added, and that one input's file has no room for.
	leftOut map[int]bool
}

// Create takes a path that [Paths] has accepted, or "" for no videos.
func Create(group *atomicfile.Group, path string) (Videos, error) {
	extension, begin := mp4Extension, beginMP4
	switch {
	case urlScheme.MatchString(path):
		streams, err := newStreams(group, path)
		return Videos{streams: streams}, err
	case isPlaylist(path):
		path, extension, begin = playlistsPath(path, group.Inputs), playlistExtension, beginPlaylist
	}
	files, err := perinput.Create(group, path, extension, begin)
	if err != nil {
		return Videos{}, err
	}
	return Videos{group: group, files: files, journal: perinput.NewJournal(files, nil, nil), leftOut: map[int]bool{}}, nil
}

// IsWanted reports whether any video is made.
func (v Videos) IsWanted() bool { return v.files != nil || v.streams != nil }

// Key identifies the video that an input is written to.
func (v Videos) Key(input int) int {
	if v.streams != nil {
		return input
	}
	return v.files.Key(input)
}

// RecordIn adds the sizes of the files to a journal's records. A stream leaves nothing to record.
func (v Videos) RecordIn(journal *perinput.Journal) { v.files.RecordIn(journal) }

// LacksSegments reports whether an input has a playlist that names a missing segment, which no record would show.
func (v Videos) LacksSegments(input int) bool {
	path := v.files.Path(input)
	return isPlaylist(path) && lacksSegments(path)
}

// Use calls write with the video for a frame.
func (v Videos) Use(stamp interop.Stamp, write func(*File) error) error {
	if v.streams != nil {
		return v.streams.use(stamp, write)
	}
	if path := v.files.SharedPath(); path != "" && stamp.Input != 0 {
		if !v.leftOut[stamp.Input] {
			v.group.Note("%s holds one input, so %s gets no video", path, stamp.Source)
		}
		v.leftOut[stamp.Input] = true
		return nil
	}
	return v.files.Use(stamp, write)
}

// EndInput ends an input's video.
func (v Videos) EndInput(input int, ending atomicfile.Ending) error {
	if v.streams != nil {
		return v.streams.endInput(input, ending)
	}
	delete(v.leftOut, input)
	return v.journal.End(input, ending, func(ending atomicfile.Ending) error { return v.files.End(input, ending) })
}

// Close ends every open video, and returns the first error.
func (v Videos) Close(ending atomicfile.Ending) error {
	if v.streams != nil {
		return v.streams.close(ending)
	}
	return v.files.Close(ending)
}
