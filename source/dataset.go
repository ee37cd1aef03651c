package source

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/vidinfer/vidinfer/internal/base/choice"
	"github.com/vidinfer/vidinfer/source/internal/avio"
)

// Labels says where the labels of a dataset's videos come from.
type Labels string

// The sources of labels.
const (
	// FromFolders makes each folder inside a given folder a class, as torchvision's ImageFolder does. The class of any
	// other video is the folder that holds it.
	FromFolders Labels = "folders"
	// FromList takes each video's label from its line in a list.
	FromList Labels = "list"
)

// Dataset says how the videos of training and their labels are found. The zero value gives no labels.
type Dataset struct {
	// Root, if set, is the folder that relative paths start from, also inside lists. A list's own path does not.
	Root string
	// Raw finds headerless frames, as [RawInputs] does.
	Raw    bool
	Labels Labels
	// LabelColumn is the name of the lists' column or JSON key of labels, or the column's index from 0. A negative index
	// counts from the end. It is needed only where several columns could be the label, or the key is not "label".
	LabelColumn string
	// Classes, if set, has the name of each class at its index. The default is the names that were found, sorted.
	Classes []string
}

// DatasetVideo is one video of a dataset.
type DatasetVideo struct {
	Input
	// Argument is the index of the path that gave the video.
	Argument int
	// Label is the index of the video's class, or the number that a list gives. HasLabel is false if no labels were asked
	// for, and for a missing video whose class no other video has.
	Label    float64
	HasLabel bool

	labelText string
}

var (
	numberLabel = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	// severalNumbers also matches a number with a decimal comma, which cannot be told from two labels.
	severalNumbers = regexp.MustCompile(`^\[?[+-]?[\d.]+([,;| ]+[+-]?[\d.]+)+\]?$`)
	// severalNames matches "a;b", "a,b", "['a', 'b']" and "c001 c002". It allows "tench, Tinca tinca".
	severalNames = regexp.MustCompile(`[;|]|,\S|^\[.*,.*\]$|^\pL*\d[\d.]*([, ]+\pL*\d[\d.]*)+$`)
)

// maxLabel is where a float64 begins to skip whole numbers.
const maxLabel = 1 << 53

// List expands paths as [Inputs] does, and labels the videos. It returns the names of the classes, or nil if the labels
// are numbers.
//
// These are errors: a folder or a list that is missing, empty or malformed, and a video that exists but has no clear
// label. A missing video among others becomes an input that fails to open, and adds no class.
func (d Dataset) List(paths ...string) (videos []DatasetVideo, classes []string, _ error) {
	if err := d.validate(); err != nil {
		return nil, nil, err
	}
	l := lister{wanted: avio.MediaExtension, root: expandHome(d.Root), isDataset: true}
	if d.Raw {
		l.wanted = avio.RawExtension
	}
	for argument, path := range paths {
		found, err := d.find(l, path, len(paths) == 1)
		if err != nil {
			return nil, nil, err
		}
		for _, video := range found {
			video.Argument = argument
			videos = append(videos, video)
		}
	}
	if err := checkSomeExist(videos); err != nil {
		return nil, nil, err
	}
	if d.Labels == "" {
		return videos, nil, nil
	}
	classes, err := d.numberLabels(videos)
	if err != nil {
		return nil, nil, err
	}
	return videos, classes, nil
}

func (d Dataset) validate() error {
	switch {
	case d.LabelColumn != "" && d.Labels != FromList:
		return errors.New("a label column needs labels from a list")
	case d.Classes != nil && d.Labels == "":
		return errors.New("classes need labels")
	case len(slices.Compact(slices.Sorted(slices.Values(d.Classes)))) < len(d.Classes):
		return errors.New("two of the classes have the same name")
	case d.Root != "" && !isFolder(expandHome(d.Root)):
		return fmt.Errorf("the root %s is not a folder", d.Root)
	}
	return choice.Check("labels", d.Labels, FromFolders, FromList)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// find returns the videos of one argument, with the text of their labels.
func (d Dataset) find(l lister, path string, isOnlyPath bool) (videos []DatasetVideo, err error) {
	if d.Labels == FromList && !isList(path) {
		return nil, fmt.Errorf("%s has no labels: to read it as a list, put @ before its name", Input{Path: path}.Source())
	}
	if d.Labels == FromFolders && !isList(path) && isFolder(l.resolve(path)) {
		return d.findInClassFolders(l, l.resolve(path), isOnlyPath)
	}
	for _, found := range l.list(path) {
		var video DatasetVideo
		if video.Input, err = l.check(found); err != nil {
			return nil, err
		}
		switch d.Labels {
		case FromFolders:
			video.labelText = folderName(found.Input)
		case FromList:
			video.labelText, err = found.row.label(d.LabelColumn)
			// Only a file that exists can be told from its labels.
			if err != nil && video.err == nil {
				return nil, err
			}
			if err != nil {
				video.err = fmt.Errorf("%w, and names no file that exists", err)
			}
		}
		videos = append(videos, video)
	}
	if isList(path) {
		return videos, checkSomeExist(videos)
	}
	return videos, nil
}

// folderName returns the name of the folder that holds a video.
func folderName(in Input) string {
	path := in.Path
	if in.IsURL() {
		path, _, _ = strings.Cut(path, "?")
	} else if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return filepath.Base(filepath.Dir(path))
}

// findInClassFolders follows a class folder that is a link. A folder without folders is itself a class, if there are
// other paths or Classes to tell it from.
func (d Dataset) findInClassFolders(l lister, folder string, isOnlyPath bool) (videos []DatasetVideo, _ error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var loose []DatasetVideo
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case isFolder(path):
			inputs := expandFolder(Input{Path: path}, l.wanted)
			if errors.Is(inputs[0].err, errEmptyFolder) {
				if d.Classes != nil {
					continue
				}
				return nil, fmt.Errorf("the class folder %s holds no video: remove it, or give the classes", path)
			}
			for _, in := range inputs {
				if in.err != nil {
					return nil, in.err
				}
				videos = append(videos, DatasetVideo{Input: in, labelText: entry.Name()})
			}
		case l.wanted.MatchString(path):
			in := Input{Path: path, Folder: folder}
			loose = append(loose, DatasetVideo{Input: in, labelText: folderName(in)})
		}
	}
	isOneClass := videos == nil && (!isOnlyPath || d.Classes != nil)
	if loose != nil && !isOneClass {
		return nil, fmt.Errorf("%s has no class: want a folder for each class in %s", loose[0].Path, folder)
	}
	videos = append(videos, loose...)
	if videos == nil {
		return nil, fmt.Errorf("%s: %w", folder, errEmptyFolder)
	}
	slices.SortFunc(videos, func(a, b DatasetVideo) int { return compareNaturally(a.Path, b.Path) })
	return videos, nil
}

// numberLabels turns the text of the videos' labels into numbers, and returns the classes.
func (d Dataset) numberLabels(videos []DatasetVideo) (classes []string, _ error) {
	areNumbers, err := d.areNumbers(videos)
	if err != nil {
		return nil, err
	}
	classes = d.Classes
	if classes == nil && !areNumbers {
		for _, video := range videos {
			if video.labelText != "" && video.err == nil {
				classes = append(classes, video.labelText)
			}
		}
		classes = slices.Compact(slices.Sorted(slices.Values(classes)))
		if err := checkSpellings(classes); err != nil && d.Labels == FromList {
			return nil, err
		}
	}
	indexOf := map[string]int{}
	for index, name := range classes {
		indexOf[name] = index
	}
	for i, video := range videos {
		if video.labelText == "" {
			continue
		}
		index, isValid := indexOf[video.labelText]
		label := float64(index)
		if areNumbers {
			label, err = strconv.ParseFloat(video.labelText, 64)
			isExact := err == nil && math.Abs(label) < maxLabel
			if !isExact && video.err == nil {
				return nil, fmt.Errorf("%s: its label %s is too large to keep exactly: if it names a class, give the classes",
					video.Source(), video.labelText)
			}
			isValid = isExact && (classes == nil || label >= 0 && label < float64(len(classes)))
		}
		if !isValid && video.err != nil {
			continue
		}
		if !isValid {
			return nil, fmt.Errorf("%s: its label %q is not among the %d classes", video.Source(), video.labelText, len(classes))
		}
		videos[i].Label, videos[i].HasLabel = label, true
	}
	return classes, nil
}

// checkSpellings refuses two names that are likely one class, which would otherwise be split without a word.
func checkSpellings(classes []string) error {
	spellings := map[string]string{}
	for _, name := range classes {
		plain := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(name)), ".")
		plain = strings.Join(strings.Fields(plain), " ")
		if other, isKnown := spellings[plain]; isKnown {
			return fmt.Errorf("the labels %+q and %+q differ only in spelling: mend one, or give the classes", other, name)
		}
		spellings[plain] = name
	}
	return nil
}

// areNumbers reports whether the labels are numbers, and not the names of classes. A few words among numbers are more
// likely mistakes than classes, and sorting them all as names would change every label.
func (d Dataset) areNumbers(videos []DatasetVideo) (bool, error) {
	if d.Labels == FromFolders {
		return false, nil
	}
	var numbers, words []*DatasetVideo
	for i := range videos {
		switch video := &videos[i]; {
		case video.labelText == "" || video.err != nil:
		case numberLabel.MatchString(video.labelText):
			numbers = append(numbers, video)
		case d.Classes == nil && severalNumbers.MatchString(video.labelText):
			return false, fmt.Errorf("%s: its label is %q: want a name, or one number without a comma",
				video.Source(), video.labelText)
		case d.Classes == nil && severalNames.MatchString(video.labelText):
			return false, fmt.Errorf("%s: its label %q looks like several: want one label, or give the classes",
				video.Source(), video.labelText)
		default:
			words = append(words, video)
		}
	}
	if d.Classes != nil {
		return words == nil && !slices.ContainsFunc(d.Classes, numberLabel.MatchString), nil
	}
	if words != nil && len(numbers) >= len(words) {
		return false, fmt.Errorf("%s: its label is %q, and others are numbers: mend it, or give the classes",
			words[0].Source(), words[0].labelText)
	}
	return words == nil, nil
}
