package preprocess

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/internal/base/textfile"
)

const (
	modelConfigFile     = "config.json"
	processorConfigFile = "processor_config.json"
	imageConfigFile     = "preprocessor_config.json"
	videoConfigFile     = "video_preprocessor_config.json"
)

// ProcessorFiles are the files that [Read] looks for, besides config.json.
var ProcessorFiles = []string{imageConfigFile, videoConfigFile, processorConfigFile}

// place is where a processor's settings may be. They are under the key, or are the whole file if there is no key.
type place struct{ file, key string }

// The places of each kind of processor, in transformers' order of precedence.
var (
	imagePlaces = []place{{processorConfigFile, "image_processor"}, {imageConfigFile, ""}}
	videoPlaces = []place{{processorConfigFile, "video_processor"}, {videoConfigFile, ""}}
)

// Read returns what the config files of transformers or timm declare. It takes each from the first folder that has it,
// and needs no model file. An error names the file. A setting that is not understood is no error yet, since the
// caller's options may replace it.
func Read(folders ...string) (Declared, error) {
	return read(folders, slices.Concat(imagePlaces, videoPlaces), readProcessor)
}

// ReadForVideo is [Read] for a caller that wants what the library would do with a video. It prefers a video processor,
// and knows those that choose frames or make patches.
func ReadForVideo(folders ...string) (Declared, error) {
	return read(folders, slices.Concat(videoPlaces, imagePlaces), readVideoProcessor)
}

func read(folders []string, places []place, follow func(c, model config) (*Preprocessing, error)) (Declared, error) {
	var d Declared
	processor, err := d.findProcessor(folders, places)
	if err != nil {
		return d, err
	}
	model, err := d.findModelConfig(folders, processor.exists())
	if err != nil {
		return d, err
	}
	_ = json.Unmarshal(model.entries["num_frames"], &d.ClipLength) // the model's input may give the length instead

	// AutoImageProcessor also prefers timm's config to a preprocessor_config.json.
	timm, err := timmConfigIn(model)
	switch {
	case err != nil:
	case timm.exists():
		d.recipe, err = readTimm(timm)
		d.recipePath, d.family = timm.path, "timm"
	case processor.exists():
		d.recipe, err = follow(processor, model)
		d.recipePath, d.family = processor.path, familyOf(processor, model)
	default:
		d.noteFlatProcessor(folders)
	}
	return d, err
}

// noteFlatProcessor tells of a processor_config.json that has a picture's settings at its top, where transformers does
// not look for them either.
func (d *Declared) noteFlatProcessor(folders []string) {
	for _, folder := range folders {
		c, _, _ := d.readConfig(filepath.Join(folder, processorConfigFile)) // findProcessor has reported any error
		if c.has("image_processor_type") || slices.ContainsFunc(strings.Fields(commonKeys), c.has) {
			d.Notes = append(d.Notes, fmt.Sprintf(
				`%s is passed over, as its settings are not under "image_processor": to apply them, rename it to %s`,
				c.path, imageConfigFile))
		}
	}
}

func (d *Declared) findProcessor(folders []string, places []place) (config, error) {
	for _, folder := range folders {
		for _, place := range places {
			found, _, err := d.readConfig(filepath.Join(folder, place.file))
			if err == nil && place.key != "" {
				found, err = found.child(place.key)
			}
			if err != nil || found.exists() {
				return found, err
			}
		}
	}
	return config{}, nil
}

var modelConfigSigns = regexp.MustCompile(`"(model_type|pretrained_cfg|architectures?|id2label)"`)

// findModelConfig reads config.json. Other programs use that name too, so a file that cannot be read is an error only
// if it lies beside a processor's config, or looks like a model's.
func (d *Declared) findModelConfig(folders []string, hasProcessor bool) (config, error) {
	for _, folder := range folders {
		found, text, err := d.readConfig(filepath.Join(folder, modelConfigFile))
		if err != nil && !hasProcessor && !modelConfigSigns.Match(text) {
			return config{}, nil
		}
		if err != nil || found.exists() {
			return found, err
		}
	}
	return config{}, nil
}

// nonFinite matches the numbers that Python writes although JSON has none such.
var nonFinite = regexp.MustCompile(`([:,\[]\s*)(-?Infinity|NaN)\b`)

// readConfig returns a config that does not exist if the file does not.
func (d *Declared) readConfig(path string) (c config, text []byte, err error) {
	text, err = textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return config{}, nil, nil
	}
	if !slices.Contains(d.Files, path) {
		d.Files = append(d.Files, path)
	}
	if err != nil {
		return config{}, nil, fmt.Errorf("%s: %w", path, err)
	}
	c.path = path
	// As a number that is out of range, such a value is an error only under a key that is read.
	finite := nonFinite.ReplaceAll(text, []byte("${1}1e999"))
	err = json.Unmarshal(finite, &c.entries)
	if malformed, ok := errors.AsType[*json.SyntaxError](err); ok {
		return config{}, text, fmt.Errorf("%s: %s: %w: mend or remove the file",
			path, positionAfter(finite[:min(int(malformed.Offset), len(finite))]), err)
	}
	if err != nil || !c.exists() {
		return config{}, text, fmt.Errorf("%s: want a JSON object: mend or remove the file", path)
	}
	return c, text, nil
}

// positionAfter returns the line and the column of the last byte that was read.
func positionAfter(read []byte) string {
	before := read[:max(len(read)-1, 0)]
	line := bytes.Count(before, []byte("\n")) + 1
	column := len(before) - bytes.LastIndexByte(before, '\n')
	return fmt.Sprintf("line %d, column %d", line, column)
}
