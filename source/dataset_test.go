package source

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func labelsOf(t *testing.T, d Dataset, paths ...string) (labels map[string]float64, classes []string) {
	t.Helper()
	videos, classes, err := d.List(paths...)
	require.NoError(t, err)
	labels = map[string]float64{}
	for _, video := range videos {
		if video.HasLabel {
			labels[video.Source()] = video.Label
		}
	}
	return labels, classes
}

func TestLabelsFromLists(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "data/a b,c.mp4", "")
	write(t, "data/d.mp4", "")
	want := map[string]float64{"data/a b,c.mp4": 1, "data/d.mp4": 0}
	for text, column := range map[string]string{
		"a b,c.mp4 1\r\nd.mp4  0\r\n":                                              "",
		"\"a b,c.mp4\",1\nd.mp4 , 0\n":                                             "",
		"a b,c.mp4\t1.0\nd.mp4\t0.0\nmissing video.mp4\n":                          "",
		"a b,c.mp4 playing guitar\nd.mp4 playing drums\n":                          "",
		"dog;a b,c.mp4\ncat;d.mp4\n":                                               "",
		",Path,Class,split\n0,\"a b,c.mp4\",dog,train\n1,d.mp4,cat,train":          "",
		"video\tgesture\tstart\na b,c.mp4\t1\t5\nd.mp4\t0\t6\n":                    "",
		`{"input":"a b,c.mp4","label":1}` + "\n" + `{"input":"d.mp4","label":"0"}`: "",
		"a b,c.mp4 300 1\nd.mp4 250 0\n":                                           "-1",
		"path;verb;noun\na b,c.mp4;7;1\nd.mp4;8;0\n":                               "Noun",
	} {
		got, _ := labelsOf(t, Dataset{Root: "data", Labels: FromList, LabelColumn: column}, "@"+write(t, "list", text))
		assert.Equal(t, want, got, text)
	}
	for text, complaint := range map[string]string{
		"d.mp4 1\nd.mp4\n":              "list, line 2: it has no label",
		"path,label\nd.mp4,\n":          "line 2: it has no label",
		"d.mp4 300 1\n":                 `any of ["300" "1"] may be its label`,
		"path,verb,noun\nd.mp4,1,2\n":   "any of verb, noun may be its label",
		"d.mp4 1\nd.mp4 2\nd.mp4 N/A\n": `its label is "N/A", and others are numbers`,
		"d.mp4,cat\nd.mp4,Cat.\n":       `"Cat." and "cat" differ only in spelling`,
		"d.mp4;3,5\n":                   "one number without a comma",
	} {
		_, _, err := Dataset{Root: "data", Labels: FromList}.List("@" + write(t, "list", text))
		assert.ErrorContains(t, err, complaint, text)
	}
	_, _, err := Dataset{Labels: FromList, Classes: []string{"cat"}}.List("@" + write(t, "list", "data/d.mp4 dog"))
	assert.ErrorContains(t, err, `"dog" is not among the 1 classes`)
}

func TestLabelsFromFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, path := range []string{"train/2/a.mp4", "train/10/day/b.mp4", "train/.hidden/c.mp4", "elsewhere/d.mp4"} {
		write(t, path, "")
	}
	require.NoError(t, os.Symlink("../elsewhere", "train/linked"))
	byFolder := Dataset{Labels: FromFolders}
	labels, classes := labelsOf(t, byFolder, "train/")
	assert.Equal(t, []string{"10", "2", "linked"}, classes, "ImageFolder sorts names as text")
	assert.Equal(t, map[string]float64{"train/10/day/b.mp4": 0, "train/2/a.mp4": 1, "train/linked/d.mp4": 2}, labels)

	labels, _ = labelsOf(t, byFolder, "elsewhere", "@"+write(t, "list", "train/2/a.mp4"))
	assert.Equal(t, map[string]float64{"train/2/a.mp4": 0, "elsewhere/d.mp4": 1}, labels)

	_, _, err := byFolder.List("elsewhere")
	assert.ErrorContains(t, err, "elsewhere/d.mp4 has no class")
	require.NoError(t, os.Mkdir("train/empty", 0o755))
	_, _, err = byFolder.List("train")
	assert.ErrorContains(t, err, "train/empty holds no video")
	labels, _ = labelsOf(t, Dataset{Labels: FromFolders, Classes: []string{"empty", "linked", "2", "10"}}, "train")
	assert.Equal(t, map[string]float64{"train/10/day/b.mp4": 3, "train/2/a.mp4": 2, "train/linked/d.mp4": 1}, labels)
}
