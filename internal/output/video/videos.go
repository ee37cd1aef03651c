// Package video writes annotated videos: each input's pictures, with results drawn on them, in an MP4 file.
package video

import (
	"github.com/vidinfer/vidinfer/internal/output/atomicfile"
	"github.com/vidinfer/vidinfer/internal/output/perinput"
)

// Extension is that of the files.
const Extension = "mp4"

// Videos are a job's annotated videos. The zero value writes nothing.
type Videos struct {
	// Files is nil if no videos were asked for.
	*perinput.Files[*File]
	// journal records which source each video in a folder shows, so that no other source takes the video's name.
	journal *perinput.Journal
}

// Create takes the path of one input's video, the path of a folder, or "" for no videos.
func Create(group *atomicfile.Group, path string) (Videos, error) {
	files, err := perinput.Create(group, path, Extension, begin)
	if err != nil {
		return Videos{}, err
	}
	return Videos{Files: files, journal: perinput.NewJournal(files, nil, nil)}, nil
}

// EndInput ends an input's video.
func (v Videos) EndInput(input int, ending atomicfile.Ending) error {
	return v.journal.End(input, ending, func(ending atomicfile.Ending) error { return v.End(input, ending) })
}
