package preprocess

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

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

// processorPlaces lists where a processor's settings may be, in transformers' order of precedence. They are under the
// key, or are the whole file if there is no key.
var processorPlaces = []struct{ file, key string }{
	{processorConfigFile, "image_processor"},
	{imageConfigFile, ""},
	{processorConfigFile, "video_processor"},
	{videoConfigFile, ""},
}

// Read returns what the config files of transformers or timm declare. It takes each from the first folder that has it,
// and needs no model file. An error names the file. A setting that is not understood is no error yet, since the
// caller's options may replace it.
func Read(folders ...string) (Declared, error) {
	var d Declared
	processor, err := d.findProcessor(folders)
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
	case processor.exists():
		d.recipe, err = readProcessor(processor, model)
	}
	return d, err
}

func (d *Declared) findProcessor(folders []string) (config, error) {
	for _, folder := range folders {
		for _, place := range processorPlaces {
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
	err = json.Unmarshal(nonFinite.ReplaceAll(text, []byte("${1}1e999")), &c.entries)
	if _, isMalformed := errors.AsType[*json.SyntaxError](err); isMalformed {
		return config{}, text, fmt.Errorf("%s: %w", path, err)
	}
	if err != nil || !c.exists() {
		return config{}, text, fmt.Errorf("%s: want a JSON object", path)
	}
	return c, text, nil
}
