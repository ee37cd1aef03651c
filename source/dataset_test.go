package source

import (
	"os"
	"path/filepath"
	"strings"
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
	const withOwnKeys = `{"Video":"a b,c.mp4","source":"web","name":5,"classes":{},"label":1}
		{"path":"d.mp4","label":[0]}`
	const withVerbs = `{"file":"a b,c.mp4","label":7,"verb":"run"}
		{"input":"d.mp4","verb":"hop"}`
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
		withOwnKeys:                                                                "",
		withVerbs:                                                                  "verb",
		"a b,c.mp4 tench, Tinca tinca\nd.mp4 cat\nmissing.mp4 ant\n":               "",
		"path;verb;noun\na b,c.mp4;7;1\nd.mp4;8;0\n":                               "Noun",
	} {
		got, _ := labelsOf(t, Dataset{Root: "data", Labels: FromList, LabelColumn: column}, "@"+write(t, "list", text))
		assert.Equal(t, want, got, text)
	}
	for text, complaint := range map[string]string{
		"d.mp4 1\nd.mp4\n":                    "list, line 2: it has no label",
		"path,label\nd.mp4,\n":                "line 2: it has no label",
		"d.mp4 300 1\n":                       `any of ["300" "1"] may be its label`,
		"path,verb,noun\nd.mp4,1,2\n":         "any of verb, noun may be its label",
		"d.mp4 1\nd.mp4 2\nd.mp4 N/A\n":       `its label is "N/A", and others are numbers`,
		"d.mp4,cat\nd.mp4,Cat.\n":             `"Cat." and "cat" differ only in spelling`,
		"d.mp4 c001;c002\n":                   "looks like several",
		"d.mp4 c001 c002\n":                   "looks like several",
		"path,label\nd.mp4,\"cat,dog\"\n":     "looks like several",
		"d.mp4 9007199254740993\n":            "too large to keep exactly",
		`{"input":"d.mp4","label":["a","b"]}`: "want one name or one number",
		`{"input":"d.mp4","label":null}`:      "it has no label",
		`{"input":"d.mp4","verb":1}`:          "may be any of input, verb",
		`{"id":"d.mp4","label":1}`:            `line 1: none of its keys (id, label) gives its video: want a path in "input"`,
		"d.mp4;3,5\n":                         "one number without a comma",
	} {
		_, _, err := Dataset{Root: "data", Labels: FromList}.List("@" + write(t, "list", text))
		assert.ErrorContains(t, err, complaint, text)
	}
	_, _, err := Dataset{Labels: FromList, Classes: []string{"cat"}}.List("@" + write(t, "list", "data/d.mp4 dog"))
	assert.ErrorContains(t, err, `"dog" is not among the 1 classes`)
}

func TestOnlySingleVideosMayBeMissing(t *testing.T) {
	t.Chdir(t.TempDir())
	good := write(t, "cat/a.mp4", "")
	require.NoError(t, os.Mkdir("empty", 0o755))
	for _, path := range []string{
		"nope/", "nope", "empty", "cat/*.mp4", "cat/[ab].mp4", "@nope.csv", "@" + write(t, "header.csv", "path,label\n"),
		"@" + write(t, "bad.jsonl", good+"\n{"), "@" + write(t, "folder.txt", good+"\nnope/"),
		"@" + write(t, "gone.txt", "gone.mp4"),
	} {
		for _, labels := range []Labels{"", FromFolders} {
			_, _, err := Dataset{Labels: labels}.List(good, path)
			assert.Error(t, err, path)
		}
	}
	_, _, err := Dataset{}.List("gone.mp4")
	assert.ErrorContains(t, err, "no video was found: gone.mp4")

	labels, classes := labelsOf(t, Dataset{Labels: FromFolders}, "ant/gone [x].mp4", good, "cat/gone.mp4")
	assert.Equal(t, []string{"cat"}, classes)
	assert.Equal(t, map[string]float64{good: 0, "cat/gone.mp4": 0}, labels)
	assert.Error(t, Inputs("@" + write(t, "strict", `{"input":"cat/a.mp4","begin":1}`))[0].err)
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

func TestAnUnreadableSubfolderIsOneFailingVideo(t *testing.T) {
	folder := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(folder, "a.mp4"), nil, 0o644))
	// Permissions do not stop root, but a path that is too long does.
	root, err := os.OpenRoot(folder)
	require.NoError(t, err)
	defer func() { _ = root.Close() }()
	require.NoError(t, root.MkdirAll(strings.Repeat(strings.Repeat("z", 250)+"/", 17), 0o755))

	videos, _, err := Dataset{}.List(folder)
	require.NoError(t, err)
	require.Len(t, videos, 2)
	assert.NoError(t, videos[0].err)
	assert.ErrorContains(t, videos[1].err, "too long")
}
