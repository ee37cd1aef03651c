package preprocess

import (
	"slices"
	"strings"

	"github.com/vidinfer/vidinfer/convert"
	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/option"
)

// doubt is something in a config that changes the picture in a way that is not understood.
type doubt struct {
	// reason names the file and the setting.
	reason string
	// needs lists the options that replace whatever the setting may change.
	needs []option.Name
}

var (
	needsSize       = []option.Name{option.Size}
	needsFilter     = []option.Name{option.Filter}
	needsGeometry   = []option.Name{option.Size, option.Fit}
	needsChannels   = []option.Name{option.Channels}
	needsScale      = []option.Name{option.Scale}
	needsLevels     = []option.Name{option.Mean, option.Std}
	needsEverything = []option.Name{option.Size, option.Fit, option.Mean, option.Std}
)

// doubtKey records that a key's value is not understood.
func (p *Preprocessing) doubtKey(c config, key string, needs []option.Name) {
	p.doubts = append(p.doubts, doubt{c.path + " has " + c.quote(key) + ", which vidinfer cannot follow", needs})
}

// checkDoubts returns an error unless the options settle every doubt. The error names all the options that are missing.
func (p Preprocessing) checkDoubts(options Options, isSizeFixed bool) error {
	explicit := options.Explicit()
	takesBytes := p.DType == interop.U8 || explicit.DType == interop.U8
	isSettled := map[option.Name]bool{
		option.Size:     explicit.Width > 0 || isSizeFixed,
		option.Fit:      explicit.Fit != "" || explicit.Placer != nil,
		option.Filter:   explicit.Filter != "",
		option.Channels: explicit.Channels != "" || p.Channels == convert.Gray,
		option.Scale:    explicit.Scale != nil || takesBytes,
		option.Mean:     explicit.Mean != nil || takesBytes,
		option.Std:      explicit.Std != nil || takesBytes,
	}
	var reasons []string
	var missing []option.Name
	for _, d := range p.doubts {
		open := slices.DeleteFunc(slices.Clone(d.needs), func(name option.Name) bool {
			return isSettled[name] || slices.Contains(missing, name)
		})
		if len(open) > 0 {
			reasons = append(reasons, d.reason)
			missing = append(missing, open...)
		}
	}
	if missing == nil {
		return nil
	}
	return options.errorAdvising(strings.Join(reasons, "; "), missing)
}

// errorAdvising returns an error that asks for all the named options.
func (o Options) errorAdvising(reason string, names []option.Name) error {
	list := string(o.Advised(names[0]))
	for i, name := range names[1:] {
		separator := ", "
		if i == len(names)-2 {
			separator = " and "
		}
		list += separator + string(o.Advised(name))
	}
	return option.Errorf(o.Advised(names[0]), "%s: give %s", reason, list)
}
