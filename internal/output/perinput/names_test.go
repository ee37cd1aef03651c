package perinput

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/vidinfer/vidinfer/source"
)

func TestNamesInAFolderDifferAndStayInside(t *testing.T) {
	inputs := []source.Input{
		{Path: "videos/a/clip.mov", Folder: "videos"},
		{Path: "b/one.mp4"},
		{Path: "../up.mp4"},
		{Path: "/x/left/same.mp4"},
		{Path: "/x/right/same.mp4"},
		{Path: "b/one.mp4"},
		{Path: "z.mp4", Name: "../../etc/door"},
		{Path: "https://me:secret@host/v/w.mp4?token=1"},
		{Path: "-"},
	}
	assert.Equal(t, []string{
		"a/clip.mov", "b/one.mp4", "up.mp4", "left/same.mp4", "right/same.mp4", "b/one.mp4~2",
		"etc/door", "host/v/w.mp4", "stdin",
	}, defaultNames(inputs))
}
