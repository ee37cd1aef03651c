package preprocess

// This file judges the keys that no class reads, by their names.

import (
	"maps"
	"regexp"
	"slices"

	"github.com/vidinfer/vidinfer/option"
)

// anyWord matches a key that has one of the words, which are separated by bars.
func anyWord(words string) *regexp.Regexp { return regexp.MustCompile(`(^|_)(` + words + `)(_|$)`) }

var channelKey = anyWord(`gray|grayscale|bgr|channel_order|colou?r_?(space|mode|format|order)`)

// keyKinds says which options replace a key whose name speaks of a change to the picture.
var keyKinds = []struct {
	names *regexp.Regexp
	needs []option.Name
}{
	{
		anyWord(`size|resize|crop|crops|pad|padding|scale|aspect|multiple|divisor|pixels|resolution|letterbox|` +
			`thumbnail|tiles`),
		needsGeometry,
	},
	{anyWord(`resample|interpolation|antialias`), needsFilter},
	{channelKey, needsChannels},
	{anyWord(`scale|rescale`), needsScale},
	{anyWord(`mean|std|normalize|normalise|invert`), needsLevels},
}

var (
	// otherStepKey matches the steps that no one option replaces.
	otherStepKey = regexp.MustCompile(`^do_|` + anyWord(`flip|rotate|rotation|gamma|colou?r`).String())
	// harmlessKey matches the keys that are about labels, masks, text or the choice of frames, or that change nothing
	// in an RGB picture.
	harmlessKey = regexp.MustCompile(`label|mask|annotation|token|^(do_convert_rgb|do_sample_frames|do_flip_channels|` +
		`(batch|patch|vocab|hidden|tubelet)_size)$`)
	// optionalStepKey matches the switches of transformers' other classes, for steps that no class here takes.
	optionalStepKey = regexp.MustCompile(`^do_(thumbnail|align_long_axis|crop_margin|color_quantize|image_splitting|` +
		`split_image|pan_and_scan|convert_grayscale|grayscale|binarize|affine_transform|map_pixels|remove_padding|split)$`)
	// falseMattersKey matches the keys that may turn a default step off, such as a misspelt do_normalize.
	falseMattersKey = regexp.MustCompile(`^(do_.*|antialias|normali[sz]e)$`)
	emptyValue      = regexp.MustCompile(`^(null|\[\s*\]|\{\s*\})$`)
)

// unknownKeys returns the keys that no class reads, and that seem to change the picture.
func unknownKeys(c config) (keys []string) {
	known := new(settings).targets()
	for _, key := range slices.Sorted(maps.Keys(c.entries)) {
		if known[key] == nil && !isOff(c, key) && !harmlessKey.MatchString(key) && needsOfKey(key) != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// isOff reports whether an unknown key's value asks for nothing.
func isOff(c config, key string) bool {
	if string(c.entries[key]) == "false" {
		return !falseMattersKey.MatchString(key) || optionalStepKey.MatchString(key)
	}
	return emptyValue.Match(c.entries[key])
}

// needsOfKey returns the options that replace an unknown key, or nil if its name does not speak of the picture.
func needsOfKey(key string) (needs []option.Name) {
	for _, kind := range keyKinds {
		if kind.names.MatchString(key) {
			needs = append(needs, kind.needs...)
		}
	}
	if needs == nil && otherStepKey.MatchString(key) {
		return needsEverything
	}
	return needs
}
